"""Counting the files that lie among a data set's images, but are not used."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from harness.data.read.templates import relative
from harness.data.tree import Folder, count_files, is_hidden, is_image
from harness.spec.names import printable
from harness.store.outputs import RECORD

# Reasons for passing over a file. In a message, each follows a number of files.
HIDDEN = "hidden or of the operating system"
IGNORED = "that dataset.ignore leaves out"
UNLISTED = "beside the listed images but not listed"
EXCLUDED = "of classes that dataset.classes leaves out"
EXPECTED = {HIDDEN, IGNORED, UNLISTED, EXCLUDED}  # these need no warning


def surroundings(root: Folder, used: Collection[Path]) -> list[Folder]:
    """Return the folders in the root that hold used images, with all below them.

    The root may also hold other data sets, so its other folders are not entered.
    """
    tops: dict[Folder, None] = {}
    for parent in dict.fromkeys(path.parent for path in used):
        steps = parent.relative_to(root.path).parts if parent.is_relative_to(root.path) else ("..",)
        if steps:
            tops[Folder(parent) if steps[0] == ".." else root / steps[0]] = None
    below = {folder.path: folder for top in tops for folder in top.walk()}
    # The root of a single folder is often just the place where that folder happens to be.
    return [root] * (len(tops) != 1) + list(below.values())


def count_unused(
    root: Folder, used: Collection[Path], ignore: re.Pattern[str], is_listed: bool
) -> Counter[str]:
    """Count the unused files by reason. If images are listed, other kinds of file do not count."""
    names: dict[Path, set[str]] = {}
    for path in used:
        names.setdefault(path.parent, set()).add(path.name)
    counts, example = Counter[str](), ""
    for folder in surroundings(root, used):
        taken, (folders, files) = names.get(folder.path, ()), folder.entries
        only_images = is_listed or folder is root
        if not only_images:
            counts[HIDDEN] += sum(count_files(folder.path / n) for n in folders if is_hidden(n))
        for name in files:
            if name in taken or name == RECORD or (only_images and not is_image(name)):
                continue
            if is_hidden(name):
                counts[HIDDEN] += 1
            elif ignore.search(shown := relative(folder.path / name, root.path)):
                counts[IGNORED] += 1
            elif not is_image(name):
                suffix = printable(Path(name).suffix.lower())
                counts[f"with the suffix {suffix}" if suffix else "without a suffix"] += 1
            else:
                example = example or printable(shown)
                unmatched = f"that dataset.layout does not match, such as {example}"
                counts[UNLISTED if is_listed else unmatched] += 1
    return +counts
