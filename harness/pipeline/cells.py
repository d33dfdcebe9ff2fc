"""Fit a plan's cells to the images that were found: absent targets and very small sources."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from harness.data.collection import ImageSet
from harness.data.splits import SMALLEST_SPLIT
from harness.errors import abridge
from harness.spec.cell import CellPlan, Regular


def adapt_cells(plans: Iterable[CellPlan], found: ImageSet) -> list[CellPlan]:
    """Return `plans`, without the parts that need images which `found` does not have."""
    parts = {(image.domain, image.part) for image in found.images}
    training = {(i.domain, i.label, i.digest) for i in found.images if i.part != "test"}
    sizes = Counter((domain, label) for domain, label, _ in training)
    with_pairs = {domain for (domain, _), size in sizes.items() if size > 1}
    adapted = []
    for plan in plans:
        if plan.target in found.absent:
            plan = plan.without_target_images()
        if plan.views and any((source, "test") not in parts for source in plan.sources):
            plan = plan.model_copy(update={"role": Regular()})
        has_validation = any((source, "validation") in parts for source in plan.sources)
        if plan.shots:  # A draw sets an image aside from each class that has two.
            has_validation = plan.shots > 1 and not with_pairs.isdisjoint(plan.sources)
        if not has_validation:
            plan = plan.without_validation()
        adapted.append(plan)
    if any(plan.space or plan.is_oracle for plan in adapted) or all(
        p.has_validation for p in adapted
    ):
        return adapted
    return [plan.model_copy(update={"settings": ("default",)}) for plan in adapted]


def small_source_notes(cells: Sequence[CellPlan], found: ImageSet) -> Iterator[str]:
    """Say which scores and searches are missing because a source has too few images."""
    tested = {image.domain for image in found.images if image.part == "test"}
    if untested := sorted({source for cell in cells for source in cell.sources} - tested):
        yield (
            f"These sources of {found.spec.name} have no test images, so they are trained on but "
            f"not scored: {abridge(untested)}. A class is split only if it has {SMALLEST_SPLIT} "
            "different images or more."
        )
    unvalidated = (cell for cell in cells if not cell.has_validation and cell.needs_validation)
    if names := dict.fromkeys(
        cell.scenario + f" with {cell.shots} image a class" * (cell.shots == 1)
        for cell in unvalidated
    ):
        yield (
            f"There are too few images to set any aside for validation in {abridge(names)}. Where "
            "they depend on validation, the methods are not tuned, ranked or calibrated."
        )
