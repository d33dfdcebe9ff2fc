"""Matching the paths that a list or a table gives to the files under the data set's root."""

import os
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from harness.data.discovery import is_image
from harness.data.folders import Folder
from harness.data.parts import Kind, Part, domain_and_kind, is_container, kind_of, variant_kind
from harness.errors import InputError, abridge
from harness.spec.names import normalise_name

SEARCH_DEPTH = 3  # the most levels below the root at which bare file names are looked for
NEARLY_ALL = 0.9  # a split's own folder is used if it has this share of the best folder's matches


class Locator:
    """Finds listed files. Each folder is listed once, so the time is linear in the files."""

    def __init__(self, root: Folder, domains: Collection[str]) -> None:
        self.root = root
        self._domains = set(map(normalise_name, domains))
        self._contents: dict[Folder, _Contents] = {}
        self._bases: dict[str, list[Folder]] = {}

    def locate(
        self, written: Sequence[str], domain: str, part: Part | None, search: bool = False
    ) -> list[Path]:
        """Return the file for each of one domain's paths, which use `/`. It need not exist.

        `part` decides between split folders that hold files of the same names. With `search`, bare
        file names that are in none of the usual folders are looked for in all the others.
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
            homes = self._find_folders(steps, most, own, domain, part)
            if not homes and search and not steps:
                homes = self._choose(self._search(own, domain), own, part)
            homes = homes or [_follow(self.root, steps)] * len(own)
            for index, name, home in zip(indices, own, homes, strict=True):
                found[index] = self._of(home).take(name)
        return found

    @property
    def unlisted(self) -> int:
        """The number of images that are in a folder with located files but were not asked for."""
        return sum(contents.untaken for contents in self._contents.values())

    def _find_folders(
        self, steps: Sequence[str], most: int, names: Sequence[str], domain: str, part: Part | None
    ) -> list[Folder]:
        """Return each name's folder, dropping up to `most` leading `steps`, or else nothing."""
        as_written = _follow(self.root, steps)
        if steps and self._of(as_written).has_images:
            return [as_written] * len(names)
        for start in range(most + 1):
            if self._held(folder := _follow(self.root, steps[start:]), names):
                return [folder] * len(names)
            # Files of another domain or split often have the same names as the ones meant.
            if start and self._names_other_images(steps[start - 1], domain):
                continue
            folders = dict.fromkeys(_follow(base, steps[start:]) for base in self._bases_of(domain))
            held = {folder: own for folder in folders if (own := self._held(folder, names))}
            if held:
                return self._choose(held, names, part)
        return []

    def _names_other_images(self, step: str, domain: str) -> bool:
        return bool(kind_of(step)) or self._is_other_domain(step, domain)

    def _is_other_domain(self, step: str, domain: str) -> bool:
        name = normalise_name(step)
        return name in self._domains and name != normalise_name(domain)

    def _choose(
        self, held: Mapping[Folder, set[str]], names: Sequence[str], part: Part | None
    ) -> list[Folder]:
        """Return the folder of each name, given the names that each folder holds."""
        if not held:
            return []
        homes = {name: folder for folder, own in held.items() for name in own}
        best = max(map(len, held.values()))
        folders = [folder for folder, own in held.items() if len(own) == best]
        if len(homes) == sum(map(len, held.values())):  # no name is in two folders
            return [homes.get(name, folders[0]) for name in names]
        # Folders that share names number their files separately, so only one of them is meant.
        if part:
            close = [folder for folder, own in held.items() if len(own) >= NEARLY_ALL * best]
            folders = [folder for folder in close if part in self._kinds(folder)] or folders
            best = max(len(held[folder]) for folder in folders)
            folders = [folder for folder in folders if len(held[folder]) == best]
        counts = Counter(name for own in held.values() for name in own)
        name = next(name for name in names if counts[name] > 1)
        is_spread = len(homes) - best > (1 - NEARLY_ALL) * len(homes)
        if len(folders) > 1 or is_spread:
            places = abridge(str(folder.path) for folder, own in held.items() if name in own)
            raise InputError(
                f"{name} is in each of {places}; "
                "set dataset.root to the one that is meant, or put the folder in each path"
            )
        return folders * len(names)

    def _steps(self, folder: Folder) -> Sequence[str]:
        return folder.path.parts[len(self.root.path.parts) :]

    def _kinds(self, folder: Folder) -> set[Kind | None]:
        steps = self._steps(folder)
        return {*map(variant_kind, steps), *(p[1] for p in map(domain_and_kind, steps) if p)}

    def _search(self, names: Sequence[str], domain: str) -> dict[Folder, set[str]]:
        """Return the names that each folder holds, except in the folders of other domains."""
        held: dict[Folder, set[str]] = {}
        for name in dict.fromkeys(names):
            for folder in self._folders_by_name.get(_fold(name), ()):
                held.setdefault(folder, set()).add(name)
        return {
            folder: own
            for folder, own in held.items()
            if not any(
                self._is_other_domain((domain_and_kind(step) or (step,))[0], domain)
                for step in self._steps(folder)
            )
        }

    @cached_property
    def _folders_by_name(self) -> dict[str, list[Folder]]:
        found: dict[str, list[Folder]] = {}
        level = [self.root]
        for _ in range(SEARCH_DEPTH):
            level = [child for folder in level for child in folder.subfolders.values()]
            for folder in level:
                for spelling in self._of(folder).by_spelling:
                    found.setdefault(spelling, []).append(folder)
        return found

    def _bases_of(self, domain: str) -> list[Folder]:
        """Return the folders, other than the root, from which a domain's paths may start."""
        if domain not in self._bases:
            tops = [self.root, *_containers(self.root)]
            own = [top / domain for top in tops if domain and top.has_subfolder(domain)]
            own += self.root.divided_domains.get(normalise_name(domain), {})
            self._bases[domain] = [*own, *(c for f in own for c in _containers(f)), *tops[1:]]
        return self._bases[domain]

    def _held(self, folder: Folder, names: Sequence[str]) -> set[str]:
        return set(filter(self._of(folder).matches, names)) if folder.files else set()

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
        if is_container(name) or child in folder.named_splits:
            yield child
            yield from _containers(child, depth - 1) if depth > 1 else ()


class _Contents:
    """The files in one folder, matched ignoring case, Unicode form and a missing suffix."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._names, self._taken = folder, set(folder.files), set[str]()
        self.has_images = any(map(is_image, folder.files))

    def matches(self, name: str) -> list[str]:
        return [name] if name in self._names else self.by_spelling.get(_fold(name), [])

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
    def by_spelling(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in filter(is_image, self._folder.files):
            for spelling in (name, name.rpartition(".")[0]):
                found.setdefault(_fold(spelling), []).append(name)
        return found


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
