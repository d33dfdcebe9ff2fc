"""Extracting a zip archive of `<domain>/<class>/<image>` into class folders."""

import shutil
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from harness.data.downloads import Update
from harness.data.downloads.staging import DamagedError, require_space
from harness.data.tree import SUFFIXES
from harness.errors import InputError
from harness.spec.names import normalise_name, safe_filename

# zipfile raises RuntimeError if a corrupt header indicates encryption or unknown compression.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError)


def unzip(
    archive: Path, domain: str, classes: Collection[str] | None, folder: Path, update: Update
) -> None:
    """Extract the images of `classes`, or all if it is None. zipfile verifies each one's CRC."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = _members(zipped, domain, classes)
            needed = sum(member.file_size for member in members.values())
            require_space(folder, needed, f"unpacking {domain}")
            for done, (name, member) in enumerate(members.items(), start=1):
                (folder / name).parent.mkdir(exist_ok=True)
                with zipped.open(member) as packed, (folder / name).open("wb") as file:
                    shutil.copyfileobj(packed, file)
                update(done, len(members))
    except ZIP_ERRORS as error:
        raise DamagedError(f"is damaged ({error})") from None


def _members(
    zipped: zipfile.ZipFile, domain: str, classes: Collection[str] | None
) -> dict[Path, zipfile.ZipInfo]:
    images: dict[Path, zipfile.ZipInfo] = {}
    for member in zipped.infolist():
        path = PurePosixPath(member.filename.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts:
            raise DamagedError(f"has a member with an unsafe path ({member.filename!r})")
        if (
            len(path.parts) == 3
            and normalise_name(path.parts[0]) == domain
            and path.suffix.lower() in SUFFIXES
            and not any(step.startswith(".") for step in path.parts)
            and not member.is_dir()
        ):
            images[Path(*map(safe_filename, path.parts[1:]))] = member
    if not images:
        raise DamagedError(f"has no images in {domain}/<class>/")
    keep = set(map(normalise_name, classes or (name.parts[0] for name in images)))
    if chosen := {path: m for path, m in images.items() if normalise_name(path.parts[0]) in keep}:
        return chosen
    raise InputError(f"{domain}: has none of the classes asked for; check their names")
