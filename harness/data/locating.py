"""Matching the paths that a list or a table gives to the files under the data set's root."""

import os
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from harness.data.discovery import is_image
from harness.data.folders import Folder
from harness.data.names import normalise_name
from harness.data.parts import Part, domain_and_kind, is_container, kind_of
from harness.errors import InputError, abridge


class Locator:
    """Finds listed files. Each folder is listed once, so the time is linear in the files."""

    def __init__(self, root: Folder, domains: Collection[str]) -> None:
        self.root = root
        self._domains = set(map(normalise_name, domains))
        self._contents: dict[Folder, _Contents] = {}
        self._bases: dict[str, list[Folder]] = {}

    def locate(self, written: Sequence[str], domain: str, part: Part | None) -> list[Path]:
        """Return the file for each of one domain's paths, which use `/`. It need not exist.

        `part` decides between split folders that hold files of the same names.
        """
        groups: dict[str, list[int]] = {}
        names = []
        for index, path in enumerate(written):
            # Names on disk are UTF-8, even if the locale makes Python decode them otherwise.
            folder, _, name = os.fsdecode(path.encode(errors="replace")).rpartition("/")
            groups.setdefault(folder, []).append(index)
            names.append(name)
        found = [self.root.path] * len(written)
        for folder, indices in groups.items():
            steps, own = PurePosixPath(folder).parts, [names[index] for index in indices]
            # With several folders, the last step may be the class, and so cannot be dropped.
            most = len(steps) - (len(groups) > 1 and bool(steps))
            contents = self._of(self._find_folder(steps, most, own, domain, part))
            for index, name in zip(indices, own, strict=True):
                found[index] = contents.take(name)
        return found

    @property
    def unlisted(self) -> int:
        """The number of images that are in a folder with located files but were not asked for."""
        return sum(contents.untaken for contents in self._contents.values())

    def _find_folder(
        self, steps: Sequence[str], most: int, names: Sequence[str], domain: str, part: Part | None
    ) -> Folder:
        """Return the folder that holds `names`, dropping up to `most` of its leading `steps`."""
        as_written = _follow(self.root, steps)
        if steps and self._of(as_written).has_images:
            return as_written
        for start in range(most + 1):
            if self._count(folder := _follow(self.root, steps[start:]), names):
                return folder
            # Files of another domain or split often have the same names as the ones meant.
            if start and self._names_other_images(steps[start - 1], domain):
                continue
            folders = dict.fromkeys(_follow(base, steps[start:]) for base in self._bases_of(domain))
            counts = {folder: self._count(folder, names) for folder in folders}
            if best := max(counts.values(), default=0):
                return self._choose([f for f in folders if counts[f] == best], names[0], part)
        return as_written

    def _names_other_images(self, step: str, domain: str) -> bool:
        name = normalise_name(step)
        return bool(kind_of(step)) or (name in self._domains and name != normalise_name(domain))

    def _choose(self, folders: list[Folder], name: str, part: Part | None) -> Folder:
        def is_of_part(folder: Folder) -> bool:
            steps = folder.path.parts[len(self.root.path.parts) :]
            divided = (pair[1] for pair in map(domain_and_kind, steps) if pair)
            return part in (*map(kind_of, steps), *divided)

        if len(folders) > 1 and part:
            folders = list(filter(is_of_part, folders)) or folders
        if len(folders) > 1:
            raise InputError(
                f"{name} is in each of {abridge(str(folder.path) for folder in folders)}; "
                "set dataset.root to the one that is meant, or put the folder in each path"
            )
        return folders[0]

    def _bases_of(self, domain: str) -> list[Folder]:
        """Return the folders, other than the root, from which a domain's paths may start."""
        if domain not in self._bases:
            tops = [self.root, *_containers(self.root)]
            own = [top / domain for top in tops if domain and top.has_subfolder(domain)]
            own += self.root.divided_domains.get(normalise_name(domain), {})
            self._bases[domain] = [*own, *(c for f in own for c in _containers(f)), *tops[1:]]
        return self._bases[domain]

    def _count(self, folder: Folder, names: Sequence[str]) -> int:
        return sum(bool(self._of(folder).matches(name)) for name in names) if folder.files else 0

    def _of(self, folder: Folder) -> "_Contents":
        if folder not in self._contents:
            self._contents[folder] = _Contents(folder)
        return self._contents[folder]


def _follow(folder: Folder, steps: Sequence[str]) -> Folder:
    for step in steps:
        # A listed path may omit a wrapper folder inside the domain's folder.
        is_direct = folder.has_subfolder(step) or step in ("/", "..")
        folder = (folder if is_direct else folder.unwrapped) / step
    return folder


def _containers(folder: Folder, depth: int = 2) -> Iterator[Folder]:
    """Yield subfolders such as `images/` and `train/train/`, which paths often leave out."""
    for name, child in folder.subfolders.items():
        if is_container(name):
            yield child
            yield from _containers(child, depth - 1) if depth > 1 else ()


class _Contents:
    """The files in one folder, matched ignoring case, Unicode form and a missing suffix."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._names, self._taken = folder, set(folder.files), set[str]()
        self.has_images = any(map(is_image, folder.files))

    def matches(self, name: str) -> list[str]:
        return [name] if name in self._names else self._loose.get(_fold(name), [])

    def take(self, name: str) -> Path:
        """Return the path of the file that `name` means, and note that it was asked for."""
        first, *more = self.matches(name) or [name]
        if more:
            raise InputError(
                f"{self._folder.path}: {first} and {more[0]} both match {name}; give the full name"
            )
        self._taken.add(first)
        return self._folder.path / first

    @property
    def untaken(self) -> int:
        return sum(map(is_image, self._names - self._taken)) if self._taken else 0

    @cached_property
    def _loose(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in filter(is_image, self._folder.files):
            for spelling in (name, name.rpartition(".")[0]):
                found.setdefault(_fold(spelling), []).append(name)
        return found


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
