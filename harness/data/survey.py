"""Detecting the domains in a folder of images, without a sweep file."""

from dataclasses import dataclass
from pathlib import Path

from harness.data.discovery import AbsentError, from_folder
from harness.data.folders import MAX_WRAPPERS, Folder
from harness.errors import InputError


@dataclass(frozen=True)
class Layout:
    """A data set's root folder and its subfolders."""

    root: Path
    domains: list[str]  # the folders with labelled images
    others: list[str]  # the folders without labelled images


def find_layout(path: Path) -> Layout:
    """Find the root folder and the domains of the data set at `path`.

    `path` may contain the domains, be a few wrapper folders above them, or be the only domain.
    """
    if not path.is_dir():
        raise InputError(f"{path}: is not a folder")
    folder = Folder(path.resolve())
    for _ in range(MAX_WRAPPERS):
        if len(folder.subfolders) == 1:
            [folder] = folder.subfolders.values()
    counts = {name: _count(folder, name) for name in folder.subfolders}
    domains, parent = [n for n in counts if counts[n]], Folder(folder.path.parent)
    # If only one class has a subfolder, do not mistake the class folders for domains.
    if _count(parent, folder.path.name) > 2 * sum(counts.values()) and len(domains) < 2:
        return Layout(parent.path, [folder.path.name], [])
    if not domains:
        raise InputError(
            f"{path}: has no images in <domain>/<class>/ folders, nor in <class>/ folders"
        )
    return Layout(folder.path, domains, [name for name in counts if not counts[name]])


def _count(root: Folder, name: str) -> int:
    """Count the labelled images in the subfolder `name`, treating it as a domain."""
    try:
        return len(from_folder(root, name))
    except AbsentError:
        return 0
