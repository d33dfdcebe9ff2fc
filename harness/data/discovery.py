"""Finding a domain's image files in its class folders, and in any split folders around them."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.data.annotations import annotated_classes
from harness.data.folders import Folder, is_ignored, require_readable
from harness.data.parts import (
    HELD_OUT,
    Kind,
    Part,
    domain_and_kind,
    is_container,
    is_placeholder,
    is_whole_split,
    kinds_in,
    says_labelled,
    says_unlabelled,
)
from harness.data.remarks import HIDDEN, LOOSE, REPEATED, UNLISTED, Remarks
from harness.errors import InputError, abridge
from harness.spec.names import normalise_name, printable
from harness.store.outputs import RECORD

SUFFIXES = {
    ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".avif",
    ".heic", ".heif", ".hif",
}  # fmt: skip
_Placed = tuple[Folder, Part | None]  # a folder, and the part that an official split gives it


class AbsentError(InputError):
    """Raised when a domain has no labelled images."""


@dataclass(frozen=True, slots=True)
class Found:
    """An image file and its class, as its folder, list or table spells it."""

    path: Path
    class_folder: str
    part: Part | None = None  # set if an official split assigns it


def from_folder(
    root: Folder, domain: str, remarks: Remarks | None = None, confirmed: Collection[str] = ()
) -> list[Found]:
    """Return the images in `<root>/<domain>/<class>/`, at any depth.

    Split folders may be above the domain's folder, inside it, or inside every class folder.
    `confirmed` are names that the user gave as classes.
    """
    remarks = remarks or Remarks()
    passed, known = remarks.passed_over, set(map(normalise_name, confirmed))
    tops: list[_Placed]
    if root.has_subfolder(domain) or (root / domain).path.is_dir():
        tops = [(root / domain, None)]
    elif root.has_domain(domain):
        tops = _assign_parts(root.divided_domains[normalise_name(domain)], passed)
    else:
        present = abridge(root.subfolders, 10)
        raise AbsentError(
            f"{root.path}: has no folder for the domain {domain} (its folders: {present or 'none'})"
        )
    classes = [placed for top, part in tops for placed in _class_folders(top, part, known, passed)]
    unlabelled = _unlabelled(classes, known)
    found = [i for f, part in classes if f in unlabelled for i in _annotated(f, part, passed)]
    classes = [(folder, part) for folder, part in classes if folder not in unlabelled]
    inner = _splits_in_classes([folder for folder, part in classes if not part])
    for folder, part in classes:
        places = [(folder, part)]
        if folder in inner:
            _count_loose(folder, passed)
            places = _assign_parts(inner[folder], passed)
        for place, own in places:
            found += (Found(path, folder.path.name, own) for path in images_in(place.path, passed))
    if not found:
        raise AbsentError(_why_no_images(tops[0][0].unwrapped, passed))
    if not inner:
        remarks.common_subfolders = _common_subfolders([folder for folder, _ in classes])
        remarks.nested = {f.path.name: names for f, _ in classes if len(names := _nested(f)) > 1}
    return found


def split_folders(folder: Folder) -> dict[Folder, Kind]:
    """Return a folder's split folders, or nothing if its subfolders are classes or domains.

    A name alone does not decide, because `train` is also a class of vehicles.
    """
    named = _paired_splits(folder) or folder.named_splits
    splits = {child: kind for child, kind in named.items() if has_images(child)}
    if not splits:
        return {}
    others = sum(
        child not in splits and has_images(child) and not _is_spare(child)
        for child in folder.subfolders.values()
    )
    has_classes = any(map(_has_classes, splits))
    if not others:
        return splits if has_classes or len(splits) > 1 else {}
    is_split = has_classes and is_whole_split(splits.values()) and others <= len(splits)
    return splits if is_split else {}


def _paired_splits(folder: Folder) -> dict[Folder, Kind]:
    """Return subfolders such as `cars_train` and `cars_test`, unless others have plainer names."""
    pairs = {f: pair for name, f in folder.subfolders.items() if (pair := domain_and_kind(name))}
    splits = {child: kind for child, (_, kind) in pairs.items()}
    is_one_set = len({normalise_name(rest) for rest, _ in pairs.values()}) == 1
    is_needed = folder.named_splits.keys() <= splits.keys()
    return splits if is_one_set and is_needed and is_whole_split(splits.values()) else {}


def _is_spare(folder: Folder) -> bool:
    """Whether a folder beside split folders evidently holds images without labels."""
    name = folder.path.name
    return says_unlabelled(name) or (bool(kinds_in(name) & HELD_OUT) and len(_nested(folder)) < 2)


def _has_classes(folder: Folder) -> bool:
    return any(map(has_images, folder.subfolders.values()))


def _nested(folder: Folder) -> list[str]:
    """Return the subfolders with images, below any wrappers, if no image is outside them."""
    if any(map(is_image, folder.files)):
        return []
    return [name for name, child in folder.unwrapped.subfolders.items() if has_images(child)]


def _class_folders(
    folder: Folder, part: Part | None, known: set[str], passed: Counter[str], in_split: bool = False
) -> Iterator[_Placed]:
    """Yield the class folders in a domain's folder, and count the files that are in none."""
    require_readable(folder.path)
    _count_loose(folder, passed)
    if folder.unwrapped is not folder:
        [inner] = folder.subfolders.values()
        yield from _class_folders(inner, part, known, passed, in_split)
    elif _are_confirmed(folder, known):
        yield from ((child, part) for child in folder.subfolders.values())
    elif not in_split and (splits := split_folders(folder)):
        _count_beside(folder, splits, "the split folders", passed)
        for child, own in _assign_parts(splits, passed):
            own = own if part in (None, "train") else part
            yield from _class_folders(child, own, known, passed, not says_labelled(child.path.name))
    elif container := _only_container(folder):
        _count_beside(folder, [container], printable(container.path.name), passed)
        yield from _class_folders(container, part, known, passed, in_split)
    else:
        yield from ((child, part) for child in folder.subfolders.values())


