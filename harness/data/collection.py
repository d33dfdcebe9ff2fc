"""Loading a data set from disk: its classes, and each image with its label and split."""

import os
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from harness.data import catalog
from harness.data.discovery import AbsentError, Found, from_folder, from_lists
from harness.data.folders import find_root
from harness.data.keys import image_keys
from harness.data.names import as_words, normalise_name, printable
from harness.data.splits import Image, split
from harness.errors import InputError, Problems, abridge, suggest
from harness.schema.sweep_file import Dataset

MAX_SKIPPED = 0.05  # the largest fraction of a domain's images that may be skipped
SPLIT_FOLDERS = {"train", "test", "val", "valid", "validation"}
_TARGET_ONLY_HINT = ". A domain without images can only be a target, in `scenarios`"


@dataclass(frozen=True)
class Skipped:
    """An image that was left out, and why."""

    path: Path
    domain: str
    reason: str


@dataclass(frozen=True)
class ImageSet:
    """A data set's classes and images, as found on disk."""

    spec: Dataset
    root: Path
    classes: tuple[str, ...]  # as written in prompts; a label is an index into this
    images: tuple[Image, ...]  # sorted by domain, label and path
    skipped: tuple[Skipped, ...] = ()
    folders: tuple[str, ...] = ()  # the class names before `class_names` renamed any
    absent: tuple[str, ...] = ()  # targets that have no labelled images

    def without(self, unreadable: Mapping[str, str]) -> "ImageSet":
        """Return a copy that skips the images in `unreadable`, a map from digest to reason."""
        bad = [
            Skipped(i.path, i.domain, unreadable[i.digest])
            for i in self.images
            if i.digest in unreadable
        ]
        good = tuple(image for image in self.images if image.digest not in unreadable)
        return replace(self, images=good, skipped=(*self.skipped, *bad)).checked()

    def checked(self) -> "ImageSet":
        """Return self, or raise if more than `MAX_SKIPPED` of any domain's images were skipped."""
        problems, kept = Problems(), Counter(image.domain for image in self.images)
        for domain, skipped in Counter(skip.domain for skip in self.skipped).items():
            if skipped > MAX_SKIPPED * (skipped + kept[domain]):
                names = (f"{s.path} ({s.reason})" for s in self.skipped if s.domain == domain)
                problems.add(
                    f"{domain}: {skipped} of {skipped + kept[domain]} images cannot be read, "
                    f"over the limit of {MAX_SKIPPED:.0%}; check your copy: {abridge(names, 3)}"
                )
        problems.raise_if_any()
        return self

    def relative(self, path: Path) -> str:
        """Return a file's path for reports, independent of where the data set is stored."""
        own = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        return printable(own.as_posix())


def load_images(spec: Dataset, needed: Collection[str], optional: Collection[str] = ()) -> ImageSet:
    """Find, hash and split the images of the `needed` and `optional` domains.

    Other domains that have a prompt are read too if present, so that the classes and splits depend
    only on the data set and not on the choice of scenarios.
    """
    root, problems = find_root(catalog.folder_of(spec), spec.prompts), Problems()
    found: dict[str, list[Found]] = {}
    needed = {*needed, *optional}
    for domain in sorted(spec.prompts):
        with (problems if domain in needed else Problems()).collect():
            try:
                lists = spec.lists
                found[domain] = (
                    from_lists(root, domain, lists) if lists else from_folder(root, domain)
                )
            except AbsentError as error:
                if domain not in optional:
                    raise InputError(
                        f"{error}{_TARGET_ONLY_HINT * (spec.name not in catalog.CATALOG)}"
                    ) from None
    problems.raise_if_any()

    if not spec.classes:
        found = _without_raw(found)
    classes = _classes(found, spec.classes)
    labels = {normalise_name(name): label for label, name in enumerate(classes)}
    wanted = sorted(
        (domain, labels[normalise_name(file.class_folder)], file.path, file.part or "train")
        for domain, files in found.items()
        for file in files
        if normalise_name(file.class_folder) in labels
    )
    digests = image_keys([path for _, _, path, _ in wanted], root.path)
    images = [
        Image(path, domain, y, digests[path], part)
        for domain, y, path, part in wanted
        if path in digests
    ]
    images = split(images, spec.split_seed, official=bool(spec.lists and spec.lists.test))
    skipped = [
        Skipped(path, domain, "cannot be read" if os.path.lexists(path) else "missing")
        for domain, _, path, _ in wanted
        if path not in digests
    ]
    return ImageSet(
        spec,
        root.path,
        _rename_classes(classes, spec),
        tuple(image for image in images if image.domain in needed),
        tuple(skip for skip in skipped if skip.domain in needed),
        classes,
        tuple(domain for domain in optional if domain not in found),
    ).checked()


