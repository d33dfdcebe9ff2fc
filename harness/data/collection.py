"""Loading a data set from disk: its classes, and each image with its label and split."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from harness.data import catalog
from harness.data.classes import find_classes
from harness.data.detect import detect
from harness.data.keys import image_keys
from harness.data.parts import Part, official_parts
from harness.data.pixel_range import common_range, is_faint
from harness.data.read import read
from harness.data.read.found import Found, Remarks
from harness.data.read.templates import matcher
from harness.data.read.unused import EXCLUDED, count_unused
from harness.data.splits import Image, split
from harness.data.tree import Folder, open_root
from harness.errors import InputError, abridge, by_reason
from harness.spec.dataset import Dataset, PixelRange
from harness.spec.names import normalise_name, printable

MAX_SKIPPED = 0.05  # the largest fraction of a domain's images that may be skipped
MISSING = "missing"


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
    official: frozenset[str] = frozenset()  # the domains whose test part came with the data set
    passed_over: Mapping[str, int] = field(default_factory=dict)  # other files, by reason
    doubts: tuple[str, ...] = ()  # warnings about how the layout was read
    labels: tuple[str, ...] = ()  # the classes as the user's folders, table or lists spell them
    pixel_range: PixelRange | None = None  # black and white in images of over 8 bits
    faint: tuple[str, ...] = ()  # the domains whose images use very little of that range
    drawn: frozenset[str] = frozenset()  # the `official` domains whose split `landa embed` drew
    detected: Dataset | None = None  # the description that was followed, if any was guessed

    def of(self, domain: str) -> list[Image]:
        """Return one domain's images."""
        return self._by_domain.get(domain, [])

    @cached_property
    def _by_domain(self) -> dict[str, list[Image]]:
        grouped: dict[str, list[Image]] = {}
        for image in self.images:
            grouped.setdefault(image.domain, []).append(image)
        return grouped

    @property
    def fixed_tests(self) -> frozenset[str]:
        """The domains that have the same test part in every repetition."""
        return self.official - self.drawn

    def for_repetition(self, number: int) -> "ImageSet":
        """Return the images as a repetition splits them. An official test part is kept."""
        if not number:
            return self
        fixed, seed = self.fixed_tests, self.spec.split_seed + number
        pooled = [
            image
            if image.part == "test" and image.domain in fixed
            else replace(image, part="train")
            for image in self.images
        ]
        spec = self.spec.model_copy(update={"split_seed": seed})
        return replace(self, spec=spec, images=tuple(split(pooled, seed)))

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
        problems, kept = list[str](), Counter(image.domain for image in self.images)
        for domain, skipped in Counter(skip.domain for skip in self.skipped).items():
            if skipped <= MAX_SKIPPED * (skipped + kept[domain]):
                continue
            own = [skip for skip in self.skipped if skip.domain == domain]
            if not kept[domain] and all(skip.reason == MISSING for skip in own):
                problems.append(
                    f"{domain}: none of its {skipped:,} listed images is there, such as "
                    f"{own[0].path}. Check dataset.root, which is {self.root}. For a table or "
                    "lists, `folder` says where the paths start, and `drop` removes a prefix"
                )
            else:
                names = (f"{skip.path} ({skip.reason})" for skip in own)
                problems.append(
                    f"{domain}: {skipped} of {skipped + kept[domain]} images cannot be read, "
                    f"over the limit of {MAX_SKIPPED:.0%}; check your copy: {abridge(names, 3)}"
                )
        if problems:
            raise InputError(*problems, *self.passed_over_lines)
        return self

    @property
    def passed_over_lines(self) -> list[str]:
        """A sentence that counts the passed-over files by reason, if there are any."""
        total = sum(self.passed_over.values())
        files = f"{total:,} file{'s' * (total != 1)}"
        line = f"{self.spec.name}: passed over {files}: {by_reason(self.passed_over)}."
        return [line] * bool(total)

    def relative(self, path: Path) -> str:
        """Return a file's path for reports, independent of where the data set is stored."""
        own = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        return printable(own.as_posix())


