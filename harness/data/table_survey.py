"""Finding a table of labels in a folder of images, and guessing the meaning of its columns."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from harness.data.cell_values import may_be_missing, value_key
from harness.data.folders import Folder
from harness.data.locating import Locator
from harness.data.parts import HELD_OUT, is_container, kind_of, kinds_in
from harness.data.remarks import Remarks
from harness.data.sheets import (
    CSV_SUFFIXES,
    PARQUET_SUFFIXES,
    WORKBOOK_SUFFIXES,
    Sheet,
    open_sheet,
)
from harness.data.survey import Layout, find_layout
from harness.data.table import Row, columns_that_name, parts_of, read_rows, with_usual_labels
from harness.data.table_choice import is_table_better
from harness.errors import InputError, abridge
from harness.spec.names import normalise_name, words_in
from harness.spec.sweep_file import MAX_DOMAINS, Table

# The usual names of each column, the most telling first.
USUAL_NAMES = {
    "path": (
        "path", "file_path", "image_path", "img_path", "file_name", "img_filename",
        "image_filename", "file", "image_name", "img_name", "image", "img", "image_id", "img_id",
        "id_code", "id", "name",
    ),
    "label": (
        "label", "class", "class_name", "category", "label_name", "species", "breed", "diagnosis",
        "tumor", "sirna_id", "target", "y", "labels", "class_id", "category_id",
    ),
    "domain": (
        "domain", "environment", "center", "hospital", "experiment", "site", "location", "place",
        "region", "camera",
    ),
    "split": ("split", "partition", "subset", "set", "dataset", "usage"),
}  # fmt: skip
# The tables of WILDS's Camelyon17, RxRx1 and FMoW have no column of paths.
WILDS_PATHS = (
    "patches/patient_{patient}_node_{node}/"
    "patch_patient_{patient}_node_{node}_x_{x_coord}_y_{y_coord}.png",
    "images/{experiment}/Plate{plate}/{well}_s{site}.png",
    "images/rgb_img_{row}.png",
)
SAMPLE = 200  # the number of rows in which to look for an image that exists
MAX_TABLES = 20  # the most tables that are tried
MAX_FOLDER_DOMAINS = 20  # more folders than this are not taken for domains
_PREDICTED = re.compile(r"pred(s|icted|ictions?)?")
_HOW_TO_NAME = "--table FILE, and name any unusual column as in --column label=NAME"


def survey(
    folder: Path, target: str | None, table: Path | None, columns: Mapping[str, str]
) -> Layout:
    """Find the layout of the data set in `folder`, from a table of labels or from its folders.

    Without `table`, one that is found is only offered, unless the folders are not the classes.
    `columns` overrides the guessed columns.
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder")
    if table:
        return _table_layout(table.resolve(), folder.resolve(), target, columns)
    paths, usable, refusals = _tables_in(Folder(folder.resolve())), {}, list[str]()
    for path in paths:
        try:
            usable[path] = _table_layout(path, folder.resolve(), target, {})
        except InputError as error:
            refusals += error.args
    main = [path for path in usable if _may_have_true_labels(path)]
    try:
        layout = find_layout(folder, target)
    except InputError as error:
        if len(main) != 1:
            advice = [f"To take the labels from {_names(paths)}, add {_HOW_TO_NAME}"] * bool(paths)
            raise InputError(*error.args, *refusals, *advice) from None
        layout = usable[main[0]]
    if len(main) == 1 and not layout.table:
        offered = usable[main[0]]
        is_wilds = offered.table and offered.table.path in WILDS_PATHS
        layout = offered if is_wilds or is_table_better(offered, layout, target) else layout
    if unread := [path for path in paths if not layout.table or path != layout.table.source]:
        origin = layout.table.source.name if layout.table else "the folders' names"
        offer = (
            f"The labels come from {origin}. These tables are not read: {_names(unread)}. "
            f"To take the labels from one, run init again with {_HOW_TO_NAME}."
        )
        layout = replace(layout, warnings=(*layout.warnings, offer))
    if target:
        others = (path for path in usable if path in unread)
        marked = {file: path for path in others for file in _target_files(target, usable[path])}
        layout = replace(layout, target_files=marked)
    return layout


def _names(paths: Sequence[Path]) -> str:
    return abridge(path.name for path in paths)


