"""Finding a domain's image files in its class folders, and in any split folders around them."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.data.folders import Folder, is_ignored, require_readable
from harness.data.names import normalise_name, printable
from harness.data.parts import HELD_OUT, Kind, Part
from harness.data.remarks import HIDDEN, LOOSE, REPEATED, Remarks
from harness.errors import InputError, abridge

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


def from_folder(root: Folder, domain: str, remarks: Remarks | None = None) -> list[Found]:
    """Return the images in `<root>/<domain>/<class>/`, at any depth.

    Split folders may be above the domain's folder, inside it, or inside every class folder.
    """
    remarks = remarks or Remarks()
    passed = remarks.passed_over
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
    classes = [placed for top, part in tops for placed in _class_folders(top, part, passed)]
    inner = _splits_in_classes([folder for folder, part in classes if not part])
    found: list[Found] = []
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
    return found


def split_folders(folder: Folder) -> dict[Folder, Kind]:
    """Return a folder's split folders, or nothing if its subfolders are classes or domains.

    A name alone does not decide, because `train` is also a class of vehicles.
    """
    splits = {child: kind for child, kind in folder.named_splits.items() if has_images(child)}
    if not splits:
        return {}
    others = sum(child not in splits and has_images(child) for child in folder.subfolders.values())
    has_classes = any(has_images(inner) for child in splits for inner in child.subfolders.values())
    if not others:
        return splits if has_classes or len(splits) > 1 else {}
    is_split = has_classes and is_whole_split(splits.values()) and others <= len(splits)
    return splits if is_split else {}


def is_whole_split(kinds: Iterable[Kind | None]) -> bool:
    """Whether `kinds` has both a part to train on and a part that is held out."""
    present = set(kinds)
    return bool(present & {"train", "trainval"} and present & HELD_OUT)


def _class_folders(
    folder: Folder, part: Part | None, passed: Counter[str], in_split: bool = False
) -> Iterator[_Placed]:
    """Yield the class folders in a domain's folder, and count the files that are in none."""
    require_readable(folder.path)
    _count_loose(folder, passed)
    if folder.unwrapped is not folder:
        [inner] = folder.subfolders.values()
        yield from _class_folders(inner, part, passed, in_split)
    elif not in_split and (splits := split_folders(folder)):
        for name, other in folder.subfolders.items():
            if other not in splits:
                passed[f"in {printable(name)}, beside the split folders"] += count_files(other.path)
        for child, own in _assign_parts(splits, passed):
            yield from _class_folders(child, own if part in (None, "train") else part, passed, True)
    else:
        yield from ((child, part) for child in folder.subfolders.values())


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
    passed.update(_why_not_an_image(name) or LOOSE for name in files)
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
