"""Finding a folder however a copy spells it, and whatever an archive has wrapped around it."""

import os
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from harness.data.names import fold
from harness.errors import InputError, abridge

MAX_WRAPPERS = 3  # folders between the root that a user names and the domains


class Folder:
    """A folder whose children are found however their case and word breaks are spelt."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def children(self) -> dict[str, "Folder"]:
        names = sorted(os.listdir(self.path)) if self.path.is_dir() else []  # noqa: PTH208
        return {name: Folder(self.path / name) for name in names if not is_stray(name)}

    @cached_property
    def subfolders(self) -> dict[str, "Folder"]:
        return {name: child for name, child in self.children.items() if child.path.is_dir()}

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.children:
            spellings.setdefault(fold(name), []).append(name)
        return spellings

    def holds(self, name: str) -> bool:
        return fold(name) in self._spellings

    def __truediv__(self, name: str) -> "Folder":
        """The child of that name, which need not exist."""
        matches = [name] if name in self.children else self._spellings.get(fold(name), [])
        if len(matches) > 1:
            raise InputError(f"{self.path}: {' and '.join(matches)} both match {name}; keep one")
        return self.children[matches[0]] if matches else Folder(self.path / name)

    @cached_property
    def unwrapped(self) -> "Folder":
        """A domain's classes: unzipping makes `clipart/clipart/`, and some sets have `images/`."""
        if len(self.subfolders) == 1:
            [(name, inner)] = self.subfolders.items()
            if fold(name) in (fold(self.path.name), "images") and inner.subfolders:
                return inner.unwrapped
        return self


def find_root(path: Path, domains: Collection[str]) -> Folder:
    """`path`, or the one folder below it that holds the most domains."""
    if not path.is_dir():
        raise InputError(f"dataset.root: there is no folder {path}")
    wanted, root = set(map(fold, domains)), Folder(path)

    def held(folder: Folder) -> int:
        return len(wanted & set(map(fold, folder.subfolders)))

    best, level = [root], [root]
    for _ in range(MAX_WRAPPERS):
        if held(best[0]) == len(wanted):
            break
        # A folder that holds a domain is some data set's own, and not a wrapper.
        below = (child for f in level if not held(f) for child in f.subfolders.values())
        level = [folder for folder in below if os.access(folder.path, os.R_OK | os.X_OK)]
        if (most := max(map(held, level), default=0)) > held(best[0]):
            best = [folder for folder in level if held(folder) == most]
    if len(best) > 1:
        copies = abridge(str(folder.path) for folder in best)
        raise InputError(f"dataset.root: the domains are in each of {copies}; name one")
    return best[0]


def is_stray(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name.lower() in ("__macosx", "thumbs.db")
