"""Per-class train, validation and test splits, seeded by the data set and shared by all methods."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.data.keys import sha256_in
from harness.data.parts import Part

TEST_SHARE = 0.3
VALIDATION_SHARE = 0.15  # of the images that are not in the test split
SMALLEST_SPLIT = 4  # a class with fewer images in a domain goes entirely to train


@dataclass(frozen=True)
class Image:
    """An image file with its domain, label and split."""

    path: Path
    domain: str
    label: int
    digest: str  # the hash of the file's bytes, as `keys.image_key` gives it
    part: Part  # validation images are also trained on, except under source validation

    @property
    def sha256(self) -> str:
        return sha256_in(self.digest)


def split(images: Sequence[Image], seed: int) -> list[Image]:
    """Set aside test images and then validation images, in each domain that has none yet."""
    images = _set_aside(images, "test", TEST_SHARE, seed)
    return _set_aside(images, "validation", VALIDATION_SHARE, seed)


def as_target(images: Sequence[Image]) -> list[Image]:
    """Move the classes that are too small to split into the test part, for a target's `images`.

    No method trains on a target's labels, so such a class can be scored whole.
    """
    tested, contents = set[int](), defaultdict[int, set[str]](set)
    for image in images:
        contents[image.label].add(image.digest)
        if image.part == "test":
            tested.add(image.label)
    small = {label for label, own in contents.items() if len(own) < SMALLEST_SPLIT} - tested
    return [replace(image, part="test") if image.label in small else image for image in images]


def _set_aside(images: Sequence[Image], part: Part, share: float, seed: int) -> list[Image]:
    # Shuffle by a hash of the file name, so that a mirror with resized images gets the same split,
    # and adding an image moves few others.
    def shuffle_key(image: Image) -> tuple[bytes, str]:
        key = f"{seed}/{part}/{image.label}/{image.path.name}".encode(errors="replace")
        return hashlib.sha256(key).digest(), image.digest

    classes: dict[tuple[str, int], list[Image]] = defaultdict(list)
    official = {image.domain for image in images if image.part == part}

    def is_free(image: Image) -> bool:
        return image.part == "train" and image.domain not in official

    for image in images:
        if is_free(image):
            classes[image.domain, image.label].append(image)

    # Assign by digest, so that byte-identical images land in the same split, even across classes
    # and domains. Images of a class too small to split stay in train, and so do their duplicates.
    moves = {i.digest: False for c in classes.values() if len(c) < SMALLEST_SPLIT for i in c}
    for _, members in sorted(classes.items()):
        copies: dict[str, int] = defaultdict(int)
        for image in sorted(members, key=shuffle_key):
            copies[image.digest] += 1
        remaining = round(share * len(members)) - sum(n for d, n in copies.items() if moves.get(d))
        for content, count in copies.items():
            if content not in moves:
                moves[content] = count <= remaining
                remaining -= count * moves[content]
    return [replace(i, part=part) if is_free(i) and moves[i.digest] else i for i in images]
