"""How a copy of a built-in data set compares with the whole set."""

from collections import Counter

from harness.data.catalog import CATALOG, is_narrowed
from harness.data.collection import ImageSet

TOLERANCE = 0.05  # of a domain: common copies of DomainNet lack a few percent of the listed files


def miscounts(found: ImageSet) -> list[str]:
    """Each count that is not the known one."""
    if not _is_known(found):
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
    """Whether figures on this copy can stand beside published ones."""
    if not _is_known(found):
        return False
    known, counts = CATALOG[found.spec.name], Counter(image.domain for image in found.images)
    listed = bool(found.spec.lists and found.spec.lists.test)
    return (
        len(found.classes) == known.class_count
        and listed == known.domainnet
        and all(abs(n / known.counts.get(d, n) - 1) <= TOLERANCE for d, n in counts.items())
    )


def _is_known(found: ImageSet) -> bool:
    known = CATALOG.get(found.spec.name)
    return bool(known and known.counts) and not is_narrowed(found.spec)
