"""Reading images and their domain and class names from a Parquet file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from harness.data.downloads.staging import DamagedError
from harness.errors import InputError, Problems, suggest

BATCH = 64  # rows
BUFFER = 1 << 20  # bytes; unbuffered, pyarrow reads a row group's whole column at once


@dataclass(frozen=True)
class Row:
    domain: str
    label: str
    name: str  # the original file's name, or empty
    content: bytes


class Shard:
    """One Parquet file, with its columns validated on opening. `where` names it in errors."""

    def __init__(self, path: Path, where: str, image: str, label: str, domain: str) -> None:
        self.path, self.where = path, where
        self._image, self._label, self._domain = image, label, domain
        with self._open() as file:
            schema = file.schema_arrow
            self.rows: int = file.metadata.num_rows
        self._names = class_labels(schema)
        problems = Problems()
        for column in (image, label, domain):
            with problems.collect(f"{where}: "):
                self._check(schema, column)
        problems.raise_if_any()

    def __iter__(self) -> Iterator[Row]:
        columns = list({self._image, self._label, self._domain})
        with self._open() as file:
            batches = file.iter_batches(BATCH, columns=columns)
            records = (record for batch in batches for record in batch.to_pylist())
            for number, record in enumerate(records, start=1):
                image = record[self._image]
                image = image if isinstance(image, dict) else {"bytes": image}
                # Never read the row's path, which could point to any file.
                if image["bytes"] is None:
                    raise InputError(
                        f"{self.where}: row {number}: {self._image} holds no bytes; "
                        "save the set with its images embedded"
                    )
                yield Row(
                    self._name(record, self._domain, number),
                    self._name(record, self._label, number),
                    str(image.get("path") or ""),
                    image["bytes"],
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
            raise InputError(f"has no column {column}; {suggest(column, schema.names)}")
        kind = schema.field(column).type
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        if column == self._image:
            embedded = pa.types.is_struct(kind) and "bytes" in kind.names
            content = kind.field("bytes").type if embedded else kind
            if content not in (pa.binary(), pa.large_binary(), pa.binary_view()):
                raise InputError(
                    f"the column {column} holds {kind}; name one that holds the images' bytes"
                )
        elif kind not in (pa.string(), pa.large_string(), pa.string_view()) and not (
            pa.types.is_integer(kind) and column in self._names
        ):
            raise InputError(
                f"the column {column} holds {kind} without names, which prompts need; "
                "name a column of strings or a ClassLabel"
            )

    def _name(self, record: dict[str, Any], column: str, number: int) -> str:
        value = record[column]
        if isinstance(value, int) and 0 <= value < len(self._names[column]):
            value = self._names[column][value]
        if isinstance(value, str) and value.strip():
            return value
        raise InputError(
            f"{self.where}: row {number}: its {column} is {value!r}, which is not a name; "
            "choose a split in which every image has one"
        )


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
