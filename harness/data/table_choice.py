"""Choosing between a folder's class folders and a table of labels that was found in it."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from harness.data.cell_values import value_key
from harness.data.classes import is_portion
from harness.data.folders import Folder
from harness.data.guessed_prompts import known_prompt
from harness.data.locating import Locator
from harness.data.parts import is_placeholder
from harness.data.remarks import Remarks
from harness.data.survey import Layout
from harness.data.table import from_table, names_training_only
from harness.errors import InputError
from harness.spec.names import normalise_name, words_in

# Such as `patient_004` or `images_2`. Classes are also numbered, as in `class_1` and `n01443537`.
_NUMBERED_GROUP = re.compile(r"(?!class|label|categor|grade|level|type|digit)[^\W\d]{3,}-?\d.*")
_LABEL_WORDS = {"label", "labels", "annotations", "truth", "groundtruth"}


def is_table_better(offered: Layout, folders: Layout, target: str | None) -> bool:
    """Whether to read the table of `offered`, although class folders were found.

    Data sets hold all kinds of tables, so one that disagrees with the folders is read only if it is
    named like `labels.csv` or `train.csv`, or if the folders are not named like classes.
    """
    assert offered.table
    labels = _labels(offered)
    pairs = {(name, labels[path]) for path, name in folders.class_folders.items() if path in labels}
    names, classes = {name for name, _ in pairs}, set(folders.class_folders.values())
    if len(classes) < 2:
        return True
    if 1 < len(pairs) == len(names):
        # The labels agree with the folders, so the table can only add domains.
        has_domains = normalise_name(offered.table.domain or "") == "domain"
        has_target = value_key(target or "") in map(value_key, offered.domains)
        is_complete = 2 * len(labels) > len(folders.class_folders)
        is_finer = len(offered.domains) > len(folders.domains)
        return is_finer and (has_target or (has_domains and is_complete))
    if offered.table.domain and set(map(value_key, names or classes)) <= set(
        map(value_key, offered.domains)
    ):
        return True
    source = offered.table.source
    if names and (names_training_only(source) or _LABEL_WORDS.intersection(words_in(source.stem))):
        return True
    return _are_not_classes(names or classes)


def _labels(offered: Layout) -> dict[Path, str]:
    """Return the table's label for each image, or nothing if a sweep would refuse the table."""
    assert offered.table
    locator, domains = Locator(Folder(offered.root), offered.domains), offered.domains
    with suppress(InputError):
        found = from_table(locator, offered.table, domains, domains, Remarks())
        return {file.path: file.class_folder for files in found.values() for file in files}
    return {}


def _are_not_classes(names: Collection[str]) -> bool:
    """Whether folders are named like splits, shards, subjects or domains."""
    return all(
        is_placeholder(name)
        or is_portion(name)
        or _NUMBERED_GROUP.fullmatch(normalise_name(name))
        or known_prompt(name)
        for name in names
    )