def _tables_in(top: Folder) -> list[Path]:
    """Return the tables in `top` and in the two levels of folders below it, the highest first."""
    suffixes = (*CSV_SUFFIXES, *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES)
    level = [top]
    for _ in range(3):
        found = [
            f.path / name for f in level for name in f.files if name.lower().endswith(suffixes)
        ]
        if found:
            return found[:MAX_TABLES]
        level = [child for folder in level for child in folder.subfolders.values()]
    return []


def _may_have_true_labels(path: Path) -> bool:
    """Whether a table is neither predictions, nor a competition's sample or test table."""
    words, is_held_out = words_in(path.stem), kinds_in(path.stem) & HELD_OUT
    if is_held_out and "train" not in kinds_in(path.stem):
        return False
    if any("submission" in word or _PREDICTED.fullmatch(word) for word in words):
        return False
    # These are the first columns that `landa predict` writes.
    return _open(path, {}).columns[:3] != ["path", "class", "probability"]


def _open(path: Path, columns: Mapping[str, str]) -> Sheet:
    names = {normalise_name(n) for n in (*USUAL_NAMES["path"], *USUAL_NAMES["label"])}
    names |= set(map(normalise_name, columns.values()))
    return open_sheet(
        path,
        lambda cells: sum(map(bool, cells)) > 1 and any(normalise_name(c) in names for c in cells),
    )


def _table_layout(
    path: Path, folder: Path, target: str | None, columns: Mapping[str, str]
) -> Layout:
    sheet, warnings = _open(path, columns), list[str]()
    table, root = _find_images(sheet, folder, columns)
    if target and "domain" not in columns:
        table = _with_domain_of(target, sheet, table)
    rows = with_usual_labels(read_rows(sheet, table), table, Remarks())
    labelled = [row for row in rows if row.label]
    if (count := len({value_key(row.domain) for row in labelled})) >= MAX_DOMAINS:
        warnings.append(
            f"The column {table.domain} has {count:,} values, too many to use them all as domains. "
            f"To use some, give them prompts and write `domain: {table.domain}` under table."
        )
        table = table.model_copy(update={"domain": None})
    if not table.domain:
        single = "source" if value_key(root.name) == value_key(target or "") else root.name
        labelled = _with_folder_domains(labelled) or [r._replace(domain=single) for r in labelled]
    # Once the user has named the column of domains, others may hold the target's name by chance.
    refusal = None
    if target and not ("domain" in columns and table.domain):
        refusal = _why_target_is_trained_on(target, sheet, table, labelled)
    table = _with_known_parts(table, rows, warnings)
    try:
        parts = parts_of([*labelled, *(row for row in rows if not row.label)], table, Remarks())
    except InputError as error:
        if "split" in columns or normalise_name(str(table.split)) == "split":
            warnings.append(f"The table's split is ignored. {error}.")
        table = table.model_copy(update={"split": None})
        parts = {(row.domain, row.split): None for row in labelled}
    spellings = {value_key(d): d for d in sorted({domain for domain, _ in parts} - {""})}
    trained = {value_key(domain) for (domain, _), part in parts.items() if part in ("train", None)}
    test_only = [domain for key, domain in spellings.items() if key not in trained]
    domains = list(spellings.values())
    example = labelled[0].label
    return Layout(root, domains, test_only, example, {}, table, tuple(warnings), refusal=refusal)


def _with_known_parts(table: Table, rows: Sequence[Row], warnings: list[str]) -> Table:
    """If a split names its training rows, leave out the rows whose part it does not make clear."""
    values = {row.split for row in rows if row.split and not may_be_missing(row.split)}
    kinds = {value: kind_of(value_key(value)) for value in sorted(values)}
    unknown = [value for value, kind in kinds.items() if kind in (None, "full")]
    if not unknown or not {"train", "trainval"}.intersection(kinds.values()):
        return table
    warnings.append(
        f"The rows with {abridge(unknown)} in the column {table.split} are left out. To use them, "
        "give each value its part under dataset.table.splits."
    )
    return table.model_copy(update={"splits": dict.fromkeys(unknown)})


def _with_domain_of(target: str, sheet: Sheet, table: Table) -> Table:
    """Take the domains from a column that names the target, unless one is named `domain`."""
    naming = _columns_with(target, sheet, table)
    if not naming or table.domain in naming or normalise_name(table.domain or "") == "domain":
        return table
    split = None if table.split == naming[0] else table.split
    return table.model_copy(update={"domain": naming[0], "split": split})


