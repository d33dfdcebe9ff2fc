"""Reading the rows of a table of labels, by the columns that the sweep file names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import pandas as pd

from harness.data.parts import Part, kind_of, part_of
from harness.data.read.cell_values import as_flag, may_be_missing, read_labels, tidy, value_key
from harness.data.read.found import Listed, Remarks
from harness.data.read.sheets import UNDECODED, find_column, read_sheet
from harness.errors import InputError, Problems, abridge, by_reason
from harness.spec.dataset import FOLDER, Dataset, Fixed, Table
from harness.spec.names import normalise_name

ROW_INDEX = "row"  # in a path's template, the index of the row, from 0
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_NOT_TEXT = re.compile(rf"[\x00-\x08\x0e-\x1f\x7f{UNDECODED}]")


class Row(NamedTuple):
    """A value is empty if its cell is, or if the table lacks the column."""

    number: int
    path: str
    label: str
    domain: str
    split: str


def open_table(table: Table) -> pd.DataFrame:
    wanted = {normalise_name(name) for _, name in _required(table) if name != ROW_INDEX}
    return read_sheet(
        table.source, lambda cells: wanted <= set(map(normalise_name, cells)), table.header
    )


def listed_in(table: Table, spec: Dataset, remarks: Remarks) -> list[Listed]:
    """Return the rows that have a label, a part if any has, and a domain with a prompt."""
    sheet, key = open_table(table), cache(value_key)
    rows = read_rows(sheet, table)
    if not any(row.domain for row in rows):
        rows = _with_implied_domains(rows, sheet, table, spec.prompts)
    confirmed = [*(spec.classes or ()), *spec.class_names]
    labels, doubts = read_labels(Counter(row.label for row in rows), confirmed)
    remarks.warnings += (f"{table.source.name}: {doubt}" for doubt in doubts)
    parts = parts_of([row for row in rows if labels[row.label]], table)
    domains = sorted({row.domain for row in rows})
    known = {key(name): name for name in spec.prompts or domains}
    strangers = abridge(domain for domain in domains if domain and key(domain) not in known)
    has_domains, listed, unused = any(domains), [], Counter[str]()
    for row in rows:
        if not labels[row.label] or (has_domains and not row.domain):
            unused["without a domain" if labels[row.label] else "with no label or several"] += 1
        elif has_domains and key(row.domain) not in known:
            unused[f"of domains that have no prompt ({strangers})"] += 1
        elif (row.domain, row.split) not in parts:
            unused["of no part of the split"] += 1
        else:
            where = known.get(key(row.domain), ""), parts[row.domain, row.split]
            listed.append(Listed(row.number, row.path, labels[row.label], *where))
    if unused:
        remarks.warnings.append(f"{table.source.name}: rows are left out: {by_reason(unused)}.")
    return listed


def read_rows(sheet: pd.DataFrame, table: Table) -> list[Row]:
    """Check the cells of the named columns, without looking at any image."""
    columns, fixed = find_columns(sheet, table), table.fixed or Fixed()
    tidied, rows = cache(lambda cell: unicodedata.normalize("NFC", tidy(cell))), list[Row]()
    for number, *cells in sheet[list(columns.values())].itertuples(name=None):
        if not any(cells := [cell.strip() for cell in cells]):
            continue
        where = f"{table.source}: row {number}"
        if bad := next(filter(_NOT_TEXT.search, cells), None):
            fault = "is not UTF-8" if UNDECODED in bad else "has a control character"
            raise InputError(f"{where}: {bad[:80]!r} {fault}; save it as CSV UTF-8")
        values = dict(zip(columns, cells, strict=True))
        path = _fill(table.path, {ROW_INDEX: str(len(rows))} | values).replace("\\", "/")
        if value_key(path[:20]).rstrip(":") in ("total", "grandtotal", "sum") or path[:3] == "```":
            continue  # the last line of a spreadsheet, or of a table copied from Markdown
        label = _label(table.label, values, where)
        if label and not path:
            raise InputError(f"{where}: has the label {label} but no path")
        domain = fixed.domain or tidied(values.get(table.domain or "", ""))
        split = fixed.split or tidied(values.get(table.split or "", ""))
        if table.split == FOLDER:
            split = next(filter(part_of, path.split("/")[:-1]), "")
        rows += [Row(number, path, tidied(label), domain, split)] * bool(path)
    if not rows:
        raise InputError(f"{table.source}: has no rows below the names of its columns")
    if not any(row.label for row in rows):
        raise InputError(f"{table.source}: the column {table.label} has no values")
    if table.domain in columns and not any(row.domain for row in rows):
        raise InputError(
            f"{table.source}: the column {table.domain} has no values; fill it in, or write "
            "`domain: null` under dataset.table"
        )
    return rows


def _label(columns: str | Sequence[str], values: Mapping[str, str], where: str) -> str:
    """Return a row's label. With a column for each class, it has one only if one is marked."""
    if isinstance(columns, str):
        return values[columns]
    flags = {name: as_flag(values[name]) for name in columns}
    if wrong := [name for name, flag in flags.items() if flag is None]:
        raise InputError(f"{where}: {wrong[0]} is {values[wrong[0]][:80]!r}, and should be 0 or 1")
    marked = [name for name, flag in flags.items() if flag]
    return marked[0] if len(marked) == 1 else ""


