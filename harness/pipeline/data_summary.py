"""A summary of a loaded data set, and warnings about it, for the terminal and the report."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from harness.data.catalog import built_in
from harness.data.collection import ImageSet
from harness.data.completeness import count_mismatches
from harness.data.read.unused import EXPECTED
from harness.data.splits import Image
from harness.data.tree import Folder
from harness.errors import abridge, by_reason
from harness.spec.dataset import Dataset, Files
from harness.spec.names import as_tuple, fill_prompt, is_code, printable


def describe(found: ImageSet) -> Iterator[str]:
    """Yield a summary of the data set, then one of each domain."""
    spec = found.spec
    credit = f" {known.credit}" if (known := built_in(spec)) else ""
    size = f"{len(found.images):,} images of {len(found.classes)} classes"
    yield f"{spec.name}: {size}, split {_how_split(found)}.{credit}"
    if found.detected:
        keys = description(found.detected, found.root)
        text = yaml.safe_dump(keys, default_flow_style=True, sort_keys=False, allow_unicode=True)
        yield f"Its detected description is {printable(' '.join(text.split()))}."
    if found.pixel_range:
        low, high = found.pixel_range
        yield f"In images of over 8 bits, {low:g} is black and {high:g} is white."
    for domain, count in Counter(image.domain for image in found.images).items():
        images = found.of(domain)
        test, labels = sum(i.part == "test" for i in images), {i.label for i in images}
        absent = [name for label, name in enumerate(found.classes) if label not in labels]
        lacks = f" It has no images of {abridge(absent)}." if absent else ""
        yield f"{_title(spec, domain)}: {count - test:,} training and {test:,} test images.{lacks}"
    yield from (f"{_title(spec, domain)}: no images." for domain in found.absent)
    if found.passed_over.keys() <= EXPECTED:
        yield from found.passed_over_lines


def description(spec: Dataset, base: Path, with_root: bool = False) -> dict[str, Any]:
    """Return the keys that describe the files, in their short forms, with paths from `base`."""

    def plain(value: Any) -> Any:
        if isinstance(value, Path):
            return os.path.relpath(value, base) if value.is_relative_to(base) else str(value)
        if isinstance(value, list):
            return list(map(plain, value))
        if not isinstance(value, dict):
            return value
        # In a table, null says that a column is not to be read.
        keeps_null = not value.keys() <= Files.model_fields.keys()  # as in a table
        own = {key: plain(inner) for key, inner in value.items() if inner is not None or keeps_null}
        return own["path"] if own.keys() == {"path"} else own

    names = {"layout", "table", "lists", "parquet", "ignore", *["root", "class_names"] * with_root}
    keys = spec.model_dump(include=names, exclude_unset=True)
    keys = {key: plain(value) for key, value in keys.items() if value}
    return keys | ({"layout": keys["layout"][0]} if len(keys.get("layout", ())) == 1 else {})


def samples(found: ImageSet) -> Iterator[str]:
    """Show some classes and a path of each domain, so that a wrong reading is seen at once."""
    for domain in dict.fromkeys(image.domain for image in found.images):
        images = found.of(domain)
        counts = Counter(found.classes[image.label] for image in images)
        classes = abridge((f"{name} ({count:,})" for name, count in counts.items()), 6)
        example = images[len(images) // 2]
        path, name = found.relative(example.path), found.classes[example.label]
        yield f"{domain} has {classes}. For example, {path} is “{name}”."


def describe_repetitions(found: ImageSet) -> str:
    """Say what differs between the seeds of a sweep with `independent_seeds`."""
    return (
        f"On {found.spec.name}, each seed has its own split and its own search, which ± and the "
        f"intervals include. The counts and the saved models are the first seed's."
    )


def describe_fixed_tests(found: ImageSet) -> str:
    """Say which test parts `independent_seeds` leaves as they are. Empty if there are none."""
    return (
        f"{found.spec.name}: the test parts of {abridge(sorted(found.fixed_tests))} came with the "
        "data, so every seed has the same ones. `official_split: false` redraws them."
    ) * bool(found.fixed_tests)


def describe_generated(made: ImageSet) -> str:
    counts = (f"{n:,} as {style}" for style, n in Counter(i.domain for i in made.images).items())
    skipped = f" {len(made.skipped)} more cannot be read." if made.skipped else ""
    return f"Generated images in {printable(made.root.name)}: {', '.join(counts)}.{skipped}"


def warnings(found: ImageSet) -> Iterator[str]:
    """Yield warnings about missing domains, wrong counts, unused files and doubtful classes."""
    if found.absent:
        read = {found.relative(image.path).partition("/")[0] for image in found.images}
        read |= {(Folder(found.root) / domain).name for domain in found.spec.prompts}
        others = [
            printable(name)
            for name in Folder(found.root).subfolders
            if not found.spec.table and name not in read
        ]
        unused = f" No prompt names the folders {abridge(others)}." if others else ""
        yield (
            f"There are no labelled images of {abridge(found.absent)}, so nothing is scored there: "
            f"OD and EXT are empty, and a model is chosen on the sources alone.{unused}"
        )
    if wrong := count_mismatches(found):
        yield f"This copy of {found.spec.name} is not the whole set. It has {'; '.join(wrong)}."
    if found.skipped:
        names = abridge((f"{found.relative(s.path)} ({s.reason})" for s in found.skipped), 20)
        # Pillow's messages end in details, in brackets, that differ from file to file.
        reasons = Counter(skip.reason.partition(" (")[0] for skip in found.skipped)
        yield (
            f"{found.spec.name}: skipped {len(found.skipped)} of its images: {names}. "
            f"By reason: {by_reason(reasons)}. The recorded split, under runs/, lists every one."
        )
    yield from _class_warnings(found)
    yield from _untrained_classes(found)
    yield from found.doubts
    if found.passed_over.keys() - EXPECTED:
        yield from found.passed_over_lines
    yield from _conflicting_labels(found)
    yield from _faint_domains(found)


def _class_warnings(found: ImageSet) -> Iterator[str]:
    spec = found.spec
    domain_counts = Counter(label for label, _ in {(i.label, i.domain) for i in found.images})
    single_domain = [name for label, name in enumerate(found.classes) if domain_counts[label] == 1]
    if single_domain and len({image.domain for image in found.images}) > 1:
        yield (
            f"{found.spec.name}: only one domain has {abridge(single_domain)}. "
            "If that is a stray folder or a misspelling, fix it or set dataset.classes."
        )
    empty = [name for label, name in enumerate(found.classes) if not domain_counts[label]]
    if empty and spec.embeddings:
        from_one = " If the labels count from 1, subtract 1." * (not domain_counts[0])
        yield f"{spec.name}: no domain in use has an image of the class {abridge(empty)}.{from_one}"
    renamed = set(spec.class_names.values())
    codes = [name for name in found.classes if name not in renamed and is_code(name)]
    if 2 * len(codes) > len(found.classes) and not spec.embeddings and not built_in(spec):
        prompt = fill_prompt(as_tuple(next(iter(spec.prompts.values())))[0], codes[0])
        yield (
            f"{spec.name}: the class names {abridge(codes)} are not plain words, which gives "
            f"prompts such as “{prompt}”. Name the classes in dataset.class_names."
        )


def _untrained_classes(found: ImageSet) -> Iterator[str]:
    """Warn of the classes that an official split gives test images but no training images."""
    tested: dict[str, set[int]] = {}
    trained: dict[str, set[int]] = {}
    for image in found.images:
        labels_of = tested if image.part == "test" else trained
        labels_of.setdefault(image.domain, set()).add(image.label)
    anywhere = set[int]().union(*trained.values())
    for domain in sorted(found.official & tested.keys()):
        # A domain that has only test images relies on the training images of the others.
        if labels := sorted(tested[domain] - trained.get(domain, anywhere)):
            yield (
                f"{domain}: there are test images but no training images of "
                f"{abridge(found.classes[label] for label in labels)}. To leave a class out, list "
                "the others in dataset.classes. To train on it, write `official_split: false`."
            )


def _conflicting_labels(found: ImageSet) -> Iterator[str]:
    """Warn of identical files that have different labels, of which at most one can be right."""
    copies: dict[str, dict[int, Image]] = {}
    for image in found.images:
        copies.setdefault(image.digest, {}).setdefault(image.label, image)
    conflicts = [
        " = ".join(f"{found.relative(i.path)} ({found.classes[i.label]})" for i in own.values())
        for own in copies.values()
        if len(own) > 1
    ]
    if conflicts:
        yield (
            f"{found.spec.name}: identical images have conflicting labels, in {len(conflicts):,} "
            f"case{'s' * (len(conflicts) != 1)}: {abridge(conflicts, 3)}. Correct the labels, or "
            "remove the wrong copies."
        )


def _faint_domains(found: ImageSet) -> Iterator[str]:
    if found.pixel_range and found.faint:
        low, high = found.pixel_range
        yield (
            f"{found.spec.name}: the images of {abridge(found.faint)} use a small part of the "
            f"pixel range, {low:g} to {high:g}, so they look almost blank. Check "
            "dataset.pixel_range, and that the domains are in the same units."
        )


def _how_split(found: ImageSet) -> str:
    spec, seeded = found.spec, f"70/30 per class with seed {found.spec.split_seed}"
    if not found.official:
        return seeded
    given = "by its table" if spec.table else "by its lists" if spec.lists else "by its folders"
    given = "as its file gives" if spec.embeddings else given
    others = sorted({image.domain for image in found.images} - found.official)
    return f"{given}, and {seeded} in {abridge(others)}" if others else given


def _title(spec: Dataset, domain: str) -> str:
    """Return a domain's name followed by its prompts."""
    prompts = () if spec.embeddings else as_tuple(spec.prompts[domain])
    return ", ".join([domain, *(f"“{prompt}”" for prompt in prompts)])
