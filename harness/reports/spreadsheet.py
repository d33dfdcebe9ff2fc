"""CSV in which a user's names stay text."""

import csv
import io
from collections.abc import Iterable, Sequence

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return csv_lines([header, *rows])


def csv_lines(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([_inert(value) for value in row] for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet runs a field that starts like a formula, unless an apostrophe comes first."""
    starts_formula = isinstance(value, str) and value.startswith(FORMULA_STARTS)
    return f"'{value}" if starts_formula else value