def _columns_with(target: str, sheet: Sheet, table: Table) -> list[str]:
    """Return the columns in which the target's name may mark a row as one of the target."""
    # A column such as `subset` may have been taken for the split, although it has the domains.
    split = table.split if kind_of(target) else None
    bare = table.model_copy(update={"domain": None, "split": split})
    return list(columns_that_name(sheet, bare, {value_key(target)}))


def _rows_with(target: str, sheet: Sheet, table: Table, column: str) -> list[Row]:
    """Return the rows that have the target's name in `column`."""
    rows = read_rows(sheet, table.model_copy(update={"domain": column}))
    return [row for row in rows if value_key(row.domain) == value_key(target)]


def _why_target_is_trained_on(
    target: str, sheet: Sheet, table: Table, labelled: Sequence[Row]
) -> str | None:
    """Describe any `labelled` rows that a column marks as the target's, but that are a source's."""
    trained = {row.number for row in labelled if value_key(row.domain) != value_key(target)}
    for column in _columns_with(target, sheet, table):
        if count := sum(row.number in trained for row in _rows_with(target, sheet, table, column)):
            return (
                f"{sheet.path}: {count:,} rows have the target, {target}, in the column {column}, "
                "but would be trained on as a source's. Say which column has the domains: run init "
                f"again with --table FILE --column domain={column}, or with another column"
            )
    return None


def _target_files(target: str, offered: Layout) -> Iterator[Path]:
    """Yield the images that any column of a table marks as the target's."""
    assert offered.table
    table, sheet = offered.table, _open(offered.table.source, {})
    for column in (table.label, *_columns_with(target, sheet, table)):
        with suppress(InputError):
            written = [row.path for row in _rows_with(target, sheet, table, column)]
            yield from Locator(Folder(offered.root), ()).locate(written, target, None, search=True)


def _find_images(sheet: Sheet, folder: Path, columns: Mapping[str, str]) -> tuple[Table, Path]:
    """Return the first choice of columns and root folder with which the table names real files."""
    failure = None
    roots = [folder, sheet.path.parent]
    if sheet.path.is_relative_to(folder):
        roots = [parent for parent in sheet.path.parents if parent.is_relative_to(folder)]
    locators = [Locator(Folder(root), ()) for root in dict.fromkeys(roots)]
    for table in _choices(sheet, columns):
        try:
            rows = read_rows(sheet, table, SAMPLE)
        except InputError as error:
            is_guessed_template = table.path in WILDS_PATHS
            failure = failure if is_guessed_template else failure or error
            continue
        for locator in locators:
            for domain in {row.domain for row in rows}:
                written = [row.path for row in rows if row.domain == domain]
                with suppress(InputError):
                    if any(
                        map(os.path.isfile, locator.locate(written, domain, "train", search=True))
                    ):
                        return table, locator.root.path
    raise failure or InputError(
        f"{sheet.path}: no column was found that gives labels, together with one that names images "
        f"in {folder}. Its columns are {abridge((c[:80] for c in sheet.columns if c), 30)}"
    )


def _choices(sheet: Sheet, columns: Mapping[str, str]) -> Iterator[Table]:
    """Yield a reading of the table for each column or template that may give the paths."""
    present = {
        key: [columns[key]] if key in columns else list(filter(None, map(sheet.column, names)))
        for key, names in USUAL_NAMES.items()
    }
    for path in [*present["path"], *(() if "path" in columns else WILDS_PATHS)]:
        keys: dict[str, Any] = {k: next(iter(present[k]), None) for k in ("domain", "split")}
        others = [column for column in sheet.columns if column not in ("", path, *keys.values())]
        if labels := present["label"] or (others if len(others) == 1 else []):
            yield Table(source=sheet.path, path=path, label=labels[0], **keys)


def _with_folder_domains(rows: list[Row]) -> list[Row]:
    """Take each path's first folder as its domain, if every such folder has several classes."""
    steps = {
        folder: [step for step in folder.split("/") if step and not is_container(step)]
        for folder in {row.path.rpartition("/")[0] for row in rows}
    }
    levels = zip(*steps.values(), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    if not all(own[shared:] for own in steps.values()):
        return []
    found = [row._replace(domain=steps[row.path.rpartition("/")[0]][shared]) for row in rows]
    labels: dict[str, set[str]] = {}
    for row in found:
        labels.setdefault(row.domain, set()).add(row.label)
    is_plausible = len(labels) <= MAX_FOLDER_DOMAINS and all(
        len(own) > 1 for own in labels.values()
    )
    return found if is_plausible else []
