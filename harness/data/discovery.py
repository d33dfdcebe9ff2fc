"""Finding a domain's image files, from its folder or from its list files."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from harness.data.folders import Folder, is_ignored
from harness.errors import InputError, abridge
from harness.schema.sweep_file import Lists

SUFFIXES = {
    ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".avif",
    ".heic", ".heif", ".hif",
}  # fmt: skip
MAX_LIST_BYTES = 200_000_000
Part = Literal["train", "validation", "test"]


class AbsentError(InputError):
    """Raised when a domain has no labelled images."""


@dataclass(frozen=True)
class Found:
    """An image file and the name of its class folder."""

    path: Path
    class_folder: str
    part: Part | None = None  # set if an official split assigns it


def from_folder(root: Folder, domain: str) -> list[Found]:
    """Return the images in `<root>/<domain>/<class>/`, at any depth."""
    folder = (root / domain).unwrapped
    if not folder.path.is_dir():
        present = abridge(root.subfolders, 10)
        raise AbsentError(
            f"{root.path}: has no folder for the domain {domain} (its folders: {present or 'none'})"
        )
    found = [
        Found(path, name)
        for name, child in folder.children.items()
        for path in images_in(child.path)
    ]
    if not found:
        raise AbsentError(f"{folder.path}: has no images; they belong in <domain>/<class>/<image>")
    return found


def from_lists(root: Folder, domain: str, lists: Lists) -> list[Found]:
    """Return the images in a domain's list files.

    An image's class is the name of its folder. The numeric label in the list is ignored.
    """
    found: dict[Path, Found] = {}
    templates: dict[Part | None, Path | None] = {
        "train": lists.train,
        "test": lists.test,
        None: lists.all,
    }
    filled = {p: Path(str(t).replace("{domain}", domain)) for p, t in templates.items() if t}
    paths = {part: (Folder(path.parent) / path.name).path for part, path in filled.items()}
    if not any(path.exists() for path in paths.values()):
        raise AbsentError(f"{next(iter(paths.values()))}: No such file or directory")
    for part, list_path in paths.items():
        for number, entry in parse_list(list_path):
            folder = root
            for step in entry.parent.parts:
                # A listed path may include or omit a wrapper folder inside the domain's folder.
                folder = (folder if folder.has_child(step) else folder.unwrapped) / step
            image = Found(folder.path / entry.name, folder.path.name, part)
            if found.setdefault(image.path, image).part != part:
                raise InputError(f"{list_path}: line {number}: {entry} is in the train list too")
    return list(found.values())


def parse_list(path: Path) -> list[tuple[int, PurePosixPath]]:
    """Parse a file of `relative/path label` lines into (line number, path) pairs."""
    try:
        if path.stat().st_size > MAX_LIST_BYTES:
            raise InputError(f"{path}: is over {MAX_LIST_BYTES:,} bytes, the limit for a list")
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    entries, wrong = [], []
    for number, line in enumerate(map(str.strip, lines), start=1):
        if not line or line.startswith("#"):
            continue
        # Paths can contain spaces, so the last word is a label only if it is a number.
        *head, label = line.rsplit(maxsplit=1)
        name = head[0] if head and re.fullmatch(r"-?\d+", label) else line
        entry = PurePosixPath(name.strip('"').replace("\\", "/"))
        if any(map(is_ignored, entry.parts[-2:])):
            continue
        if len(entry.parts) < 2 or entry.suffix.lower() not in SUFFIXES or "\0" in name:
            wrong.append(
                f"line {number}: expected `domain/class/image.jpg label`, not {line[:80]!r}"
            )
        entries.append((number, entry))
    if wrong:
        raise InputError(f"{path}: {abridge(wrong)}")
    if not entries:
        raise InputError(f"{path}: names no images")
    return entries


def images_in(folder: Path) -> Iterator[Path]:
    return (path for path in files_in(folder) if path.suffix.lower() in SUFFIXES)


def files_in(folder: Path) -> Iterator[Path]:
    """Yield the files at any depth in `folder`. Symlinks are followed unless they form a cycle."""

    def on_error(error: OSError) -> None:
        # Other errors, such as a file among the class folders, are harmless.
        if isinstance(error, PermissionError):
            raise InputError(f"{error.filename}: {error.strerror}, so its images cannot be counted")

    def is_cycle(path: Path) -> bool:
        return path.is_symlink() and any(
            above.resolve().is_relative_to(path.resolve()) for above in path.parents
        )

    for parent, folders, files in os.walk(folder, onerror=on_error, followlinks=True):
        folders[:] = [n for n in folders if not is_ignored(n) and not is_cycle(Path(parent, n))]
        yield from (Path(parent, name) for name in files if not is_ignored(name))
