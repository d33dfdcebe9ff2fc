"""The sizes of a data set, and random embeddings of those sizes on which a fit can be timed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.data.built_in import CATALOG
from harness.data.collection import ImageSet
from harness.data.splits import TEST_SHARE
from harness.embeddings.arrays import Block
from harness.spec.cell import CellPlan, Inputs

# Noise relative to the distance between class means. It makes the classes overlap a little, which
# matters for a method that trains until it converges.
NOISE = 3.0


@dataclass(frozen=True)
class Sizes:
    """A data set's number of classes, and its numbers of images by domain."""

    classes: int
    train: Mapping[str, int]
    test: Mapping[str, int]

    def sources(self, cell: CellPlan) -> list[int]:
        """Return the number of training images that the cell takes from each source."""
        counts = [self.train.get(source, self.classes) for source in cell.sources]
        return [min(count, cell.shots * self.classes) for count in counts] if cell.shots else counts

    def images(self, domains: set[str]) -> int:
        return sum(self.train.get(domain, 0) + self.test.get(domain, 0) for domain in domains)


def sizes_of(dataset: str, found: ImageSet | None) -> Sizes | None:
    """Count the images that were found, or else those of a complete built-in data set."""
    if found:
        train = Counter(image.domain for image in found.images if image.part != "test")
        test = Counter(image.domain for image in found.images if image.part == "test")
        return Sizes(len(found.classes), train, test)
    if not (builtin := CATALOG.get(dataset)) or not builtin.counts:
        return None
    tested = {domain: round(TEST_SHARE * count) for domain, count in builtin.counts.items()}
    rest = {domain: count - tested[domain] for domain, count in builtin.counts.items()}
    return Sizes(builtin.class_count, rest, tested)


def random_inputs(
    cell: CellPlan, counts: list[int], classes: int, d: int
) -> tuple[Inputs, dict[str, Block]]:
    """Draw the arrays that a refit of `cell` reads, with `counts` images in its sources."""
    rng = np.random.default_rng(0)
    means = rng.standard_normal((classes, d), np.float32) + rng.standard_normal(d, np.float32)

    def near(y: NDArray[Any], noise: float) -> NDArray[np.float32]:
        x = means[y] + noise * rng.standard_normal((len(y), d), np.float32)
        return np.asarray(x / np.linalg.norm(x, axis=1, keepdims=True))

    blocks: dict[str, Block] = {}
    for domain, count in zip((*cell.sources, cell.target), (*counts, max(counts)), strict=True):
        y = np.arange(count) % classes
        blocks[f"images {domain}"] = {"x": near(y, NOISE), "y": y}
    for text in ("", *cell.prompts, *cell.templates):
        blocks[f"text {text}"] = {"x": near(np.arange(classes), 1.0)}
    target = f"images {cell.target}"
    inputs = Inputs(
        train={source: f"images {source}" for source in cell.sources},
        test={cell.target: target},
        text={domain: f"text {domain}" for domain in cell.prompts},
        class_text="text ",
        prompt_text={template: f"text {template}" for template in cell.templates},
        labels={},
        unlabelled=target if cell.sees_target else None,
        generated={cell.target: target} if cell.generated else {},
    )
    return inputs, blocks
