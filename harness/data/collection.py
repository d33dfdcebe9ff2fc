"""Loading a data set from disk: its classes, and each image with its label and split."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

from harness.data import catalog
from harness.data.classes import check_class_folders, find_classes
from harness.data.discovery import AbsentError, Found, by_reason, from_folder, is_image
from harness.data.folders import Folder, find_root, open_root
from harness.data.keys import image_keys
from harness.data.lists import from_lists
from harness.data.locating import Locator
from harness.data.parts import Part
from harness.data.pixel_range import common_range, is_faint
from harness.data.remarks import EXCLUDED, LOOSE, RAW, UNLISTED, Remarks
from harness.data.splits import Image, official_parts, split
from harness.data.table import from_table
from harness.errors import InputError, Problems, abridge
from harness.spec.names import normalise_name, printable
from harness.spec.sweep_file import Dataset, PixelRange

MAX_SKIPPED = 0.05  # the largest fraction of a domain's images that may be skipped
MISSING = "missing"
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
    official: frozenset[str] = frozenset()  # the domains whose test part came with the data set
    passed_over: Mapping[str, int] = field(default_factory=dict)  # other files, by reason
    doubts: tuple[str, ...] = ()  # warnings about how the layout was read
    labels: tuple[str, ...] = ()  # the classes as the user's folders, table or lists spell them
    pixel_range: PixelRange | None = None  # black and white in images of over 8 bits
    faint: tuple[str, ...] = ()  # the domains whose images use very little of that range
    drawn: frozenset[str] = frozenset()  # the `official` domains whose split `landa embed` drew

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
                    f"{own[0].path}, even with the paths' first folders dropped. Check that the "
                    f"paths lead to files in dataset.root, which is {self.root}"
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
        return [f"{self.spec.name}: passed over {files}: {by_reason(self.passed_over)}."] * bool(
            total
        )

    def relative(self, path: Path) -> str:
        """Return a file's path for reports, independent of where the data set is stored."""
        own = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        return printable(own.as_posix())


def load_images(spec: Dataset, needed: Collection[str], optional: Collection[str] = ()) -> ImageSet:
    """Find, hash and split the images of the `needed` and `optional` domains.

    Other domains that have a prompt are read too if present, so that the classes and splits depend
    only on the data set and not on the choice of scenarios.
    """
    folder = catalog.folder_of(spec)
    root = open_root(folder) if spec.table else find_root(folder, spec.prompts)
    shared, remarks = Remarks(), {domain: Remarks() for domain in spec.prompts}
    found = _find_files(spec, root, needed, optional, shared, remarks)
    if not spec.classes and not spec.table:
        found = _without_raw(found, remarks)
    folders = {domain: {file.class_folder for file in files} for domain, files in found.items()}
    if not spec.classes and not spec.table:
        check_class_folders(folders, remarks)
    classes = find_classes(folders, spec, catalog.usual_names(spec))

    wanted: list[tuple[str, int, Path, Part]] = []
    for domain, files in found.items():
        labels = {name: classes.labels.get(normalise_name(name)) for name in folders[domain]}
        parts = official_parts({file.part for file in files}) if spec.official_split else {}
        for file in files:
            if (label := labels[file.class_folder]) is None:
                remarks[domain].passed_over[EXCLUDED] += 1
            else:
                wanted.append((domain, label, file.path, parts.get(file.part, "train")))
    wanted.sort(key=lambda row: (row[0], row[1], row[2].parts))
    digests, deep = image_keys([path for _, _, path, _ in wanted], root.path, spec.pixel_range)
    pixel_range = spec.pixel_range or common_range(deep.values())
    images = [
        Image(path, domain, y, digests[path], part)
        for domain, y, path, part in wanted
        if path in digests
    ]
    skipped = [
        Skipped(path, domain, "cannot be read" if os.path.lexists(path) else MISSING)
        for domain, _, path, _ in wanted
        if path not in digests
    ]
    used = {*needed, *optional}
    faint = _faint_domains([(d, deep.get(p)) for d, _, p, _ in wanted if d in used], pixel_range)
    if faint and pixel_range and not spec.pixel_range:
        raise InputError(
            f"{spec.name}: the images of {abridge(faint)} would be almost blank, because the data "
            f"set's samples run from {pixel_range[0]:g} to {pixel_range[1]:g}. Convert the domains "
            "to the same units, or give black and white as dataset.pixel_range"
        )
    shown = [shared, *(own for domain, own in sorted(remarks.items()) if domain in used)]
    return ImageSet(
        spec,
        root.path,
        classes.names,
        tuple(image for image in split(images, spec.split_seed) if image.domain in used),
        tuple(skip for skip in skipped if skip.domain in used),
        classes.folders,
        tuple(domain for domain in optional if domain not in found),
        frozenset(domain for domain, _, _, part in wanted if part == "test" and domain in used),
        sum((own.passed_over for own in shown), Counter()),
        tuple(dict.fromkeys(printable(text) for own in shown for text in own.warnings)),
        classes.spellings,
        pixel_range,
        faint,
    ).checked()


def _find_files(
    spec: Dataset,
    root: Folder,
    needed: Collection[str],
    optional: Collection[str],
    shared: Remarks,
    remarks: Mapping[str, Remarks],
) -> dict[str, list[Found]]:
    """Return the files of each domain that has any. `shared` gets remarks on the whole data set."""
    locator, problems = Locator(root, spec.prompts), Problems()
    rows = {}
    if spec.table:
        confirmed = [*(spec.classes or ()), *spec.class_names]
        rows = from_table(locator, spec.table, spec.prompts, needed, shared, confirmed)

    def find(domain: str) -> list[Found]:
        if spec.table and domain not in rows:
            raise AbsentError(f"{spec.table.source}: has no labelled image of the domain {domain}")
        if spec.table:
            return rows[domain]
        if spec.lists:
            return from_lists(locator, domain, spec.lists, remarks[domain])
        return from_folder(root, domain, remarks[domain], spec.classes or ())

    found = {}
    for domain in sorted(spec.prompts):
        with (problems if domain in (*needed, *optional) else Problems()).collect():
            try:
                found[domain] = find(domain)
            except AbsentError as error:
                if domain not in optional:
                    hint = _TARGET_ONLY_HINT * (spec.name not in catalog.CATALOG)
                    raise InputError(f"{error}{hint}") from None
    problems.raise_if_any()
    shared.passed_over[UNLISTED] += locator.unlisted
    # The root of a single domain is often just the folder in which that domain happens to be.
    if not spec.table and not spec.lists and len(found) > 1:
        domains = set(map(normalise_name, found))
        above = (f for f in root.named_splits if normalise_name(f.path.name) not in domains)
        shared.passed_over[LOOSE] += sum(is_image(n) for top in (root, *above) for n in top.files)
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


def _without_raw(
    found: Mapping[str, list[Found]], remarks: Mapping[str, Remarks]
) -> dict[str, list[Found]]:
    """Drop folders named `raw`, in which some copies of a data set keep the original images.

    If every domain has such a folder, it is kept as a class.
    """
    is_raw = cache(lambda name: normalise_name(name) == "raw")
    rest = {d: [f for f in files if not is_raw(f.class_folder)] for d, files in found.items()}
    if all(len(rest[domain]) < len(found[domain]) for domain in found):
        return dict(found)
    for domain in found:
        remarks[domain].passed_over[RAW] += len(found[domain]) - len(rest[domain])
    return rest
