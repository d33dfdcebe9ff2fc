"""Checking a local copy of a built-in data set against its known image and class counts."""

from harness.data.built_in import BuiltIn
from harness.data.catalog import built_in, has_custom_classes
from harness.data.collection import ImageSet

# A fraction of each domain. Common copies of DomainNet lack a few percent of the listed files.
TOLERANCE = 0.05


def count_mismatches(found: ImageSet) -> list[str]:
    """Describe each image or class count that differs from the complete data set's."""
    if not (known := _with_counts(found)):
        return []
    sizes = {domain: (len(found.of(domain)), full) for domain, full in known.counts.items()}
    wrong = [f"{n:,} images of {d}, not {due:,}" for d, (n, due) in sizes.items() if 0 < n != due]
    if len(found.classes) != known.class_count:
        wrong.append(f"{len(found.classes)} classes, not {known.class_count}")
    return wrong


def is_standard(found: ImageSet) -> bool:
    """Whether results on this copy are comparable with published ones."""
    if not (known := _with_counts(found)) or len(found.classes) != known.class_count:
        return False
    spec, shares = found.spec, (len(found.of(d)) / full for d, full in known.counts.items())
    listed = bool(found.official or (spec.official_split and spec.lists and spec.lists.test))
    return listed == known.domainnet and all(abs(s - 1) <= TOLERANCE for s in shares if s)


def _with_counts(found: ImageSet) -> BuiltIn | None:
    known = built_in(found.spec)
    return known if known and known.counts and not has_custom_classes(found.spec) else None
