"""Train, validation and test: per class, from the data set's seed, the same for every method."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.data.discovery import Part

TEST_SHARE = 0.3
VALIDATION_SHARE = 0.15  # of what is not test
SMALLEST_SPLIT = 4  # a class with fewer images in a domain stays whole in train


@dataclass(frozen=True)
class Image:
    path: Path
    domain: str
    label: int
    digest: str  # of the file's bytes
    part: Part  # validation images are training images too, except under source validation


def split(images: Sequence[Image], seed: int, official: bool) -> list[Image]:
    """Move training images to test, unless the split is `official`, and then to validation."""
    if not official:
        images = _set_aside(images, "test", TEST_SHARE, seed)
    return _set_aside(images, "validation", VALIDATION_SHARE, seed)


def _set_aside(images: Sequence[Image], part: Part, share: float, seed: int) -> list[Image]:
    # Drawn by file name, so that a mirror with resized images gets the same split, and a new
    # image moves few others.
    def lot(image: Image) -> tuple[bytes, str]:
        ticket = f"{seed}/{part}/{image.label}/{image.path.name}".encode(errors="replace")
        return hashlib.sha256(ticket).digest(), image.digest

    classes: dict[tuple[str, int], list[Image]] = defaultdict(list)
    for image in images:
        if image.part == "train":
            classes[image.domain, image.label].append(image)

    # Decided per content, so that byte-identical images share a side even across classes and
    # domains. A tiny class keeps its images, and so their copies elsewhere.
    moves = {i.digest: False for c in classes.values() if len(c) < SMALLEST_SPLIT for i in c}
    for _, members in sorted(classes.items()):
        copies: dict[str, int] = defaultdict(int)
        for image in sorted(members, key=lot):
            copies[image.digest] += 1
        room = round(share * len(members)) - sum(n for d, n in copies.items() if moves.get(d))
        for content, count in copies.items():
            if content not in moves:
                moves[content] = count <= room
                room -= count * moves[content]
    return [replace(i, part=part) if i.part == "train" and moves[i.digest] else i for i in images]
