"""Descriptions of a loaded data set, and warnings about it, for the terminal and the report."""

from collections import Counter
from collections.abc import Iterator

from harness.data.catalog import CATALOG
from harness.data.collection import ImageSet
from harness.data.completeness import count_mismatches
from harness.data.folders import Folder
from harness.data.names import as_tuple, normalise_name, printable
from harness.errors import abridge
from harness.schema.sweep_file import Dataset


def describe(found: ImageSet) -> Iterator[str]:
    """Yield a summary of the data set, then one of each domain."""
    spec = found.spec
    official = spec.lists and spec.lists.test
    split = "by its lists" if official else f"70/30 per class with seed {spec.split_seed}"
    credit = f" {CATALOG[spec.name].credit}" if spec.name in CATALOG else ""
    size = f"{len(found.images):,} images of {len(found.classes)} classes"
    yield f"{spec.name}: {size}, split {split}.{credit}"
    for domain, count in Counter(image.domain for image in found.images).items():
        images = [image for image in found.images if image.domain == domain]
        test, labels = sum(i.part == "test" for i in images), {i.label for i in images}
        absent = [name for label, name in enumerate(found.classes) if label not in labels]
        lacks = f" It has no images of {abridge(absent)}." if absent else ""
        yield f"{_title(spec, domain)}: {count - test:,} training and {test:,} test images.{lacks}"
    yield from (f"{_title(spec, domain)}: no images." for domain in found.absent)


def describe_generated(made: ImageSet) -> str:
    counts = (f"{n:,} as {style}" for style, n in Counter(i.domain for i in made.images).items())
    skipped = f" {len(made.skipped)} more cannot be read." if made.skipped else ""
    return f"Generated images in {printable(made.root.name)}: {', '.join(counts)}.{skipped}"


def warnings(found: ImageSet) -> Iterator[str]:
    """Yield warnings about missing domains, wrong counts, skipped images and one-domain classes."""
    if found.absent:
        prompted = set(map(normalise_name, found.spec.prompts))
        others = [
            printable(n) for n in Folder(found.root).subfolders if normalise_name(n) not in prompted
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
        yield (
            f"{found.spec.name}: skipped {len(found.skipped)} of its images: {names}. "
            "The recorded split, under runs/, lists every one."
        )
    domain_counts = Counter(
        label for label, _ in {(image.label, image.domain) for image in found.images}
    )
    single_domain = [name for label, name in enumerate(found.classes) if domain_counts[label] == 1]
    if single_domain and len({image.domain for image in found.images}) > 1:
        yield (
            f"{found.spec.name}: only one domain has {abridge(single_domain)}. "
            "If that is a stray folder or a misspelling, fix it or set dataset.classes."
        )


def _title(spec: Dataset, domain: str) -> str:
    """Return a domain's name followed by its prompts."""
    prompts = () if spec.embeddings else as_tuple(spec.prompts[domain])
    return ", ".join([domain, *(f"“{prompt}”" for prompt in prompts)])