def load_images(spec: Dataset, needed: Collection[str], optional: Collection[str] = ()) -> ImageSet:
    """Find, hash and split the images of the `needed` and `optional` domains.

    Other domains that have a prompt are read too if present, so that the classes and splits depend
    only on the data set and not on the choice of scenarios.
    """
    used, remarks = {*needed, *optional}, Remarks()
    given = catalog.described(spec)
    described = detect(given, sorted(used))
    assert described.root
    root = open_root(described.root)
    files = read(described, root, used, remarks)
    try:
        found = _by_domain(files, described, root, needed)
    except InputError as error:
        raise InputError(*error.args, *remarks.warnings) from None
    folders = {domain: {file.label for file in own} for domain, own in sorted(found.items())}
    classes = find_classes(folders, described, catalog.usual_names(spec))
    is_listed = all(entry.label for entry in described.layout or ())
    ignore = matcher(described.ignore or ())
    passed_over = count_unused(root, [file.path for file in files], ignore, is_listed)

    wanted: list[tuple[str, int, Path, Part]] = []
    for domain, own in found.items():
        labels = {name: classes.labels.get(normalise_name(name)) for name in folders[domain]}
        parts = official_parts({file.part for file in own}) if spec.official_split else {}
        for file in own:
            if (label := labels[file.label]) is None:
                passed_over[EXCLUDED] += 1
            else:
                wanted.append((domain, label, file.path, parts.get(file.part, "train")))
    wanted.sort(key=lambda row: (row[0], row[1], row[2].parts))
    digests, deep = image_keys([path for _, _, path, _ in wanted], root.path, spec.pixel_range)
    pixel_range = spec.pixel_range or common_range(deep.values())
    images = [Image(p, d, y, digests[p], part) for d, y, p, part in wanted if p in digests]
    skipped = [
        Skipped(path, domain, "cannot be read" if os.path.lexists(path) else MISSING)
        for domain, _, path, _ in wanted
        if path not in digests
    ]
    faint = _faint_domains([(d, deep.get(p)) for d, _, p, _ in wanted if d in used], pixel_range)
    if faint and pixel_range and not spec.pixel_range:
        raise InputError(
            f"{spec.name}: the images of {abridge(faint)} would be almost blank, because the data "
            f"set's samples run from {pixel_range[0]:g} to {pixel_range[1]:g}. Convert the domains "
            "to the same units, or give black and white as dataset.pixel_range"
        )
    return ImageSet(
        spec,
        root.path,
        classes.names,
        tuple(image for image in split(images, spec.split_seed) if image.domain in used),
        tuple(skip for skip in skipped if skip.domain in used),
        classes.folders,
        tuple(domain for domain in optional if domain not in found),
        frozenset(domain for domain, _, _, part in wanted if part == "test" and domain in used),
        passed_over,
        tuple(dict.fromkeys(map(printable, remarks.warnings))),
        classes.spellings,
        pixel_range,
        faint,
        detected=None if described == given else described,
    ).checked()


def _by_domain(
    files: Iterable[Found], spec: Dataset, root: Folder, needed: Collection[str]
) -> dict[str, list[Found]]:
    """Group the images. Those without a domain are of the only source that has no others."""
    found: dict[str, list[Found]] = {}
    for file in files:
        found.setdefault(file.domain, []).append(file)
    absent = sorted(set(needed) - found.keys())
    if "" in found and len(absent) != 1:
        raise InputError(
            f"{found[''][0].path}: has no domain, so such images are all of one source, but the "
            f"sweep needs {abridge(absent or sorted(needed))}. Put {{domain}} in dataset.layout, "
            "name a table's `domain` column, or give `scenarios` with a single source"
        )
    if "" in found:
        found[absent.pop()] = found.pop("")
    if absent:
        places = [*(own.path for own in spec.layout or ()), *(t.source for t in spec.table or ())]
        places += [spec.lists.all or spec.lists.train or ""] if spec.lists else []
        files_there = (f.path / name for d in absent for f in (root / d).walk() for name in f.files)
        seen = [f"the folders {abridge(root.subfolders, 10) or 'none'}", *islice(files_there, 1)]
        seen += [f"images of {abridge(sorted(found))}"] * bool(found)
        raise InputError(
            f"{root.path}: {abridge(map(str, places))} gives no labelled image of "
            f"{abridge(absent)}. Found: {'; '.join(map(str, seen))}"
            + ". A domain without images can only be a target, in `scenarios`"
            * (not catalog.built_in(spec))
        )
    return found


def _faint_domains(
    images: Iterable[tuple[str, PixelRange | None]], shown: PixelRange | None
) -> tuple[str, ...]:
    """Return the domains that look blank, given each image's domain and, if deep, its extremes."""
    sizes, deep = Counter[str](), dict[str, list[PixelRange]]()
    for domain, extremes in images:
        sizes[domain] += 1
        if extremes:
            deep.setdefault(domain, []).append(extremes)
    return tuple(d for d, own in deep.items() if 2 * len(own) > sizes[d] and is_faint(own, shown))
