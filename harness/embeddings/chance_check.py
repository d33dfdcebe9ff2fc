"""Warn when zero-shot accuracy on a source is near chance, which shows wrong names or prompts."""

from collections.abc import Iterator, Mapping

import numpy as np

from harness.embeddings.arrays import TRAINING, Assembler
from harness.embeddings.prompts import CLASS_NAME
from harness.errors import abridge
from harness.spec.fields import Prompts

SAMPLE = 2000  # images per source


def near_chance(classes: int) -> float:
    """The accuracy in percent below which a classifier has probably learnt nothing.

    The margin shrinks with chance, because a few percent of hundreds of classes is far above it.
    """
    chance = 100 / classes
    return chance + max(2, min(2 * chance, 15))


def chance_warnings(
    embedded: Assembler, prompts: Mapping[str, Prompts], backbone: str
) -> Iterator[str]:
    """Check the training images of each source in `prompts`, with and without its prompt."""
    found, failed, misled = embedded.images, dict[str, str](), dict[str, str]()
    limit = near_chance(len(found.classes))
    for source, prompt in prompts.items():
        images = embedded.select(source, TRAINING)
        images = images[:: 1 + len(images) // SAMPLE]
        x = embedded.cache.gather([image.digest for image in images])
        y = np.array([image.label for image in images])
        plain, prompted = (
            _mean_recall((x @ embedded.text_block(text)["x"].T).argmax(axis=1) == y, y)
            for text in (CLASS_NAME, CLASS_NAME if found.spec.embeddings else prompt)
        )
        if prompted < limit:
            (failed if plain < limit else misled)[source] = f"{source} {prompted:.0f}%"
    chance = f"near chance ({100 / len(found.classes):.2g}%)"
    start = f"Zero-shot accuracy of {backbone} on the sources of {found.spec.name} is {chance}"
    if failed:
        yield (
            f"{start}: {abridge(failed.values())}. The class names ({abridge(found.classes, 3)}) "
            "probably do not describe the images to this backbone. Check the labels, and give "
            "better names in dataset.class_names."
        )
    if misled:
        yield (
            f"{start} with their prompts, but not with the class names alone: "
            f"{abridge(misled.values())}. Correct those prompts in dataset.prompts."
        )


def _mean_recall(correct: np.ndarray, y: np.ndarray) -> float:
    counts = np.bincount(y)
    return 100 * float((np.bincount(y, correct)[counts > 0] / counts[counts > 0]).mean())
