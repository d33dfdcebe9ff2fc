"""The only code that guesses how a data set is laid out. It writes its guess as a description.

`detect` completes a sweep file's `dataset`. For `landa init`, `proposal.propose` first looks for
the tables and the domains.
"""

from collections.abc import Collection
from typing import Any

from harness.data.detect.companions import companions
from harness.data.detect.folders import Survey, find_root
from harness.data.detect.listings import list_labels, locate_paths
from harness.data.read import read
from harness.data.read.found import Remarks
from harness.data.read.lists import is_json, list_files
from harness.data.read.locating import Locator
from harness.data.read.tables import listed_in
from harness.data.read.templates import matcher
from harness.data.read.unused import surroundings
from harness.data.tree import Folder, open_root
from harness.errors import InputError, abridge
from harness.spec.dataset import Dataset, Lists, Table
from harness.spec.names import normalise_name


def detect(spec: Dataset, used: Collection[str] = ()) -> Dataset:
    """Fill in what the description of a data set with a root leaves out. The rest stays as it is.

    Raise if the files have several readings, unless those are of a domain that is not `used`.
    """
    assert spec.root
    root, keys = open_root(spec.root), dict[str, Any]()
    survey = Survey(root, root.path, spec.classes or (), [*(spec.ignore or ())], spec.ignore != [])
    if not (spec.layout or spec.table or (spec.lists and spec.lists.folder)):
        survey.root = root = find_root(survey, spec.prompts)
        keys["root"] = root.path
    if spec.table:
        keys["table"] = [_with_folder(table, spec, root) for table in spec.table]
    elif spec.lists:
        keys["lists"] = _completed_lists(spec.lists, spec, root, used)
    elif not spec.layout:
        tops = survey.tops(root)
        present = {d: tops[key] for d in spec.prompts if (key := normalise_name(d)) in tops}
        if not present:
            raise InputError(
                f"{root.path}: has no folder for the domains {abridge(spec.prompts, 10)} (its "
                f"folders: {abridge(root.subfolders, 10) or 'none'}). Correct dataset.root, or "
                "say where the images are with dataset.layout"
            )
        keys |= {"layout": survey.layout(present, used), "table": survey.tables or None}
        keys["ignore"] = survey.ignore
    elif spec.ignore is None:
        paths = [image.path for image in read(spec, root, used, Remarks())]
        kept = [*spec.prompts, *(spec.classes or ())]
        found = companions(surroundings(root, paths), root.path, kept)
        # A template may well ask for the masks.
        asked = [p for p in found if any(matcher([p]).search(files.path) for files in spec.layout)]
        keys["ignore"] = [pattern for pattern in found if pattern not in asked] or None
    return spec.model_copy(update=keys)


def _with_folder(table: Table, spec: Dataset, root: Folder) -> Table:
    if table.folder:
        return table
    if table.drop:
        return table.model_copy(update={"folder": "."})
    rows = listed_in(table, spec, Remarks())
    listing = locate_paths(root, rows, spec.prompts or {row.domain for row in rows}, table.source)
    return table.model_copy(update=listing.model_dump(exclude_unset=True))


def _completed_lists(lists: Lists, spec: Dataset, root: Folder, used: Collection[str]) -> Lists:
    if lists.folder and (lists.labels or is_json(lists)):
        return lists
    parsed = list_files(lists, used, used)
    if not (lists.folder or lists.drop) and parsed:
        rows = [row for own in parsed.values() for row in own]
        listing = locate_paths(root, rows, spec.prompts, next(iter(parsed)).parent)
        lists = lists.model_copy(update=listing.model_dump(exclude_unset=True))
    if lists.labels or is_json(lists):
        return lists
    return lists.model_copy(update={"labels": list_labels(parsed, Locator(root, lists), root)})
