"""Fit a plan's cells to the images that were found: absent targets and very small sources."""

from collections.abc import Iterable, Iterator, Sequence

from harness.data.collection import ImageSet
from harness.data.splits import SMALLEST_SPLIT
from harness.errors import abridge
from harness.schema.cell import CellPlan, Regular


def adapt_cells(plans: Iterable[CellPlan], found: ImageSet) -> list[CellPlan]:
    """Return `plans`, without the parts that need images which `found` does not have."""
    parts = {(image.domain, image.part) for image in found.images}
    adapted = []
    for plan in plans:
        if plan.target in found.absent:
            plan = plan.without_target_images()
        if plan.views and any((source, "test") not in parts for source in plan.sources):
            plan = plan.model_copy(update={"role": Regular()})
        has_validation = any((source, "validation") in parts for source in plan.sources)
        if not (has_validation if plan.shots is None else plan.shots > 1):
            plan = plan.without_validation()
        adapted.append(plan)
    return adapted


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
