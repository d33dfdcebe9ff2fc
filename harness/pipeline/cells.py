"""Restrict a plan's cells to the images that were found: absent targets and tiny sources."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from harness.data.collection import ImageSet
from harness.data.splits import SMALLEST_SPLIT
from harness.errors import abridge
from harness.spec.cell import CellPlan


def restrict_to_images(
    plans: Sequence[CellPlan],
    found: ImageSet,
    keeps_validation: Callable[[CellPlan], bool] = lambda plan: True,
) -> list[CellPlan]:
    """Return `plans`, without the parts that need images which `found` does not have.

    `keeps_validation` says whether a validation image is left once copies have been taken out.
    """
    parts = {(image.domain, image.part) for image in found.images}
    training = {(i.domain, i.label, i.digest) for i in found.images if i.part != "test"}
    sizes = Counter((domain, label) for domain, label, _ in training)
    with_pairs = {domain for (domain, _), size in sizes.items() if size > 1}

    def has_validation(plan: CellPlan) -> bool:
        if plan.shots:  # A draw sets an image aside from each class that has two.
            return plan.shots > 1 and not with_pairs.isdisjoint(plan.sources)
        return any((source, "validation") in parts for source in plan.sources)

    def space(plan: CellPlan, is_validated: bool) -> dict[str, Any]:
        restricted = plan.model_copy(update={"has_validation": is_validated})
        return plan.space if restricted.can_score_by(plan.rule) else {}

    # The sweep has no tuned setting if a lack of validation images has emptied every search.
    keeps_settings = all(map(has_validation, plans)) or any(
        space(plan, has_validation(plan)) or plan.is_oracle for plan in plans
    )

    def restricted(plan: CellPlan) -> CellPlan:
        is_validated = has_validation(plan) and keeps_validation(plan)
        blind = plan.target in found.absent
        has_views = not blind and all((source, "test") in parts for source in plan.sources)
        changes = {
            "blind": blind,
            "has_validation": is_validated,
            "space": space(plan, is_validated),
            "settings": plan.settings if keeps_settings else ("default",),
            "views": plan.views if has_views else (),
        }
        return CellPlan(**dict(plan) | changes)

    return list(map(restricted, plans))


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
