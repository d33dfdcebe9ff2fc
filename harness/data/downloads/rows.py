"""Reading images and their domain and class names from a Parquet file."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from harness.data.downloads.staging import DamagedError
from harness.data.parts import part_of
from harness.errors import InputError, Problems, suggest
from harness.spec.dataset import FILE, FOLDER

BATCH = 64  # rows
BUFFER = 1 << 20  # bytes; unbuffered, pyarrow reads a row group's whole column at once
Columns = tuple[str, str, str | None, str | None]  # of the image, label, domain and split


@dataclass(frozen=True)
class Row:
    domain: str  # empty if the file has no domains
    label: str
    name: str  # the original file's name, or empty
    content: bytes
    part: str | None = None


class Shard:
    """One Parquet file, with its columns validated on opening. `where` names it in errors.

    `fixed` has the values of the columns that its path gives. The column `domain` may be missing if
    no other could hold the domains.
    """

    def __init__(self, path: Path, where: str, columns: Columns, fixed: Mapping[str, str]) -> None:
        self.path, self.where, self._fixed = path, where, fixed
        self._image, self._label, self._domain, self._split = columns
        with self._open() as file:
            schema = file.schema_arrow
            self.rows: int = file.metadata.num_rows
        self._names = class_labels(schema)
        others = {*schema.names, *fixed} - {self._image, self._label, self._split, FILE, FOLDER}
        self._domain = None if self._domain == "domain" and not others else self._domain
        self._columns = list({self._image, self._label, self._domain, self._split} - {None, *fixed})
        problems = Problems()
        for column in (column for column in columns if column in self._columns):
            with problems.collect(f"{where}: "):
                self._check(schema, str(column))
        problems.raise_if_any()

    def __iter__(self) -> Iterator[Row]:
        with self._open() as file:
            batches = file.iter_batches(BATCH, columns=self._columns)
            records = (row | dict(self._fixed) for batch in batches for row in batch.to_pylist())
            for number, record in enumerate(records, start=1):
                image = record[self._image]
                image = image if isinstance(image, dict) else {"bytes": image}
                # Never read the row's path, which could point to any file.
                if image["bytes"] is None:
                    raise InputError(
                        f"{self.where}: row {number}: {self._image} holds no bytes; "
                        "save the set with its images embedded"
                    )
                split = self._split and self._name(record, self._split, number)
                if split and not part_of(split):
                    raise InputError(f"{self.where}: row {number}: {split} is not a split's name")
                yield Row(
                    self._name(record, self._domain, number) if self._domain else "",
                    self._name(record, self._label, number),
                    str(image.get("path") or ""),
                    image["bytes"],
                    split and part_of(split),
                )

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self.path.open("rb") as raw:
            try:
                yield pq.ParquetFile(
                    raw, buffer_size=BUFFER, pre_buffer=False, page_checksum_verification=True
                )
            except (pa.ArrowException, OSError, UnicodeError) as error:
                cause = str(error).strip().partition("\n")[0]
                raise DamagedError(
                    f"{self.where}: cannot be read as Parquet ({cause}); get the file again",
                    self.path,
                ) from None

    def _check(self, schema: Any, column: str) -> None:
        if column not in schema.names:
            none = ", or write `domain: null` if there is one domain" * (column == self._domain)
            raise InputError(f"has no column {column}; {suggest(column, schema.names)}{none}")
        kind = schema.field(column).type
        if column == self._image and not holds_bytes(kind):
            raise InputError(
                f"the column {column} holds {kind}, not the images' bytes. If it holds paths, give "
                "the file as dataset.table"
            )
        if column != self._image and not holds_names(kind):
            raise InputError(f"the column {column} holds {kind}; name one of names or numbers")

    def _name(self, record: dict[str, Any], column: str, number: int) -> str:
        value, names = record[column], self._names.get(column)
        if isinstance(value, int) and 0 <= value < (len(names) if names else math.inf):
            value = names[value] if names else str(value)
        if isinstance(value, str) and value.strip():
            return value
        raise InputError(
            f"{self.where}: row {number}: its {column} is {value!r}, which is not a name; choose "
            "the files in which every image has one, as in `split: train` under dataset.parquet"
        )


def holds_bytes(kind: Any) -> bool:
    """Whether a column of this type holds files, bare or as the `datasets` library embeds them."""
    if pa.types.is_struct(kind) and "bytes" in kind.names:
        kind = kind.field("bytes").type
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def holds_names(kind: Any) -> bool:
    return not pa.types.is_nested(kind) and not holds_bytes(kind)


def class_labels(schema: Any) -> dict[str, list[str]]:
    """Return each ClassLabel column's class names, from the metadata that `datasets` writes."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            column: [str(name) for name in feature["names"]]
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        return {}
