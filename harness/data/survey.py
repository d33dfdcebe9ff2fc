"""Detecting the domains in a folder of images, without a sweep file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from harness.data.discovery import (
    AbsentError,
    Found,
    count_files,
    from_folder,
    is_whole_split,
    split_folders,
)
from harness.data.folders import MAX_WRAPPERS, Folder
from harness.data.names import normalise_name
from harness.data.parts import domain_and_kind
from harness.errors import InputError, abridge
from harness.schema.sweep_file import Table


@dataclass(frozen=True)
class Layout:
    """What a sweep file needs to say about a data set's files."""

    root: Path
    domains: list[str]  # those with labelled images
    test_only: list[str]  # the domains to which an official split gives no training images
    example: str  # the folder or label of one class
    others: dict[str, int] = field(default_factory=dict)  # files in each folder that is no domain
    table: Table | None = None
    warnings: tuple[str, ...] = ()


def find_layout(path: Path, target: str | None = None) -> Layout:
    """Find the root folder and the domains of the data set at `path`, from its folders alone.

    `path` may contain the domains, be a few wrapper folders above them, or be the only domain.
    A folder that `target` names is a domain, even if it is named like a split.
    """
    if not path.is_dir():
        raise InputError(f"{path}: is not a folder")
    folder, beside = Folder(path.resolve()), dict[str, int]()
    for _ in range(MAX_WRAPPERS):
        if not (inner := _wrapped(folder, target)):
            break
        beside |= {n: count_files(f.path) for n, f in folder.subfolders.items() if f is not inner}
        folder = inner
    found = _by_domain(folder, names := _domain_names(folder, target))
    if len(found) < 2:
        # If only one class has a subfolder, do not mistake the class folders for domains.
        parent, name = Folder(folder.path.parent), folder.path.name
        single = _by_domain(parent, [name])
        if not found and names:
            _refuse_splits_without_classes(folder)
        if len(single.get(name, ())) > 2 * sum(map(len, found.values())):
            return _layout(parent, single, beside)
    if not found:
        raise InputError(
            f"{path}: has no images in <domain>/<class>/ folders, nor in <class>/ folders"
        )
    others = {n: count_files(folder.subfolders[n].path) for n in names if n in folder.subfolders}
    return _layout(folder, found, beside | {n: others[n] for n in others if n not in found})


def _layout(root: Folder, found: dict[str, list[Found]], others: dict[str, int]) -> Layout:
    held_out = ("validation", "test")
    test_only = [d for d, files in found.items() if all(file.part in held_out for file in files)]
    example = next(iter(found.values()))[0].class_folder
    return Layout(root.path, list(found), test_only, example, others)


def _wrapped(folder: Folder, target: str | None) -> Folder | None:
    """Return the subfolder that holds the whole data set, such as `images` beside `splits`."""
    if len(folder.subfolders) == 1:
        return next(iter(folder.subfolders.values()))
    if target and folder.has_subfolder(target):
        return None
    if len(labelled := _by_domain(folder, folder.subfolders)) != 1:
        return None
    inner = folder.subfolders[next(iter(labelled))]
    domains = _by_domain(inner, _domain_names(inner, target)).values()
    classes = [{normalise_name(file.class_folder) for file in files} for files in domains]
    return inner if len(set[str]().union(*classes)) < sum(map(len, classes)) else None


def _domain_names(folder: Folder, target: str | None) -> list[str]:
    """Return the names that may be domains in `folder`, looking through any split folders."""
    names = list(folder.subfolders)
    if target and folder.has_subfolder(target):
        return names
    pairs = {name: pair for name in names if (pair := domain_and_kind(name))}
    divided = (folder.divided_domains[normalise_name(domain)] for domain, _ in pairs.values())
    if any(is_whole_split(own.values()) for own in divided):
        names = _distinct(pairs[name][0] if name in pairs else name for name in names)
    if splits := split_folders(folder):
        inner = _distinct(name for split in splits for name in split.unwrapped.subfolders)
        rest = [name for name in names if folder.subfolders.get(name) not in splits]
        if 2 * len(_by_domain(folder, inner)) > len(inner):  # <split>/<domain>/<class>
            return _distinct([*inner, *rest])
        others = _by_domain(folder, rest).values()
        if all(len({file.class_folder for file in own}) < 2 for own in others):  # <split>/<class>
            return []
    return names


def _refuse_splits_without_classes(folder: Folder) -> None:
    for name, child in folder.subfolders.items():
        if splits := split_folders(child):
            raise InputError(
                f"{child.path}: {abridge(split.path.name for split in splits)} are splits, not "
                f"classes, and have no class folders. If {name} is a domain, give the labels in "
                "a table (--table), or in dataset.lists in a sweep file. If it is a class, "
                "arrange the images as <split>/<class>/"
            )


def _distinct(names: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(normalise_name(name), name)
    return sorted(first.values())


def _by_domain(root: Folder, names: Iterable[str]) -> dict[str, list[Found]]:
    """Return the labelled images of each name that has any, treating it as a domain."""
    found = {}
    for name in names:
        try:
            found[name] = from_folder(root, name)
        except AbsentError:
            continue
    return found
