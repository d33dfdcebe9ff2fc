"""Guessing the meaning of a table's columns."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from harness.data.detect import detect
from harness.data.detect.listings import common_length
from harness.data.detect.names import is_container, is_whole_split, says_unlabelled
from harness.data.parts import kind_of
from harness.data.read.cell_values import as_flag, may_be_missing, value_key
from harness.data.read.found import Remarks
from harness.data.read.locating import Locator
from harness.data.read.sheets import find_column, read_sheet
from harness.data.read.tables import PLACEHOLDER, columns_that_name, listed_in, read_rows
from harness.data.tree import Folder
from harness.errors import InputError, abridge
from harness.spec.dataset import FOLDER, MAX_DOMAINS, Dataset, Table
from harness.spec.names import normalise_name

# The usual names of each column, the most telling first.
USUAL_NAMES = {
    "path": (
        "path", "file_path", "image_path", "img_path", "file_name", "img_filename",
        "image_filename", "file", "image_name", "img_name", "image", "img", "image_id", "img_id",
        "id_code", "id", "name",
    ),
    "label": (
        "label", "class", "class_name", "category", "label_name", "choice", "species", "breed",
        "diagnosis", "dx", "tumor", "sirna_id", "target", "y", "labels", "class_id", "category_id",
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
WILDS_SPLITS = {"0": "train", "1": "validation", "2": "test"}
MAX_FOLDER_DOMAINS = 20  # more folders than this are not taken for domains


def open_unknown(source: Path, given: Mapping[str, str]) -> pd.DataFrame:
    names = set(map(normalise_name, (*USUAL_NAMES["path"], *USUAL_NAMES["label"], *given.values())))
    return read_sheet(
        source, lambda row: sum(map(bool, row)) > 1 and any(normalise_name(c) in names for c in row)
    )


def guess_table(
    source: Path, root: Path, target: str | None, given: Mapping[str, str], notes: list[str]
) -> Table:
    """Return the first reading of a table that names real files. `given` overrides the guesses."""
    sheet, failure = open_unknown(source, given), None
    for table in _readings(sheet, source, given):
        try:
            table = _with_domains(table, sheet, None if "domain" in given else target, notes)
            table = _with_splits(table, sheet, "split" in given, notes)
            spec = detect(Dataset(name="data", root=root, table=[table]))
            assert spec.table
            rows, locate = listed_in(table, spec, Remarks()), Locator(Folder(root), spec.table[0])
            if any(locate(row).is_file() for row in rows):
                return spec.table[0]
            raise InputError(
                f"{source}: none of its images is in {root}, such as {rows[0].path}. If the files' "
                "names differ, write the sweep file's dataset.table, whose `drop` removes a prefix"
            )
        except InputError as error:
            is_guess = table.path in WILDS_PATHS and "has no column" in str(error)
            failure = failure or (None if is_guess else error)
    raise failure or InputError(
        f"{source}: has no usual columns of paths and labels. Name them, as in --column path=NAME "
        f"--column label=NAME. Its columns are {abridge((c[:80] for c in sheet.columns if c), 30)}"
    )


def _readings(sheet: pd.DataFrame, source: Path, given: Mapping[str, str]) -> Iterator[Table]:
    present = {key: [given[key]] for key in given} | {
        key: [column for name in names if (column := find_column(sheet, name, source))]
        for key, names in USUAL_NAMES.items()
        if key not in given
    }
    keys: dict[str, Any] = {key: next(iter(present[key]), None) for key in ("domain", "split")}
    keys |= {"folder": given["folder"]} if "folder" in given else {}
    for path in [*present["path"], *(() if "path" in given else WILDS_PATHS)]:
        taken = ("", path, *PLACEHOLDER.findall(path), *keys.values())
        others = [column for column in sheet.columns if column not in taken]
        flags = [] if "label" in given else _class_columns(sheet[list(dict.fromkeys(others))])
        is_named = present["label"] and present["label"][0] not in flags
        # Captions and IDs, unlike classes, rarely repeat.
        lone = [c for c in others if len(others) == 1 and 2 * sheet[c].nunique() <= len(sheet)]
        labels = present["label"] if is_named else [flags] if flags else lone
        if labels:
            yield Table(source=source, path=path, label=labels[0], **keys)


def has_usual_labels(table: Table) -> bool:
    """Whether the column of labels was chosen for a better reason than that no other was left."""
    usual = map(normalise_name, USUAL_NAMES["label"])
    return not isinstance(table.label, str) or normalise_name(table.label) in usual


def _class_columns(sheet: pd.DataFrame) -> list[str]:
    """Return the columns of 0 and 1, if there are several, and most rows have a 1 in just one."""
    marks = {name: cells.map(cache(as_flag)) for name, cells in sheet.items() if cells.any()}
    flags = {str(name): own for name, own in marks.items() if own.notna().all()}
    counts = pd.DataFrame(flags, dtype=bool).sum(axis=1)
    classes = [name for name in flags if not says_unlabelled(name)]
    if {name for name in classes if flags[name].any()} <= set(USUAL_NAMES["label"]):
        return []  # It has labels of 0 and 1, beside some column that is always 0.
    return classes if len(classes) > 1 and 2 * (counts == 1).sum() > (counts > 0).sum() else []


def _with_domains(table: Table, sheet: pd.DataFrame, target: str | None, notes: list[str]) -> Table:
    """Take the domains from a column that names the target, unless one is named `domain`."""
    naming = columns_of_target(table, sheet, target)
    if naming and table.domain not in naming and normalise_name(table.domain or "") != "domain":
        split = None if table.split == naming[0] else table.split
        table = table.model_copy(update={"domain": naming[0], "split": split})
    if (count := len({value_key(row.domain) for row in read_rows(sheet, table)})) >= MAX_DOMAINS:
        notes.append(
            f"The column {table.domain} has {count:,} values, too many to use them all as domains. "
            f"To use some, give them prompts and write `domain: {table.domain}` under table."
        )
        return table.model_copy(update={"domain": None})
    return table


def columns_of_target(table: Table, sheet: pd.DataFrame, target: str | None) -> list[str]:
    """Return the columns in which the target's name may mark a row as one of the target."""
    # A column such as `subset` may have been taken for the split, although it has the domains.
    split = table.split if kind_of(target or "") else None
    bare = table.model_copy(update={"domain": None, "split": split})
    return list(columns_that_name(sheet, bare, {value_key(target)})) if target else []


