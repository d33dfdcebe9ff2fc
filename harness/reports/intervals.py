"""An interval for a mean paired difference, over both test images and seeds.

Each source of error has a closed form for what resampling it would give, so a report needs no
random draws. docs/statistics.md has the reasoning.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

LEVEL = 0.95
POWER = 0.8
WIDEST = 10.0  # points: an inconclusive interval with a larger margin cannot inform
MOST_SEEDS = 100  # that a sweep can have
FEWEST_SEEDS = 3  # that are advised where the variance between seeds is unknown


@dataclass(frozen=True)
class Paired:
    """Two methods in one scenario."""

    test_set: Hashable  # equal where scenarios are scored on the same images, in the same order
    stream: Hashable  # equal where a seed stands for the same random numbers
    seeds: tuple[int, ...]
    # (seeds, images): 1 where only the first method is right, -1 where only the second is.
    outcomes: NDArray[np.int8]
    seeded: bool = True  # whether the seed moves either method


@dataclass(frozen=True)
class SeedVariance:
    variance: float
    streams: float  # their effective number: 1 if one of them has all the variance
    overlap: float  # from seeds that flip unrelated images: `image_variance` has that too

    def freedom(self, seeds: int) -> float:
        """The degrees of freedom with that many seeds.

        Satterthwaite's are (seeds − 1) · streams, which covers too little when a few seeds hide
        that one stream varies most. The exponent gives one stream's at two seeds, and tends to 1.
        """
        return (seeds - 1) * self.streams ** (1 - 2 / seeds) if seeds > 1 else 1.0


@dataclass(frozen=True)
class Interval:
    """In points of accuracy."""

    difference: float
    margin: float
    detectable: float  # the smallest true gain that would clear the margin about POWER of the time
    wants_seeds: bool  # the seeds widen it more than the images do
    one_seed: bool = False  # a seeded method ran once, so the margin leaves out its variance
    # If the interval cannot inform: how many seeds it would take, unless the images are too few.
    seeds_needed: int | None = None

    @property
    def low(self) -> float:
        return max(-100, self.difference - self.margin)

    @property
    def high(self) -> float:
        return min(100, self.difference + self.margin)

    @property
    def conclusive(self) -> bool:
        return not self.one_seed and abs(self.difference) > self.margin

    @property
    def informative(self) -> bool:
        return self.conclusive or (not self.one_seed and self.margin <= WIDEST)


def interval(scenarios: Sequence[Paired], comparisons: int = 1) -> Interval:
    """For the mean over `scenarios`. That many `comparisons` hold together, by Bonferroni."""
    seeds = seed_variance(scenarios)
    images = max(image_variance(scenarios) - seeds.overlap, 0.0)
    count = min(len(scenario.seeds) for scenario in scenarios)

    def quantile(chance: float, with_seeds: int = count) -> float:
        variance, freedom = seeds.variance * count / with_seeds, seeds.freedom(with_seeds)
        # A few seeds give a poor estimate of their own variance, which Student's t allows for.
        parts = (ndtri(chance) ** 2 * images, stdtrit(freedom, chance) ** 2 * variance)
        return 100 * math.sqrt(sum(parts))

    tail = 1 - (1 - LEVEL) / (2 * comparisons)
    found = Interval(
        difference=100 * float(np.mean([scenario.outcomes.mean() for scenario in scenarios])),
        margin=quantile(tail),
        detectable=quantile(tail) + quantile(POWER),
        wants_seeds=bool(quantile(tail) ** 2 > 2 * (100 * ndtri(tail)) ** 2 * images),
        one_seed=any(scenario.seeded and len(scenario.seeds) == 1 for scenario in scenarios),
    )
    if found.informative:
        return found
    if found.one_seed:
        return replace(found, seeds_needed=FEWEST_SEEDS)
    enough = (n for n in range(count + 1, MOST_SEEDS + 1) if quantile(tail, n) <= WIDEST)
    return replace(found, seeds_needed=next(enough, None))


def image_variance(scenarios: Sequence[Paired]) -> float:
    """From drawing other test images. Scenarios that share a test set get the same draw."""
    shared = defaultdict(list)
    for scenario in scenarios:
        shared[scenario.test_set].append(scenario.outcomes.mean(axis=0) / len(scenarios))
    variance = 0.0
    for members in shared.values():
        by_image, weight = np.sum(members, axis=0), len(members) / len(scenarios)
        # As if the methods differed on one image more: agreeing on a few images proves nothing.
        variance += by_image.var() / len(by_image) + (weight / len(by_image)) ** 2
    return variance


def seed_variance(scenarios: Sequence[Paired]) -> SeedVariance:
    """From drawing other seeds. Fits of one stream get the same draw, and others their own."""
    streams: dict[Hashable, dict[Hashable, NDArray[np.float64]]] = defaultdict(dict)
    for scenario in (scenario for scenario in scenarios if len(scenario.seeds) > 1):
        tables = streams[scenario.stream, scenario.seeds]
        share = scenario.outcomes / len(scenarios)
        tables[scenario.test_set] = tables.get(scenario.test_set, 0) + share
    variance = overlap = squares = 0.0
    for tables in streams.values():
        by_seed = np.sum([table.mean(axis=1) for table in tables.values()], axis=0)
        own = by_seed.var(ddof=1) / len(by_seed)
        variance, squares = variance + own, squares + own**2
        overlap += sum(_interaction(table) / table.size for table in tables.values())
    return SeedVariance(variance, variance**2 / squares if squares else 1.0, overlap)


def _interaction(table: NDArray[np.float64]) -> float:
    """The mean square that neither the seed nor the image explains."""
    residual = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    return float((residual**2).sum()) / max(1, (table.shape[0] - 1) * (table.shape[1] - 1))
