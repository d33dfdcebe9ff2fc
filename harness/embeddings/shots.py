"""Draw a few training images of each class, for the few-shot protocol."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from harness.data.splits import VALIDATION_SHARE, Image
from harness.store.digests import digest


def draw_shots(images: Sequence[Image], shots: int, seed: str) -> list[Image]:
    """Draw `shots` different images of each class, or all of a class that has fewer.

    With the same seed, a smaller draw is part of a larger one. The validation part is set aside
    within the draw, so that selection uses no further labels.
    """
    drawn = []
    order = sorted(images, key=lambda image: (image.label, digest(seed, image.digest)))
    for _, members in groupby(order, lambda image: image.label):
        own = list({image.digest: image for image in members}.values())[:shots]
        training = len(own) - max(len(own) > 1, round(VALIDATION_SHARE * len(own)))
        drawn += [
            replace(i, part="train" if n < training else "validation") for n, i in enumerate(own)
        ]
    return drawn
