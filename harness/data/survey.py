"""Detecting the domains in a folder of images, without a sweep file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from harness.data.discovery import (
    AbsentError,
    Found,
    count_files,
    from_folder,
    has_images,
    is_image,
    split_folders,
)
from harness.data.folders import MAX_WRAPPERS, Folder
from harness.data.parts import (
    Kind,
    domain_and_kind,
    is_container,
    is_placeholder,
    is_whole_split,
    says_unlabelled,
    variant_kind,
)
from harness.errors import InputError, abridge
from harness.spec.names import normalise_name
from harness.spec.sweep_file import Table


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
    class_folders: dict[Path, str] = field(default_factory=dict)  # of each image, without a table
    refusal: str | None = None  # why this reading of the table would train on the target's rows
    # The images that an unread table marks as the target's, each with that table.
    target_files: dict[Path, Path] = field(default_factory=dict)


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
    # The target's folder may be large, and need not have class folders.
    if len(found) < 2 and not (found and target and folder.has_subfolder(target)):
        # If only one class has a subfolder, do not mistake the class folders for domains.
        parent, name = Folder(folder.path.parent), folder.path.name
        single = _by_domain(parent, [name])
        if not found and names:
            _refuse_splits_without_classes(folder)
            _refuse_domains_without_classes(folder)
        if len(single.get(name, ())) > 2 * sum(map(len, found.values())):
            _refuse_target_as_class(folder, single[name], target)
            return _layout(parent, single, beside)
    if not found:
        raise InputError(
            f"{path}: has no images in <domain>/<class>/ folders, nor in <class>/ folders"
        )
    for name in (*names, *filter(says_unlabelled, folder.subfolders)):
        if name not in found:
            divided = folder.divided_domains.get(normalise_name(name), ())
            own = [folder.subfolders[name]] if name in folder.subfolders else divided
            beside[name] = sum(count_files(child.path) for child in own)
    return _layout(folder, found, beside)


def _layout(root: Folder, found: dict[str, list[Found]], others: dict[str, int]) -> Layout:
    held_out = ("validation", "test")
    test_only = [d for d, files in found.items() if all(file.part in held_out for file in files)]
    example = next(iter(found.values()))[0].class_folder
    folders = {file.path: file.class_folder for files in found.values() for file in files}
    return Layout(root.path, list(found), test_only, example, others, class_folders=folders)


def _wrapped(folder: Folder, target: str | None) -> Folder | None:
    """Return the subfolder that holds the whole data set, such as `images` beside `splits`."""
    if len(folder.subfolders) == 1:
        return next(iter(folder.subfolders.values()))
    if target and folder.has_subfolder(target):
        return None
    names = (name for name in folder.subfolders if not says_unlabelled(name))
    if len(labelled := _by_domain(folder, names)) != 1:
        return None
    inner = folder.subfolders[next(iter(labelled))]
    domains = _by_domain(inner, _domain_names(inner, target)).values()
    return inner if len(_classes(*domains)) < sum(len(_classes(own)) for own in domains) else None


def _domain_names(folder: Folder, target: str | None) -> list[str]:
    """Return the names that may be domains in `folder`, looking through any split folders."""
    own = (folder / target).path.name if target and folder.has_subfolder(target) else None
    names = [name for name in folder.subfolders if name == own or not says_unlabelled(name)]
    splits = [split for split in folder.named_splits if has_images(split)]
    is_split = any(split in splits for split in split_folders(folder))
    is_whole = is_whole_split(folder.named_splits[split] for split in splits)
    if not (is_split or is_whole) or any(split.path.name == own for split in splits):
        return _joined(names, own)
    rest = _joined([name for name in names if folder.subfolders[name] not in splits], own)
    inner = _distinct(name for split in splits for name in split.unwrapped.subfolders)
    inside, outside = _by_domain(folder, inner), _by_domain(folder, rest)
    candidates = [name for name in inner if name in inside or not is_placeholder(name)]
    share_classes = _classes(*inside.values()) & _classes(*outside.values())
    if 2 * len(inside) > len(candidates) and (is_split or share_classes):
        return _distinct([*inner, *rest])  # <split>/<domain>/<class>
    if is_split and own not in outside and all(len(_classes(f)) < 2 for f in outside.values()):
        return []  # <split>/<class>
    return _joined(names, own)


def _joined(names: list[str], target: str | None) -> list[str]:
    """Replace names such as `photo_train` and `photo_test` with their domain's."""
    pairs = {name: pair for name in names if name != target and (pair := domain_and_kind(name))}
    kinds: dict[str, list[Kind]] = {}
    for domain, kind in pairs.values():
        kinds.setdefault(normalise_name(domain), []).append(kind)
    if not any(map(is_whole_split, kinds.values())):
        return names
    return _distinct(pairs[name][0] if name in pairs else name for name in names)


def _classes(*domains: list[Found]) -> set[str]:
    return set(map(normalise_name, {file.class_folder for files in domains for file in files}))


def _refuse_splits_without_classes(folder: Folder) -> None:
    for name, child in folder.subfolders.items():
        if splits := split_folders(child):
            raise InputError(
                f"{child.path}: {abridge(split.path.name for split in splits)} are splits, not "
                f"classes, and have no class folders. If {name} is a domain, give the labels in "
                "a table (--table), or in dataset.lists in a sweep file. If it is a class, "
                "arrange the images as <split>/<class>/"
            )


def _refuse_domains_without_classes(folder: Folder) -> None:
    """Raise if all images are in folders such as `<name>/labeled/` or `<name>/test/`."""
    children = list(filter(has_images, folder.subfolders.values()))
    inner = {name for f in children for name, own in f.subfolders.items() if has_images(own)}
    # `<class>/images/` is an ordinary layout.
    has_plain_names = any(is_container(name) and not variant_kind(name) for name in inner)
    if inner and not has_plain_names and not any(is_image(n) for f in children for n in f.files):
        raise InputError(
            f"{folder.path}: the images of {abridge(f.path.name for f in children)} are in "
            f"{abridge(sorted(inner))}, which are not taken for classes. Give the labels in a "
            "table (--table). If they are classes, list them in dataset.classes in a sweep file"
        )


def _refuse_target_as_class(folder: Folder, files: list[Found], target: str | None) -> None:
    classes = sorted({file.class_folder for file in files})
    if target and folder.has_subfolder(target) and (folder / target).path.name in classes:
        raise InputError(
            f"{folder.path}: has no class folders in {abridge(classes)}, so the target {target} "
            "would be a class. Arrange the images as <domain>/<class>/, give the labels in a "
            "table (--table), or give the target another name"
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
