"""What a folder of images holds, found without a sweep file to say so."""

from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError
from harness.images.discovery import AbsentError, from_folder
from harness.images.folders import MAX_WRAPPERS, Folder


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
    if domains := [name for name in folder.subfolders if _is_domain(folder, name)]:
        return Layout(folder.path, domains, [n for n in folder.subfolders if n not in domains])
    if _is_domain(Folder(folder.path.parent), folder.path.name):
        return Layout(folder.path.parent, [folder.path.name], [])
    raise InputError(f"{path}: has no images in <domain>/<class>/ folders, nor in <class>/ folders")


def _is_domain(root: Folder, name: str) -> bool:
    try:
        return bool(from_folder(root, name))
    except AbsentError:
        return False