def _rename_classes(classes: tuple[str, ...], spec: Dataset) -> tuple[str, ...]:
    problems, names = Problems(), {normalise_name(name): name for name in classes}
    for folder, name in spec.class_names.items():
        if normalise_name(folder) in names:
            names[normalise_name(folder)] = name
        elif not spec.classes:  # `classes` may have excluded this class
            problems.add(f"dataset.class_names: no domain has {folder}; {suggest(folder, classes)}")
    for name, count in Counter(map(str.casefold, names.values())).items():
        if count > 1:
            problems.add(f"dataset.class_names: two classes would be called {name}")
    problems.raise_if_any()
    return tuple(names.values())


def _without_raw(found: Mapping[str, list[Found]]) -> dict[str, list[Found]]:
    """Drop folders named `raw`, in which some copies of a data set keep the original images.

    If every domain has such a folder, it is kept as a class.
    """
    rest = {
        d: [f for f in files if normalise_name(f.class_folder) != "raw"]
        for d, files in found.items()
    }
    return dict(found) if all(len(rest[d]) < len(found[d]) for d in found) else rest


def _classes(found: Mapping[str, list[Found]], only: list[str] | None) -> tuple[str, ...]:
    """Return the union of all domains' classes, so that labels agree if a domain lacks a class."""
    problems = Problems()
    spellings: dict[str, set[str]] = {}
    for domain, files in found.items():
        first: dict[str, str] = {}
        for folder in sorted({file.class_folder for file in files}):
            spellings.setdefault(normalise_name(folder), set()).add(as_words(folder))
            if (earlier := first.setdefault(normalise_name(folder), folder)) != folder:
                problems.add(
                    f"{domain}: {earlier} and {folder} are the same class; merge or rename them"
                )
    keys = {
        domain: {normalise_name(file.class_folder) for file in files}
        for domain, files in found.items()
    }
    for domain, own in keys.items():
        others = [theirs for other, theirs in keys.items() if other != domain]
        folders = abridge(sorted({file.class_folder for file in found[domain]}))
        if own <= SPLIT_FOLDERS:
            problems.add(
                f"{domain}: {folders} are splits, not classes; use dataset.lists for a split"
            )
        elif others and not any(own & theirs for theirs in others):
            problems.add(
                f"{domain}: none of its classes ({folders}) is in another domain; "
                "images belong in <root>/<domain>/<class>/, with classes named alike"
            )
    # Prefer the longest spelling, which separates the words: `Alarm_Clock` over `AlarmClock`.
    names = {key: max(sorted(spellings[key]), key=len) for key in sorted(spellings)}
    for name in only or ():
        if normalise_name(name) not in names:
            problems.add(f"dataset.classes: no domain has {name}; {suggest(name, names.values())}")
    problems.raise_if_any()
    keep = set(map(normalise_name, only)) if only else names.keys()
    classes = tuple(name for key, name in names.items() if key in keep)
    if len(classes) < 2:
        raise InputError(
            f"dataset: the only class is {classes[0]}; images belong in <root>/<domain>/<class>/"
        )
    return classes