def _with_splits(table: Table, sheet: pd.DataFrame, is_given: bool, notes: list[str]) -> Table:
    """Leave out the rows of unknown parts, or ignore a column that does not name its parts."""
    by_folder = table.model_copy(update={"split": FOLDER})
    parts = {kind_of(row.split) for row in read_rows(sheet, by_folder) if row.split != row.label}
    if not table.split and None not in parts and is_whole_split(parts):
        return by_folder
    values = {v for row in read_rows(sheet, table) if (v := row.split) and not may_be_missing(v)}
    kinds = {value: kind_of(value_key(value)) for value in sorted(values)}
    if not (unknown := [value for value, kind in kinds.items() if kind in (None, "full")]):
        return table
    if table.path in WILDS_PATHS and values <= WILDS_SPLITS.keys():
        return table.model_copy(update={"splits": {value: WILDS_SPLITS[value] for value in kinds}})
    advice = "give each value its part under dataset.table.splits"
    if {"train", "trainval"}.intersection(kinds.values()):
        notes.append(f"The rows with {abridge(unknown)} are left out. To use them, {advice}.")
        return table.model_copy(update={"splits": dict.fromkeys(unknown)})
    if is_given or normalise_name(str(table.split)) == "split":
        notes.append(
            f"The column {table.split} is ignored, because its values, {abridge(unknown)}, may be "
            f"parts or folds. To use it, write `split: {table.split}`, and {advice}."
        )
    return table.model_copy(update={"split": None})


def domains_in_paths(table: Table) -> list[str]:
    """Return the paths' first folders that differ, if they are few and each has several classes."""
    rows = listed_in(table, Dataset(name="data"), Remarks())
    folders = {row.path.rpartition("/")[0] for row in rows}
    steps = {f: [step for step in f.split("/") if step and not is_container(step)] for f in folders}
    shared = common_length(steps.values())
    if not all(own[shared:] for own in steps.values()):
        return []
    pairs = {(steps[row.path.rpartition("/")[0]][shared], row.label) for row in rows}
    classes = Counter(domain for domain, _ in pairs)
    is_likely = len(classes) <= MAX_FOLDER_DOMAINS and min(classes.values()) > 1
    return sorted(classes) * is_likely
