"""Reading the columns of a CSV or Parquet file as text."""

import csv
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.spec.names import normalise_name, printable

MAX_CSV_BYTES = 500_000_000
MAX_ROWS = 5_000_000
MAX_TITLE_LINES = 20  # the most lines that may precede the names of the columns
SEPARATORS = ",;\t|"
CSV_SUFFIXES, PARQUET_SUFFIXES = (".csv", ".tsv"), (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
UNDECODED = re.compile("[\udc80-\udcff]")  # the bytes in a cell that are not UTF-8
IsHeader = Callable[[Sequence[str]], bool]


class Sheet(ABC):
    """A table in a file."""

    path: Path
    columns: list[str]

    @abstractmethod
    def rows(self, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's number, as an editor shows it, and its stripped cells in `columns`."""

    def column(self, name: str) -> str | None:
        """Return the column that matches `name`, ignoring case and word separators."""
        matches = [column for column in self.columns if column == name] or [
            column for column in self.columns if normalise_name(column) == normalise_name(name)
        ]
        if len(matches) > 1:
            raise InputError(f"{self.path}: has {len(matches)} columns named {name}; keep one")
        return matches[0] if matches else None


def open_sheet(path: Path, is_header: IsHeader) -> Sheet:
    """Open a table. In a CSV file, `is_header` recognises the row that names the columns."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise InputError(f"{path}: is a workbook, which is not read; save the sheet as CSV UTF-8")
    return _Parquet(path) if path.suffix.lower() in PARQUET_SUFFIXES else _Csv(path, is_header)


class _Csv(Sheet):
    def __init__(self, path: Path, is_header: IsHeader) -> None:
        self.path = path
        with self._open() as file:
            lines = list(islice(file, MAX_TITLE_LINES + 1))
            readings = [
                (index, separator, [cell.strip() for cell in cells])
                for index, line in enumerate(lines)
                for separator in SEPARATORS
                for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
            ]
        if not any(any(cells) for *_, cells in readings):
            raise InputError(f"{path}: is empty")
        # If no row is recognised, the widest is the most likely one to show in an error.
        widest = max(readings, key=lambda reading: sum(map(bool, reading[2])))
        header = next((reading for reading in readings if is_header(reading[2])), widest)
        self._title_lines, self._separator, columns = header
        if not is_header(columns) and any("\0" in c or UNDECODED.search(c) for c in columns):
            raise InputError(f"{path}: is not UTF-8 text; save it as CSV UTF-8")
        self.columns = list(map(printable, columns))

    def rows(self, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
        indices = [self.columns.index(column) for column in columns]
        width, number = len(self.columns), self._title_lines + 2
        with self._open() as file:
            body = islice(file, self._title_lines + 1, None)
            reader = csv.reader(body, delimiter=self._separator, skipinitialspace=True, strict=True)
            try:
                for count, cells in enumerate(reader):
                    _require_row_limit(self.path, count)
                    if any(map(str.strip, cells[width:])):
                        raise csv.Error(f"has {len(cells)} cells, but there are {width} columns")
                    if any(map(str.strip, cells)):
                        cells += [""] * (width - len(cells))
                        yield number, [cells[index].strip() for index in indices]
                    number = self._title_lines + 2 + reader.line_num
            except csv.Error as error:
                raise InputError(
                    f"{self.path}: row {number}: {error}. A value that has a separator or a "
                    'quotation mark in it must be enclosed in quotes, as in "a, ""b"" c"'
                ) from None

    @contextmanager
    def _open(self) -> Iterator[io.TextIOBase]:
        try:
            if self.path.stat().st_size > MAX_CSV_BYTES:
                raise InputError(
                    f"{self.path}: is over {MAX_CSV_BYTES:,} bytes, the limit for a CSV file; "
                    "drop the columns that are not needed, or save it as Parquet"
                )
            # Other encodings are harmless in the columns that are not used.
            with self.path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
                yield file
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None
        except csv.Error:
            raise InputError(f"{self.path}: is not UTF-8 text; save it as CSV UTF-8") from None


class _Parquet(Sheet):
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            self.columns = file.schema_arrow.names
            _require_row_limit(path, file.metadata.num_rows)

    def rows(self, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
        from harness.data.downloads.rows import class_labels

        with self._open() as file:
            names, number = class_labels(file.schema_arrow), 0
            for batch in file.iter_batches(columns=list(dict.fromkeys(columns))):
                texts = [self._texts(batch[c], c, names.get(c)) for c in columns]
                for cells in zip(*texts, strict=True):
                    yield (number := number + 1), list(cells)

    def _texts(self, values: Any, column: str, names: list[str] | None) -> list[str]:
        """Convert a column to text. `names` are those of its classes, if it is a ClassLabel."""
        import pyarrow as pa

        try:
            texts = [(text or "").strip() for text in values.cast(pa.string()).to_pylist()]
        except pa.ArrowException:
            raise InputError(
                f"{self.path}: the column {column} holds {values.type}, not names or numbers. "
                "If it holds the images themselves, use dataset.parquet"
            ) from None
        meanings = {str(index): name for index, name in enumerate(names or ())}
        meanings |= (
            {"-1": ""} if names else {"nan": ""} if pa.types.is_floating(values.type) else {}
        )
        return [meanings.get(text, text) for text in texts]

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import pyarrow as pa  # slow to import, and most sweeps do not need it
        import pyarrow.parquet as pq

        try:
            with self.path.open("rb") as raw:
                yield pq.ParquetFile(raw, page_checksum_verification=True)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
            raise InputError(f"{self.path}: cannot be read as Parquet ({cause})") from None


def _require_row_limit(path: Path, count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{path}: has over {MAX_ROWS:,} rows, the limit for a table")
