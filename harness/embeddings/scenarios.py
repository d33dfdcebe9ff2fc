"""Decide which images a scenario trains on and which it scores. No image may be in both."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness.data.collection import ImageSet
from harness.data.splits import Image, as_target
from harness.embeddings.copies import Copies
from harness.errors import abridge
from harness.spec.cell import Problem


@dataclass(frozen=True)
class ScenarioImages:
    """A scenario's images, in the order of the recorded split."""

    training: list[Image]  # the sources' images that a refit trains on
    test: dict[str, list[Image]]  # by domain, for those that have test images
    target_training: list[Image]  # for the oracle, and without labels for methods that see them
    copied: list[Image]  # left out of `training`, because they are copies of test images
    conflicting: list[Image]  # left out of `training`, because a copy has another label


def target_images(images: Sequence[Image], whole_target: bool) -> tuple[list[Image], list[Image]]:
    """Divide a target's images into its training part and those that are scored."""
    images = list(images) if whole_target else as_target(images)
    training = [image for image in images if image.part != "test"]
    return training, [image for image in images if whole_target or image.part == "test"]


def scenario_images(found: ImageSet, problem: Problem, copies: Copies) -> ScenarioImages:
    target_training, scored = target_images(found.of(problem.target), problem.whole_target)
    test = {s: [image for image in found.of(s) if image.part == "test"] for s in problem.sources}
    test = {domain: own for domain, own in (test | {problem.target: scored}).items() if own}
    given = [image for s in problem.sources for image in found.of(s) if image.part != "test"]
    unscored = copies.without(given, (image for own in test.values() for image in own))
    training = copies.consistently_labelled(unscored)
    return ScenarioImages(
        training, test, target_training, _missing(given, unscored), _missing(unscored, training)
    )


def _missing(before: Sequence[Image], after: Sequence[Image]) -> list[Image]:
    kept = set(map(id, after))
    return [image for image in before if id(image) not in kept]


def scenario_notes(found: ImageSet, scenarios: Mapping[str, ScenarioImages]) -> Iterator[str]:
    """Count the images that are left out of training, and name the classes that are not scored."""
    reasons = {
        "are copies of images that are scored": {n: s.copied for n, s in scenarios.items()},
        "have a copy with another label": {n: s.conflicting for n, s in scenarios.items()},
    }
    for reason, left_out in reasons.items():
        if counts := [f"{len(own):,} in {name}" for name, own in left_out.items() if own]:
            paths = dict.fromkeys(found.relative(i.path) for own in left_out.values() for i in own)
            yield (
                f"{found.spec.name}: images that {reason} are left out of training: "
                f"{abridge(counts, 20)}. They are {abridge(paths, 3)}."
            )
    for scenario in scenarios.values():
        for domain, test in scenario.test.items():
            labels = {image.label for image in found.of(domain)} - {image.label for image in test}
            if labels:
                yield (
                    f"{found.spec.name}: the accuracy on {domain} leaves out the classes that have "
                    f"no test images there: {abridge(found.classes[y] for y in sorted(labels))}."
                )
