"""What a folder of images holds, found without a sweep file to say so."""

from dataclasses import dataclass
from pathlib import Path

from harness.data.discovery import AbsentError, from_folder
from harness.data.folders import MAX_WRAPPERS, Folder
from harness.errors import InputError


@dataclass(frozen=True)
class Layout:
    root: Path
    domains: list[str]  # the folders with labelled images
    others: list[str]  # those without


def find_layout(path: Path) -> Layout:
    """`path` holds the domains, lies a few wrappers above them, or is itself the only domain."""
    if not path.is_dir():
        raise InputError(f"{path}: is not a folder")
    folder = Folder(path.resolve())
    for _ in range(MAX_WRAPPERS):
        if len(folder.subfolders) == 1:
            [folder] = folder.subfolders.values()
    counts = {name: _count(folder, name) for name in folder.subfolders}
    domains, alone = [n for n in counts if counts[n]], Folder(folder.path.parent)
    # One class with a subfolder does not make the classes domains.
    if _count(alone, folder.path.name) > 2 * sum(counts.values()) and len(domains) < 2:
        return Layout(alone.path, [folder.path.name], [])
    if not domains:
        raise InputError(
            f"{path}: has no images in <domain>/<class>/ folders, nor in <class>/ folders"
        )
    return Layout(folder.path, domains, [name for name in counts if not counts[name]])


def _count(root: Folder, name: str) -> int:
    """The labelled images that the folder has, taken as a domain."""
    try:
        return len(from_folder(root, name))
    except AbsentError:
        return 0
