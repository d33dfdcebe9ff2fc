"""Finding the files that a list or a table names, by its `folder` and `drop`."""

import os
import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from harness.data.parts import Part
from harness.data.read.found import Found, Listed
from harness.data.read.templates import as_regex, matching_folders
from harness.data.tree import Folder
from harness.errors import InputError
from harness.spec.dataset import Listing

Names = dict[str, list[tuple[Folder, str]]]  # the images that each spelling of a name may mean


class Locator:
    """Finds listed files. A name may differ in case, be spelt as in a URL, or lack the suffix."""

    def __init__(self, root: Folder, listing: Listing) -> None:
        self._root, self._template = root, listing.folder or "."
        prefixes = sorted(listing.drop or (), key=len, reverse=True)
        self._prefix = re.compile("|".join(map(as_regex, prefixes)), re.IGNORECASE)
        self._starts, self._contents = cache(self._find_starts), cache(self._find_contents)

    def __call__(self, row: Listed) -> Path:
        """Return the file of a row. It need not exist."""
        dropped = self._prefix.match(row.path)
        # Names on disk are UTF-8, even if the locale makes Python decode them otherwise.
        path = os.fsdecode(row.path[dropped.end() if dropped else 0 :].encode(errors="replace"))
        folder, slash, name = path.rpartition("/")
        expected, names = self._contents(self._starts(row.domain, row.part), folder + slash)
        matches = names.get(fold(name)) or names.get(fold(unquote(name)), [])
        first, *more = [m for m in matches if m[1] == name] or matches or [(expected, name)]
        if more:
            raise InputError(
                f"{row.path} may be {first[0].path / first[1]} or {more[0][0].path / more[0][1]}; "
                "give the whole name, or say where the paths start with `folder`"
            )
        return first[0].path / first[1]

    def _find_starts(self, domain: str, part: Part | None) -> tuple[Folder, ...]:
        fields = {"domain": domain, "split": part or ""}
        return tuple(f for f, _ in matching_folders(self._root, self._template, (), fields))

    def _find_contents(self, starts: tuple[Folder, ...], written: str) -> tuple[Folder, Names]:
        folders = [self._root / "/"] if written.startswith("/") else [*starts]
        folders = folders or [self._root / self._template]
        for step in (step for step in written.split("/") if step not in ("", ".")):
            folders = [f / step for f in folders if f.has_subfolder(step)] or [folders[0] / step]
        names: Names = {}
        for folder in folders:
            for image in folder.images:
                for spelling in (image, image.rpartition(".")[0]):
                    names.setdefault(fold(spelling), []).append((folder, image))
        return folders[0], names


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def located(rows: Iterable[Listed], locate: Locator, source: Path) -> list[Found]:
    """Return each row's image, once. Rows of `source` that disagree about a file are refused."""
    seen: dict[Path, tuple[int, Found]] = {}
    for row in rows:
        image = Found(locate(row), row.label, row.domain, row.part)
        number, earlier = seen.setdefault(image.path, (row.number, image))
        if earlier != image:
            raise InputError(
                f"{source}: rows {number} and {row.number} give {row.path} different labels, "
                "domains or splits; keep one"
            )
    return [image for _, image in seen.values()]
