"""Finding folders despite differences in spelling and extra levels added by archives."""

import os
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from harness.data.parts import Kind, domain_and_kind, splits_among
from harness.errors import InputError, abridge
from harness.spec.names import normalise_name

MAX_WRAPPERS = 3  # the most folder levels allowed between the user's root and the domains


class Folder:
    """A folder whose children are looked up ignoring case and word separators.

    It is listed at most once. A folder that is missing or unreadable has no children.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._unlisted: dict[str, Folder] = {}

    @cached_property
    def entries(self) -> tuple[list[str], list[str]]:
        """The sorted names of all folders, and of all files, hidden ones included."""
        for _, folders, files in os.walk(self.path):
            return sorted(folders), sorted(files)
        return [], []

    @cached_property
    def subfolders(self) -> dict[str, "Folder"]:
        return {name: Folder(self.path / name) for name in self.entries[0] if not is_ignored(name)}

    @cached_property
    def files(self) -> list[str]:
        return [name for name in self.entries[1] if not is_ignored(name)]

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        return _by_spelling(self.subfolders)

    def has_subfolder(self, name: str) -> bool:
        return name in self.subfolders or normalise_name(name) in self._spellings

    def __truediv__(self, name: str) -> "Folder":
        """Return the subfolder that matches `name`. It need not exist."""
        if name in self.subfolders:
            return self.subfolders[name]
        if match := self._match(name, self._spellings):
            return self.subfolders[match]
        return self._unlisted.setdefault(name, Folder(self.path / name))

    def file(self, name: str) -> Path:
        """Return the path of the file that matches `name`. It need not exist."""
        match = None if name in self.files else self._match(name, _by_spelling(self.files))
        return self.path / (match or name)

    def _match(self, name: str, spellings: dict[str, list[str]]) -> str | None:
        matches = spellings.get(normalise_name(name), [])
        if len(matches) > 1:
            raise InputError(f"{self.path}: {' and '.join(matches)} both match {name}; keep one")
        return matches[0] if matches else None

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

    @cached_property
    def named_splits(self) -> dict["Folder", Kind]:
        """The subfolders that are named like a split, with the split of each."""
        return {self.subfolders[name]: kind for name, kind in splits_among(self.subfolders).items()}

    @cached_property
    def divided_domains(self) -> dict[str, dict["Folder", Kind]]:
        """The domains that are divided among folders like `train/sketch/` or `sketch_train/`.

        This maps a domain's normalised name to its folders, with the split of each.
        """
        found: dict[str, dict[Folder, Kind]] = {}
        for name, child in self.subfolders.items():
            if pair := domain_and_kind(name):
                found.setdefault(normalise_name(pair[0]), {})[child] = pair[1]
        # A single split folder is only a wrapper.
        for split, kind in self.named_splits.items() if len(self.named_splits) > 1 else ():
            for name, child in split.unwrapped.subfolders.items():
                found.setdefault(normalise_name(name), {})[child] = kind
        return found

    def has_domain(self, name: str) -> bool:
        return self.has_subfolder(name) or normalise_name(name) in self.divided_domains


def _by_spelling(names: Iterable[str]) -> dict[str, list[str]]:
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(normalise_name(name), []).append(name)
    return spellings


def open_root(path: Path) -> Folder:
    if not path.is_dir():
        raise InputError(f"dataset.root: there is no folder {path}")
    require_readable(path)
    return Folder(path)


def require_readable(path: Path) -> None:
    if not os.access(path, os.R_OK | os.X_OK):
        raise InputError(f"{path}: Permission denied, so its images cannot be counted")


def find_root(path: Path, domains: Collection[str]) -> Folder:
    """Return `path`, or the single folder below it that contains the most domains."""
    root = open_root(path)

    def domain_count(folder: Folder) -> int:
        return sum(map(folder.has_domain, domains))

    best, level = [root], [root]
    for _ in range(MAX_WRAPPERS):
        if domain_count(best[0]) == len(domains):
            break
        # A folder that contains a domain is a data set's root, so do not search below it.
        level = [child for f in level if not domain_count(f) for child in f.subfolders.values()]
        if (most := max(map(domain_count, level), default=0)) > domain_count(best[0]):
            best = [folder for folder in level if domain_count(folder) == most]
    if len(best) > 1:
        copies = abridge(str(folder.path) for folder in best)
        raise InputError(f"dataset.root: the domains are in each of {copies}; choose one")
    return best[0]


def is_ignored(name: str) -> bool:
    """Whether a file or folder is hidden, or is operating system metadata."""
    system = ("__macosx", "thumbs.db", "desktop.ini")
    return (name.startswith(".") and name != "..") or name.lower() in system
