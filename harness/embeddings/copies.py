"""Keep the copies of an image out of any fit that is scored on that image.

Two images are copies if their embeddings are equal. That covers identical files, identical pixels
in different files, and identical rows in a file of embeddings.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from harness.data.splits import Image
from harness.embeddings.cache import Vectors


class Copies:
    """Finds the copies among images that have been embedded."""

    def __init__(self, vectors: Vectors) -> None:
        self._vectors, self._identities = vectors, dict[str, bytes]()

    def without(self, images: Iterable[Image], scored: Iterable[Image]) -> list[Image]:
        """Return the `images` that are not copies of a `scored` one."""
        taken = set(map(self._identity, scored))
        return [image for image in images if self._identity(image) not in taken]

    def consistently_labelled(self, images: Sequence[Image]) -> list[Image]:
        """Return the `images` that have no copy with another label."""
        labels = defaultdict[bytes, set[int]](set)
        for image in images:
            labels[self._identity(image)].add(image.label)
        return [image for image in images if len(labels[self._identity(image)]) == 1]

    def in_one_place(self, images: Sequence[Image]) -> list[Image]:
        """Keep each image in one part of one source, since a trial scores one on the others.

        The validation part is preferred, and then the smaller source, which can spare fewer images.
        """
        sizes = Counter(image.domain for image in images)
        places: dict[bytes, tuple[str, str]] = {}
        for image in sorted(images, key=lambda i: (i.part == "train", sizes[i.domain], i.domain)):
            places.setdefault(self._identity(image), (image.domain, image.part))
        return [i for i in images if places[self._identity(i)] == (i.domain, i.part)]

    def _identity(self, image: Image) -> bytes:
        if image.digest not in self._identities:
            row = self._vectors.gather([image.digest])
            self._identities[image.digest] = hashlib.sha1(row.data, usedforsecurity=False).digest()
        return self._identities[image.digest]