def _are_confirmed(folder: Folder, known: set[str]) -> bool:
    """Whether the `known` classes are all subfolders of `folder`, and are not also below them."""
    return (
        bool(known)
        and all(map(folder.has_subfolder, known))
        and not any(split.has_subfolder(name) for split in folder.named_splits for name in known)
    )


def _only_container(folder: Folder) -> Folder | None:
    """Return a subfolder such as `images/` if it has class folders, and no other has labels."""
    if not any(is_container(name) or says_labelled(name) for name in folder.subfolders):
        return None
    own = [f for n, f in folder.subfolders.items() if has_images(f) and not says_unlabelled(n)]
    if len(own) != 1 or len(_nested(own[0])) < 2:
        return None
    return own[0] if is_container(name := own[0].path.name) or says_labelled(name) else None


def _count_beside(
    folder: Folder, used: Collection[Folder], name: str, passed: Counter[str]
) -> None:
    for other, child in folder.subfolders.items():
        if child not in used:
            passed[f"in {printable(other)}, beside {name}"] += count_files(child.path)


def _unlabelled(classes: list[_Placed], known: set[str]) -> set[Folder]:
    """Return the folders that are where class folders would be, but say nothing about the class.

    Loaders such as torchvision's need a class folder, so test images without labels are often put
    in a single one of any name.
    """
    keys = {f: normalise_name(f.path.name) for f, _ in classes if has_images(f)}
    found = {folder for folder in keys if says_unlabelled(folder.path.name)}
    siblings = Counter(folder.path.parent for folder in keys.keys() - found)
    trained = {keys[f] for f, part in classes if f in keys and part == "train"}
    for folder in keys:
        if siblings[folder.path.parent] > 1:
            continue
        is_vehicle = keys[folder] == "train" and normalise_name(folder.path.parent.name) != "train"
        is_untrained = len(trained) > 1 and keys[folder] not in trained
        if is_untrained or (is_placeholder(folder.path.name) and not is_vehicle):
            found.add(folder)
    return {folder for folder in found if keys[folder] not in known}


def _annotated(folder: Folder, part: Part | None, passed: Counter[str]) -> list[Found]:
    """Return the images of a folder without classes that a file beside it labels, if any."""
    images = list(images_in(folder.path, passed))
    classes = annotated_classes(Folder(folder.path.parent))
    if not any(path.name in classes for path in images):
        place = printable(f"{folder.path.parent.name}/{folder.path.name}")
        passed[f"without labels in {place} (if that is a class, list it in dataset.classes)"] += (
            len(images)
        )
        return []
    listed = {folder.path / name: label for name, label in classes.items()}
    passed[UNLISTED] += sum(path not in listed for path in images)
    return [Found(path, label, part) for path, label in listed.items()]


