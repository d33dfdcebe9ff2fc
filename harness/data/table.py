"""Reading a data set from a table of labels, with one row for each image."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from harness.data.cell_values import may_be_missing, read_labels, tidy, value_key
from harness.data.discovery import Found
from harness.data.locating import Locator
from harness.data.parts import Part, kind_of, kinds_in
from harness.data.remarks import Remarks
from harness.data.sheets import UNDECODED, Sheet, open_sheet
from harness.errors import InputError, Problems, abridge
from harness.spec.names import normalise_name, printable
from harness.spec.sweep_file import Table

ROW_INDEX = "row"  # in a path's template, the index of the row, from 0
NUMBERED_PARTS: dict[str, Part] = {"0": "train", "1": "validation", "2": "test"}  # as in WILDS
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")


class Row(NamedTuple):
    """An image's row. A value is empty if its cell is, or if the table lacks the column."""

    number: int
    path: str  # with `/` between folders
    label: str
    domain: str
    split: str


def from_table(
    locator: Locator,
    table: Table,
    domains: Collection[str],
    sources: Collection[str],
    remarks: Remarks,
    confirmed: Collection[str] = (),
) -> dict[str, list[Found]]:
    """Return the images of each of the `domains` that has any. The `sources` must have some.

    `confirmed` are the labels that the user named as classes.
    """
    sheet = open_table(table)
    rows = with_usual_labels(read_rows(sheet, table), table, remarks, confirmed)
    if not any(row.domain for row in rows):
        rows = _with_implied_domains(rows, sheet, table, domains, sources)
    known, parts = {value_key(domain): domain for domain in domains}, parts_of(rows, table, remarks)
    domain_of = {value: known.get(value_key(value)) for value in {row.domain for row in rows}}
    strangers = abridge(sorted(value for value, own in domain_of.items() if value and not own))

    groups: dict[tuple[str, Part | None], list[Row]] = {}
    unused = []
    for row in rows:
        if not row.label or not row.domain:
            reason = f"without a {'domain' if row.label else 'label'} in the table"
        elif not (domain := domain_of[row.domain]):
            reason = f"of domains that have no prompt ({strangers})"
        elif (row.domain, row.split) not in parts:
            reason = "of no part of the table's split"
        else:
            groups.setdefault((domain, parts[row.domain, row.split]), []).append(row)
            continue
        remarks.passed_over[reason] += 1
        unused.append(row.path)

    # A table named like `train.csv` describes the folder `train/`, however it splits its rows.
    is_of_train = names_training_only(table.source)
    found: dict[str, list[Found]] = {}
    seen: dict[Path, tuple[int, tuple[str, Found]]] = {}
    for (domain, part), own in groups.items():
        written = [row.path for row in own]
        paths = locator.locate(written, domain, "train" if is_of_train else part, search=True)
        for row, path in zip(own, paths, strict=True):
            image = Found(path, row.label, part)
            first, meaning = seen.setdefault(path, (row.number, (domain, image)))
            if meaning != (domain, image):
                raise InputError(
                    f"{table.source}: rows {min(first, row.number)} and {max(first, row.number)} "
                    f"give {row.path} different labels, domains or splits; keep one"
                )
            if first == row.number:
                found.setdefault(domain, []).append(image)
    with suppress(InputError):  # only so that these files are not also counted as unlisted
        locator.locate(unused, "", None, search=True)
    if absent := sorted(set(sources) - found.keys()):
        present = abridge(sorted({row.domain for row in rows if row.label and row.domain}), 20)
        raise InputError(
            f"{table.source}: has no labelled image of {abridge(absent)}; its domains are "
            f"{present}. A domain without images can only be a target, in `scenarios`"
        )
    return found


def names_training_only(path: Path) -> bool:
    """Whether a table's name, such as `train.csv` or `train_val.csv`, says it is for training."""
    kinds = kinds_in(path.stem)
    return bool(kinds & {"train", "trainval"}) and "test" not in kinds


