"""Folders of images, whose names are looked up ignoring case and word separators."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from harness.errors import InputError
from harness.spec.names import normalise_name

SUFFIXES = {
    ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".avif",
    ".heic", ".heif", ".hif",
}  # fmt: skip
# What operating systems and storage appliances add. Their thumbnails and bins hold images.
_SYSTEM = {
    "__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "system volume information",
    "lost+found", "@eadir", "#recycle", "#snapshot", "@__thumb", "@recycle", "@recently-snapshot",
    "@transcode",
}  # fmt: skip


class Folder:
    """A folder, which is listed at most once. One that is missing or unreadable has no children."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name
        self._unlisted: dict[str, Folder] = {}

    @cached_property
    def entries(self) -> tuple[list[str], list[str]]:
        """The sorted names of all folders, and of all files, hidden ones included."""
        for _, folders, files in os.walk(self.path):
            return sorted(folders), sorted(files)
        return [], []

    @cached_property
    def subfolders(self) -> dict[str, "Folder"]:
        """The visible subfolders. Symbolic links are followed, unless they form a cycle."""
        paths = (self.path / name for name in self.entries[0] if not is_hidden(name))
        return {path.name: Folder(path) for path in paths if not _is_cycle(path)}

    @cached_property
    def files(self) -> list[str]:
        return [name for name in self.entries[1] if not is_hidden(name)]

    @cached_property
    def images(self) -> list[str]:
        return list(filter(is_image, self.files))

    def walk(self) -> Iterator["Folder"]:
        """Yield this folder and those below it, the nearest first."""
        level = [self]
        while level:
            yield from level
            level = [child for folder in level for child in folder.subfolders.values()]

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        return _by_spelling(self.subfolders)

    def has_subfolder(self, name: str) -> bool:
        return name in self.subfolders or normalise_name(name) in self._spellings

    def __truediv__(self, name: str) -> "Folder":
        """Return the subfolder that matches `name`. It need not exist."""
        match = name if name in self.subfolders else self._match(name, self._spellings)
        unlisted = self._unlisted.setdefault
        return self.subfolders.get(match) or unlisted(name, Folder(self.path / name))

    def file(self, name: str) -> Path:
        """Return the path of the file that matches `name`. It need not exist."""
        match = name if name in self.files else self._match(name, _by_spelling(self.files))
        return self.path / match

    def _match(self, name: str, spellings: dict[str, list[str]]) -> str:
        first, *more = spellings.get(normalise_name(name), [name])
        if more:
            raise InputError(f"{self.path}: {first} and {more[0]} both match {name}; keep one")
        return first

    def require_readable(self) -> None:
        is_empty = not any(self.entries) and self.path.is_dir()
        if is_empty and not os.access(self.path, os.R_OK | os.X_OK):
            raise InputError(f"{self.path}: Permission denied, so its images cannot be counted")


def _by_spelling(names: Iterable[str]) -> dict[str, list[str]]:
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(normalise_name(name), []).append(name)
    return spellings


def _is_cycle(path: Path) -> bool:
    return path.is_symlink() and any(
        above.resolve().is_relative_to(path.resolve()) for above in path.parents
    )


def open_root(path: Path) -> Folder:
    if not path.is_dir():
        raise InputError(f"dataset.root: there is no folder {path}")
    (root := Folder(path)).require_readable()
    return root


def is_hidden(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name.lower() in _SYSTEM


def is_image(name: str) -> bool:
    """Whether a file's name has the suffix of an image format."""
    return name[name.rfind(".") :].lower() in SUFFIXES


def count_files(folder: Path) -> int:
    return sum(len(files) for _, _, files in os.walk(folder))
