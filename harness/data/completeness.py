"""Checking a local copy of a built-in data set against its known image and class counts."""

from collections import Counter

from harness.data.catalog import CATALOG, has_custom_classes
from harness.data.collection import ImageSet

# A fraction of each domain. Common copies of DomainNet lack a few percent of the listed files.
TOLERANCE = 0.05


def count_mismatches(found: ImageSet) -> list[str]:
    """Describe each image or class count that differs from the complete data set's."""
    if not _has_known_counts(found):
        return []
    known, counts = CATALOG[found.spec.name], Counter(image.domain for image in found.images)
    wrong = [
        f"{count:,} images of {domain}, not {known.counts[domain]:,}"
        for domain, count in counts.items()
        if count != known.counts.get(domain, count)
    ]
    if len(found.classes) != known.class_count:
        wrong.append(f"{len(found.classes)} classes, not {known.class_count}")
    return wrong


def is_standard(found: ImageSet) -> bool:
    """Whether results on this copy are comparable with published ones."""
    if not _has_known_counts(found):
        return False
    known, counts = CATALOG[found.spec.name], Counter(image.domain for image in found.images)
    spec = found.spec
    listed = bool(found.official or (spec.official_split and spec.lists and spec.lists.test))
    return (
        len(found.classes) == known.class_count
        and listed == known.domainnet
        and all(abs(n / known.counts.get(d, n) - 1) <= TOLERANCE for d, n in counts.items())
    )


def _has_known_counts(found: ImageSet) -> bool:
    known = CATALOG.get(found.spec.name)
    return bool(known and known.counts) and not has_custom_classes(found.spec)