def _assign_parts(splits: Mapping[Folder, Kind], passed: Counter[str]) -> list[_Placed]:
    """Give each split folder its part, leaving out folders whose images are also in others."""
    kinds = set(splits.values())
    parts: dict[Kind, Part | None] = {"train": "train", "validation": "validation", "test": "test"}
    if "train" not in kinds and "trainval" in kinds:
        parts = {"trainval": "train", "test": "test"}
    elif "train" not in kinds and "full" in kinds:
        parts = {"full": None}
    passed[REPEATED] += sum(count_files(f.path) for f, kind in splits.items() if kind not in parts)
    return [(folder, parts[kind]) for folder, kind in splits.items() if kind in parts]


def _splits_in_classes(classes: list[Folder]) -> dict[Folder, dict[Folder, Kind]]:
    """Return each class's split folders, if all images are in `<class>/<split>/`."""
    for folder in classes:
        unnamed = (f for f in folder.subfolders.values() if f not in folder.named_splits)
        if any(map(is_image, folder.files)) or any(map(has_images, unnamed)):
            return {}
    splits = {folder: folder.named_splits for folder in classes}
    return splits if is_whole_split(k for own in splits.values() for k in own.values()) else {}


def _common_subfolders(classes: list[Folder]) -> list[str]:
    """Return the subfolders that hold all images of every class, if there are several."""
    if not classes or any(is_image(name) for folder in classes for name in folder.files):
        return []
    first, *others = (list(folder.subfolders) for folder in classes)
    return first if len(first) > 1 and all(names == first for names in others) else []


def _count_loose(folder: Folder, passed: Counter[str]) -> None:
    """Count the files that are directly in `folder`, or in its hidden subfolders."""
    folders, files = folder.entries
    passed.update(_why_not_an_image(name) or LOOSE for name in files if name != RECORD)
    passed[HIDDEN] += sum(count_files(folder.path / name) for name in folders if is_ignored(name))


def _why_not_an_image(name: str) -> str | None:
    if is_ignored(name):
        return HIDDEN
    if is_image(name):
        return None
    suffix = printable(Path(name).suffix.lower())
    return f"with the suffix {suffix}" if suffix else "without a suffix"


def _why_no_images(folder: Folder, passed: Counter[str]) -> str:
    if splits := split_folders(folder):
        return (
            f"{folder.path}: {abridge(split.path.name for split in splits)} are splits, not "
            "classes, and have no class folders; give the labels in dataset.table or dataset.lists"
        )
    seen = f" (passed over: {by_reason(passed)})" if +passed else ""
    return f"{folder.path}: has no images{seen}; they belong in <domain>/<class>/<image>"


def by_reason(counts: Mapping[str, int]) -> str:
    """List numbers of files with their reasons, the largest first."""
    return abridge((f"{n:,} {reason}" for reason, n in (+Counter(counts)).most_common()), 20)


def is_image(name: str) -> bool:
    """Whether a file's name has the suffix of an image format."""
    return name[name.rfind(".") :].lower() in SUFFIXES


def has_images(folder: Folder) -> bool:
    return any(images_in(folder.path))


def count_files(folder: Path) -> int:
    return sum(len(files) for _, _, files in os.walk(folder))


def images_in(folder: Path, passed: Counter[str] | None = None) -> Iterator[Path]:
    """Yield the images at any depth in `folder`, and count the other files in `passed`."""
    for path in files_in(folder, passed):
        if not (reason := _why_not_an_image(path.name)):
            yield path
        elif passed is not None:
            passed[reason] += 1


def files_in(folder: Path, passed: Counter[str] | None = None) -> Iterator[Path]:
    """Yield the files at any depth in `folder`, and count the hidden ones in `passed`.

    Symlinks are followed unless they form a cycle.
    """

    def on_error(error: OSError) -> None:
        # Other errors, such as a file among the class folders, are harmless.
        if isinstance(error, PermissionError):
            raise InputError(f"{error.filename}: {error.strerror}, so its images cannot be counted")

    def is_cycle(path: Path) -> bool:
        return path.is_symlink() and any(
            above.resolve().is_relative_to(path.resolve()) for above in path.parents
        )

    for parent, folders, files in os.walk(folder, onerror=on_error, followlinks=True):
        if passed is not None:
            passed[HIDDEN] += sum(map(is_ignored, files))
            passed[HIDDEN] += sum(count_files(Path(parent, n)) for n in folders if is_ignored(n))
        folders[:] = [n for n in folders if not is_ignored(n) and not is_cycle(Path(parent, n))]
        yield from (Path(parent, name) for name in files if not is_ignored(name))
