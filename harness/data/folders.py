"""Finding folders despite differences in spelling and extra levels added by archives."""

import os
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from harness.data.names import normalise_name
from harness.errors import InputError, abridge

MAX_WRAPPERS = 3  # the most folder levels allowed between the user's root and the domains


class Folder:
    """A folder whose children are looked up ignoring case and word separators."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def children(self) -> dict[str, "Folder"]:
        names = sorted(os.listdir(self.path)) if self.path.is_dir() else []  # noqa: PTH208
        return {name: Folder(self.path / name) for name in names if not is_ignored(name)}

    @cached_property
    def subfolders(self) -> dict[str, "Folder"]:
        return {name: child for name, child in self.children.items() if child.path.is_dir()}

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.children:
            spellings.setdefault(normalise_name(name), []).append(name)
        return spellings

    def has_child(self, name: str) -> bool:
        return normalise_name(name) in self._spellings

    def __truediv__(self, name: str) -> "Folder":
        """Return the child that matches `name`. It need not exist."""
        matches = [name] if name in self.children else self._spellings.get(normalise_name(name), [])
        if len(matches) > 1:
            raise InputError(f"{self.path}: {' and '.join(matches)} both match {name}; keep one")
        return self.children[matches[0]] if matches else Folder(self.path / name)

    @cached_property
    def unwrapped(self) -> "Folder":
        """The folder that contains a domain's class folders, below any wrapper folders.

        Unzipping often creates `clipart/clipart/`, and some data sets have `clipart/images/`.
        """
        if len(self.subfolders) == 1:
            [(name, inner)] = self.subfolders.items()
            if (
                normalise_name(name) in (normalise_name(self.path.name), "images")
                and inner.subfolders
            ):
                return inner.unwrapped
        return self


def find_root(path: Path, domains: Collection[str]) -> Folder:
    """Return `path`, or the single folder below it that contains the most domains."""
    if not path.is_dir():
        raise InputError(f"dataset.root: there is no folder {path}")
    wanted, root = set(map(normalise_name, domains)), Folder(path)

    def domain_count(folder: Folder) -> int:
        return len(wanted & set(map(normalise_name, folder.subfolders)))

    best, level = [root], [root]
    for _ in range(MAX_WRAPPERS):
        if domain_count(best[0]) == len(wanted):
            break
        # A folder that contains a domain is a data set's root, so do not search below it.
        below = (child for f in level if not domain_count(f) for child in f.subfolders.values())
        level = [folder for folder in below if os.access(folder.path, os.R_OK | os.X_OK)]
        if (most := max(map(domain_count, level), default=0)) > domain_count(best[0]):
            best = [folder for folder in level if domain_count(folder) == most]
    if len(best) > 1:
        copies = abridge(str(folder.path) for folder in best)
        raise InputError(f"dataset.root: the domains are in each of {copies}; choose one")
    return best[0]


def is_ignored(name: str) -> bool:
    """Whether a file or folder is hidden, or is operating system metadata."""
    return (name.startswith(".") and name != "..") or name.lower() in ("__macosx", "thumbs.db")