def open_table(table: Table) -> Sheet:
    wanted = {normalise_name(n) for n in (table.label, *_path_columns(table)) if n != ROW_INDEX}
    return open_sheet(table.source, lambda cells: wanted <= set(map(normalise_name, cells)))


def read_rows(sheet: Sheet, table: Table, limit: int | None = None) -> list[Row]:
    """Read and check all rows, or the first `limit`, without looking at any image."""
    columns = _find_columns(sheet, table)
    tidied, rows = cache(tidy), []
    for index, (number, cells) in enumerate(islice(sheet.rows(list(columns.values())), limit)):
        values = dict(zip(columns, cells, strict=True))
        if bad := next(filter(UNDECODED.search, cells), None):
            raise InputError(
                f"{sheet.path}: row {number}: {printable(bad[:80])!r} is not UTF-8 text; "
                "save it as CSV UTF-8"
            )
        if bad := next(filter(_CONTROL.search, cells), None):
            raise InputError(
                f"{sheet.path}: row {number}: {bad[:80]!r} has a control character; remove it"
            )
        path = _fill(table.path, {ROW_INDEX: str(index)} | values)
        label, domain, split = (
            tidied(values.get(name or "", "")) for name in (table.label, table.domain, table.split)
        )
        if path and not path.startswith("```"):  # the end of a table copied from Markdown
            rows.append(Row(number, path.replace("\\", "/"), label, domain, split))
        elif label:
            raise InputError(f"{sheet.path}: row {number}: has the label {label} but no path")
    if rows and value_key(rows[-1].path).rstrip(":") in ("total", "grandtotal", "sum"):
        rows.pop()
    if not rows:
        raise InputError(f"{sheet.path}: has no rows below the names of its columns")
    if not any(row.label for row in rows):
        raise InputError(f"{sheet.path}: the column {table.label} has no values")
    if table.domain in columns and not any(row.domain for row in rows):
        raise InputError(
            f"{sheet.path}: the column {table.domain} has no values; fill it in, or write "
            "`domain: null` under dataset.table"
        )
    return rows


def with_usual_labels(
    rows: Sequence[Row], table: Table, remarks: Remarks, confirmed: Collection[str] = ()
) -> list[Row]:
    """Give the rows of each class one spelling of its label, and empty labels that mean none."""
    usual, doubts = read_labels(Counter(row.label for row in rows), confirmed)
    remarks.warnings += (f"{table.source.name}: {doubt}" for doubt in doubts)
    return [r if usual[r.label] == r.label else r._replace(label=usual[r.label]) for r in rows]


def parts_of(
    rows: Sequence[Row], table: Table, remarks: Remarks
) -> dict[tuple[str, str], Part | None]:
    """Map each pair of domain and split cells to its part. Rows with other pairs are left out.

    A domain in which no labelled row has a split, as is usual for a target, has no official split.
    """
    given = {value_key(value): part for value, part in table.splits.items()}
    counts = Counter(row.split for row in rows)
    blank = {v for v in counts if not v or (may_be_missing(v) and value_key(v) not in given)}
    for value in blank:
        del counts[value]
    parts = _parts_of_values(counts, given, rows, table, remarks) if counts else {}
    pairs = {(row.domain, row.split) for row in rows if row.label}
    divided = {value_key(domain) for domain, value in pairs if value not in blank}
    return {
        (domain, value): parts.get(value)
        for domain, value in pairs
        if value in parts or value_key(domain) not in divided
    }


