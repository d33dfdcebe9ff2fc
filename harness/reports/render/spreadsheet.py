"""Write CSV files whose fields a spreadsheet will not run as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return csv_lines([header, *rows])


def csv_lines(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([escape_formula(value) for value in row] for row in rows)
    return text.getvalue()


def escape_formula(value: object) -> object:
    """Prefix an apostrophe to a field that a spreadsheet would otherwise run as a formula."""
    starts_formula = isinstance(value, str) and value.startswith(FORMULA_STARTS)
    return f"'{value}" if starts_formula else value


def unescape_formula(text: str) -> str:
    """Undo `escape_formula`."""
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text


def keep_number(value: object) -> object:
    """Exempt a label such as `-1` from `escape_formula`, so that it can still be joined on."""
    is_number = isinstance(value, str) and re.fullmatch(r"-[1-9][0-9]{0,17}", value)
    return int(str(value)) if is_number else value