def parts_of(rows: Sequence[Row], table: Table) -> dict[tuple[str, str], Part | None]:
    """Map each pair of domain and split cells to its part. Rows with other pairs are left out.

    A domain in which no row has a split, as is usual for a target, has no official split.
    """
    given = {value_key(value): part for value, part in table.splits.items()}
    counts = Counter(row.split for row in rows)
    blank = {v for v in counts if not v or (may_be_missing(v) and value_key(v) not in given)}
    parts: dict[str, Part | None] = {}
    for value in counts.keys() - blank:
        if (key := value_key(value)) in given:
            parts[value] = given[key]
        elif (kind := kind_of(key)) and kind != "full":
            parts[value] = "train" if kind == "trainval" else kind
    # The rarest value is the most likely to be a slip.
    if unknown := sorted(counts.keys() - blank - parts.keys(), key=lambda v: (counts[v], v)):
        number = next(row.number for row in rows if row.split == unknown[0])
        seen = abridge(f"{value} ({counts[value]:,} of {len(rows):,} rows)" for value in unknown)
        raise InputError(
            f"{table.source}: row {number}: the column {table.split} has {seen}, where train, "
            "validation or test is expected. Under dataset.table, say what each means, as in "
            f"`splits: {{{unknown[-1]}: train}}`, or ignore the column with `split: null`"
        )
    pairs = {(row.domain, row.split) for row in rows}
    divided = {value_key(domain) for domain, value in pairs if value not in blank}
    return {(d, v): parts.get(v) for d, v in pairs if parts.get(v) or value_key(d) not in divided}


def _required(table: Table) -> list[tuple[str, str]]:
    """The keys and the names of the columns that a table must have."""
    paths = PLACEHOLDER.findall(table.path) or [table.path]
    labels = [table.label] if isinstance(table.label, str) else table.label
    return [*(("path", name) for name in paths), *(("label", name) for name in labels)]


def _fill(template: str, values: Mapping[str, str]) -> str:
    """Return a row's path, given the name of its column or a template of several columns."""
    if template in values:
        return values[template]
    return PLACEHOLDER.sub(lambda match: values[match[1]], template)


def find_columns(sheet: pd.DataFrame, table: Table) -> dict[str, str]:
    """Map each column that the sweep file names to its name in the table."""
    problems, columns = Problems(), {}
    for key, name in (*_required(table), ("domain", table.domain), ("split", table.split)):
        is_optional = key in ("domain", "split") and key not in table.model_fields_set
        is_optional |= (key, name) in (("path", ROW_INDEX), ("split", FOLDER))
        if name and (column := find_column(sheet, name, table.source)):
            columns[name] = column
        elif name and not is_optional:
            problems.add(
                f"{table.source}: has no column {name}; its columns of names or numbers are "
                f"{abridge((c[:80] for c in sheet.columns if c), 30)}. "
                f"Name the right one under dataset.table, as `{key}: NAME`"
            )
    problems.raise_if_any()
    return columns


def _with_implied_domains(
    rows: list[Row], sheet: pd.DataFrame, table: Table, domains: Collection[str]
) -> list[Row]:
    """Give rows without a domain the one that a folder in their path names, if any does."""
    known = {value_key(domain): domain for domain in domains}

    @cache
    def named_in(folder: str) -> str:
        return next((known[k] for k in map(value_key, folder.split("/")[::-1]) if k in known), "")

    named = [row._replace(domain=named_in(row.path.rpartition("/")[0])) for row in rows]
    # Do not train on the target's images just because their column has another name.
    if table.domain and not any(row.domain for row in named):
        for column in columns_that_name(sheet, table, known):
            raise InputError(
                f"{table.source}: has no column {table.domain}, but its column {column} names a "
                f"domain. Under dataset.table, write `domain: {column}`, or `domain: null` to "
                "ignore it"
            )
    return named


def columns_that_name(sheet: pd.DataFrame, table: Table, keys: Collection[str]) -> Iterator[str]:
    """Yield the unused columns that have a value among `keys`."""
    used = find_columns(sheet, table).values()
    for column, values in sheet.items():
        if column and column not in used and any(value_key(v) in keys for v in set(values)):
            yield str(column)