def _parts_of_values(
    counts: Counter[str],
    given: Mapping[str, Part | None],
    rows: Sequence[Row],
    table: Table,
    remarks: Remarks,
) -> dict[str, Part | None]:
    """Map each value of the split column to its part, unless `given` leaves it out."""
    # Numbers can also be folds, which are of equal size, or a flag such as `is_train`.
    if (
        not given
        and counts.keys() <= NUMBERED_PARTS.keys()
        and counts["0"] > 1.5 * counts["1"]
        and not _is_flag(str(table.split))
    ):
        remarks.warnings.append(
            f"{table.source.name}: in the column {table.split}, 0 is read as train, 1 as "
            "validation and 2 as test. Confirm or correct that with dataset.table.splits."
        )
        return dict(NUMBERED_PARTS)
    parts: dict[str, Part | None] = {}
    unknown = []
    for value in counts:
        if (key := value_key(value)) in given:
            parts |= {value: given[key]} if given[key] else {}
        elif (kind := kind_of(key)) and kind != "full":
            parts[value] = "train" if kind == "trainval" else kind
        else:
            unknown.append(value)
    if unknown:
        unknown.sort(key=counts.__getitem__)  # the rarest is the most likely to be a slip
        number = next(row.number for row in rows if row.split == unknown[0])
        raise InputError(
            f"{table.source}: row {number}: the column {table.split} has {abridge(unknown)}, where "
            "train, validation or test is expected. Under dataset.table, say what each means, as "
            f"in `splits: {{{unknown[0]}: train}}`, or ignore the column with `split: null`"
        )
    return parts


def _is_flag(column: str) -> bool:
    """Whether a column is named like `is_train` or `istest`, so that 1 means that split."""
    return bool(kinds_in(column) or kind_of(normalise_name(column).removeprefix("is")))


def _path_columns(table: Table) -> list[str]:
    return PLACEHOLDER.findall(table.path) or [table.path]


def _fill(template: str, values: Mapping[str, str]) -> str:
    """Return a row's path, given the name of its column or a template of several columns."""
    if template in values:
        return values[template]
    return PLACEHOLDER.sub(lambda match: values[match[1]], template)


def _find_columns(sheet: Sheet, table: Table) -> dict[str, str]:
    """Map each column that the sweep file names to its name in the table."""
    wanted = [("path", name) for name in _path_columns(table)]
    wanted += [("label", table.label), ("domain", table.domain or ""), ("split", table.split or "")]
    problems, columns = Problems(), {}
    for key, name in wanted:
        is_optional = key in ("domain", "split") and key not in table.model_fields_set
        if name and (column := sheet.column(name)):
            columns[name] = column
        elif name and not is_optional and (key, name) != ("path", ROW_INDEX):
            problems.add(
                f"{sheet.path}: has no column {name}; its columns are "
                f"{abridge((c[:80] for c in sheet.columns if c), 30)}. "
                f"Name the right one under dataset.table, as `{key}: NAME`"
            )
    problems.raise_if_any()
    return columns


def _with_implied_domains(
    rows: list[Row], sheet: Sheet, table: Table, domains: Collection[str], sources: Collection[str]
) -> list[Row]:
    """Give rows without a domain the one named by a folder in their path, or the only source."""
    known = {value_key(domain): domain for domain in domains}

    @cache
    def named_in(folder: str) -> str:
        return next((known[k] for k in map(value_key, folder.split("/")[::-1]) if k in known), "")

    named = [named_in(row.path.rpartition("/")[0]) for row in rows]
    if any(named):
        return [row._replace(domain=name) for row, name in zip(rows, named, strict=True)]
    # Do not train on the target's images just because their column has another name.
    if table.domain and (column := next(columns_that_name(sheet, table, known), None)):
        raise InputError(
            f"{sheet.path}: has no column {table.domain}, but its column {column} names a domain. "
            f"Under dataset.table, write `domain: {column}`, or `domain: null` to ignore it"
        )
    if len(sources) != 1:
        raise InputError(
            f"{sheet.path}: has no column {table.domain or 'of domains'}, so all its images are of "
            f"one source, but the sweep needs {abridge(sorted(sources))}. Name the column under "
            "dataset.table, as `domain: NAME`, or give `scenarios` with a single source"
        )
    return [row._replace(domain=next(iter(sources))) for row in rows]


def columns_that_name(sheet: Sheet, table: Table, keys: Collection[str]) -> Iterator[str]:
    """Yield the unused columns that have a value among `keys`."""
    used = _find_columns(sheet, table).values()
    for column in (column for column in sheet.columns if column and column not in used):
        with suppress(InputError):  # a Parquet column that cannot be read as text
            values = {cell for _, (cell,) in sheet.rows([column])}
            if any(value_key(value) in keys for value in values):
                yield column
