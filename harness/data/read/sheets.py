"""Reading a CSV, JSON Lines or Parquet file as a DataFrame of text, indexed by row number."""

import io
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from harness.errors import InputError
from harness.spec.names import normalise_name

MAX_TEXT_BYTES = 500_000_000
MAX_ROWS = 5_000_000
MAX_TITLE_LINES = 20  # the most lines that may precede the names of the columns
SPARE_COLUMNS = 8  # read beyond the named ones, to say which row has too many cells
SEPARATORS = ",;\t|"
PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
UNDECODED = "\N{REPLACEMENT CHARACTER}"
_QUOTING = 'A value with a separator or a quotation mark needs quotes, as in "a, ""b"" c"'


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Read a UTF-8 file. Bytes of another encoding become `UNDECODED`."""
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path}: is over {limit:,} bytes, the limit for such a file")
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_sheet(
    path: Path, is_header: Callable[[Sequence[str]], bool], header: Sequence[str] | None = None
) -> pd.DataFrame:
    """Read a table. In a CSV file, `is_header` recognises its first row, unless it has none."""
    if (suffix := path.suffix.lower()) in WORKBOOK_SUFFIXES:
        raise InputError(f"{path}: is a workbook, which is not read; save the sheet as CSV UTF-8")
    if suffix in PARQUET_SUFFIXES or path.is_dir():
        sheet = _parquet(path)
    else:
        sheet = _json_lines(path) if suffix == ".jsonl" else _csv(path, is_header, header)
    _require_row_limit(path, len(sheet))
    return sheet


def find_column(sheet: pd.DataFrame, name: str, path: Path) -> str | None:
    """Return the column that matches `name`, ignoring case and word separators."""
    matches = [column for column in sheet.columns if column == name] or [
        column for column in sheet.columns if normalise_name(column) == normalise_name(name)
    ]
    if len(matches) > 1:
        raise InputError(f"{path}: has {len(matches)} columns named {name}; keep one")
    return matches[0] if matches else None


def _csv(
    path: Path, is_header: Callable[[Sequence[str]], bool], header: Sequence[str] | None
) -> pd.DataFrame:
    text = read_text(path)
    if "\0" in text:  # pandas would end a cell there.
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}: row {line}: is not UTF-8 text; save it as CSV UTF-8")
    lines = text.split("\n")
    readings = [
        (number, separator, _cells(lines[number : number + MAX_TITLE_LINES], separator))
        for number in range(min(len(lines), MAX_TITLE_LINES + 1))
        for separator in SEPARATORS + " " * bool(header)
    ]
    if not any(any(cells) for *_, cells in readings):
        raise InputError(f"{path}: is empty")
    # If no row is recognised, the widest is the most likely one to show in an error.
    widest = max(readings, key=lambda reading: sum(map(bool, reading[2])))
    fits = (r for r in readings if (len(r[2]) >= len(header) if header else is_header(r[2])))
    skipped, separator, names = next(fits, widest)
    try:
        # Spreadsheets add empty cells at the end of a row.
        text = "\n".join(line.rstrip(separator) for line in lines[skipped:])
        sheet = _parse(text, separator, names=range(len(names) + SPARE_COLUMNS))
    except pd.errors.ParserError as error:
        # pandas counts a "line" from 1 and a "row" from 0.
        where = re.search(r"(line|row) (\d+)", str(error))
        row = f"row {int(where[2]) + (where[1] == 'row') + skipped}: " if where else ""
        raise InputError(f"{path}: {row}its cells cannot be told apart. {_QUOTING}") from None
    sheet.index += skipped + 1
    beyond = sheet.iloc[:, len(names) :].map(str.strip).to_numpy().any(axis=1)
    if beyond.any():
        number = sheet.index[beyond.astype(bool)][0]
        raise InputError(f"{path}: row {number}: has more cells than there are columns. {_QUOTING}")
    names = list(header or names)[: len(names)]
    return sheet.iloc[0 if header else 1 :, : len(names)].set_axis(names, axis="columns")


def _cells(lines: Sequence[str], separator: str) -> list[str]:
    """Return the cells of the first row, which may have line breaks within quotes."""
    with suppress(ValueError, IndexError):  # The line is empty, or its quotation does not end.
        return [cell.strip() for cell in _parse("\n".join(lines), separator, nrows=1).iloc[0]]
    return []


def _parse(text: str, separator: str, **options: Any) -> pd.DataFrame:
    options |= {"dtype": object, "na_filter": False, "skip_blank_lines": False, "header": None}
    return pd.read_csv(io.StringIO(text), sep=separator, skipinitialspace=True, **options)


def _json_lines(path: Path) -> pd.DataFrame:
    try:
        sheet = pd.read_json(io.StringIO(read_text(path)), lines=True, dtype=False)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: should have a JSON object on each line ({error})") from None
    sheet = sheet.astype(object).where(sheet.notna(), "").map(_as_text).astype(object)
    return sheet.set_axis(range(1, len(sheet) + 1)).rename(columns=str)


def _as_text(value: object) -> str:
    """A list has a value only if it has one item."""
    return "".join(map(str, value * (len(value) == 1))) if isinstance(value, list) else str(value)


def _parquet(path: Path) -> pd.DataFrame:
    """Read a file or a partitioned folder, without the columns that hold images or lists."""
    import pyarrow as pa  # slow to import, and most sweeps do not need it
    import pyarrow.dataset

    from harness.data.downloads.rows import class_labels, holds_names

    try:
        files = pyarrow.dataset.dataset(path, partitioning="hive", ignore_prefixes=[".", "_"])
        _require_row_limit(path, files.count_rows())
        table = files.to_table([field.name for field in files.schema if holds_names(field.type)])
        cells = {name: table[name].cast(pa.string()).to_pylist() for name in table.column_names}
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).strip().partition("\n")[0] if path.exists() else "No such file"
        raise InputError(f"{path}: cannot be read as Parquet ({cause})") from None
    for name, values in cells.items():
        meanings: dict[str | None, str] = {None: ""}
        if classes := class_labels(files.schema).get(name):
            meanings.update([("-1", ""), *((str(n), own) for n, own in enumerate(classes))])
        elif pa.types.is_floating(table[name].type):
            meanings["nan"] = ""
        cells[name] = [meanings.get(value, value) for value in values]
    return pd.DataFrame(cells, index=range(1, table.num_rows + 1), dtype=object)


def _require_row_limit(path: Path, count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{path}: has over {MAX_ROWS:,} rows, the limit for a table")
