"""Writing Parquet rows to `<domain>/[<part>/]<class>/<file>`, with safe and unique names."""

import hashlib
import io
import itertools
from pathlib import Path, PurePosixPath

from PIL import Image

from harness.data.downloads.parquet import NO_DOMAIN
from harness.data.downloads.rows import Row
from harness.data.tree import SUFFIXES
from harness.errors import InputError
from harness.spec.names import safe_filename


class TreeWriter:
    """Writes images into domain and class folders.

    Names are compared ignoring case, so that the result is the same on every file system.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: dict[tuple[Path, str], str] = {}
        self._files: set[tuple[Path, str]] = set()

    def add(self, row: Row, where: str, part: str | None = None) -> None:
        folder = self._root
        for step in filter(None, (row.domain or NO_DOMAIN, part, row.label)):
            folder = self._folder(folder, step, where)
        name = safe_filename(PurePosixPath(row.name.replace("\\", "/")).name)
        if Path(name).suffix.lower() not in SUFFIXES or not self._reserve(folder, name):
            # Name the file by its content, not its row number: names determine the split, which
            # must not change if the rows are reordered.
            stem, suffix = hashlib.sha256(row.content).hexdigest()[:16], _suffix(row.content)
            names = (f"{stem}{f'-{n}' if n else ''}{suffix}" for n in itertools.count())
            name = next(name for name in names if self._reserve(folder, name))
        (folder / name).write_bytes(row.content)

    def _folder(self, parent: Path, name: str, where: str) -> Path:
        path = parent / safe_filename(name)
        if (earlier := self._folders.setdefault((parent, path.name.casefold()), name)) != name:
            raise InputError(
                f"{where}: {earlier!r} and {name!r} would share the folder {path.name}; rename one"
            )
        path.mkdir(exist_ok=True)
        return path

    def _reserve(self, folder: Path, name: str) -> bool:
        """Reserve a file name in `folder`, and return whether it was free."""
        free = (folder, name.casefold()) not in self._files
        self._files.add((folder, name.casefold()))
        return free


def _suffix(content: bytes) -> str:
    try:
        with Image.open(io.BytesIO(content)) as image:
            suffix = f".{image.format}".lower()
    except Exception:  # Pillow raises many exception types
        suffix = ""
    # Invalid images also get an image suffix, so that the sweep counts them as unreadable.
    return suffix if suffix in SUFFIXES - {".jpeg"} else ".jpg"
