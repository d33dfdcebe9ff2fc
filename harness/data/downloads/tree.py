"""Rows of images as `<domain>/<class>/<file>`, whatever the data calls them."""

import hashlib
import io
import itertools
from pathlib import Path, PurePosixPath

from PIL import Image

from harness.data.discovery import SUFFIXES
from harness.data.downloads.rows import Row
from harness.data.names import plain_name
from harness.errors import InputError


class Tree:
    """Names are compared without case, so that every file system gets the same tree."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: dict[tuple[Path, str], str] = {}
        self._files: set[tuple[Path, str]] = set()

    def add(self, row: Row, where: str) -> None:
        folder = self._folder(self._folder(self._root, row.domain, where), row.label, where)
        name = plain_name(PurePosixPath(row.name.replace("\\", "/")).name)
        if Path(name).suffix.lower() not in SUFFIXES or not self._claim(folder, name):
            # By content, not by row: names decide the split, which must outlast a reshuffle.
            stem, suffix = hashlib.sha256(row.content).hexdigest()[:16], _suffix(row.content)
            names = (f"{stem}{f'-{n}' if n else ''}{suffix}" for n in itertools.count())
            name = next(name for name in names if self._claim(folder, name))
        (folder / name).write_bytes(row.content)

    def _folder(self, parent: Path, name: str, where: str) -> Path:
        path = parent / plain_name(name)
        if (twin := self._folders.setdefault((parent, path.name.casefold()), name)) != name:
            raise InputError(
                f"{where}: {twin!r} and {name!r} would share the folder {path.name}; rename one"
            )
        path.mkdir(exist_ok=True)
        return path

    def _claim(self, folder: Path, name: str) -> bool:
        free = (folder, name.casefold()) not in self._files
        self._files.add((folder, name.casefold()))
        return free


def _suffix(content: bytes) -> str:
    try:
        with Image.open(io.BytesIO(content)) as image:
            suffix = f".{image.format}".lower()
    except Exception:  # Pillow raises all kinds
        suffix = ""
    # What is no image gets a suffix too, so that the sweep counts it among the unreadable.
    return suffix if suffix in SUFFIXES - {".jpeg"} else ".jpg"
