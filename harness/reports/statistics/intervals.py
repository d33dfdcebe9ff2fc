"""Confidence intervals for a mean paired difference in accuracy, over test images and seeds.

The variance that resampling would estimate has a closed form for both sources of error, so a report
needs no random numbers. docs/statistics.md explains the method.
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
MAX_MARGIN = 10.0  # in points; an inconclusive interval with a larger margin is not printed
MAX_SEEDS = 100  # the most that a sweep can have
MIN_SEEDS = 3  # recommended when the variance between seeds is unknown


@dataclass(frozen=True)
class Redrawn:
    """The outcomes of a scenario whose test part is drawn anew for each seed."""

    by_seed: tuple[float, ...]  # the mean outcome
    share: float  # of the target's images that one seed scores


@dataclass(frozen=True)
class Paired:
    """The paired per-image outcomes of two methods in one scenario."""

    test_set: Hashable  # equal for scenarios scored on the same images, in the same order
    stream: Hashable  # equal for scenarios in which a seed gives the same random numbers
    seeds: tuple[int, ...]
    # (seeds, images): 1 where only the first method is right, -1 where only the second is.
    outcomes: NDArray[np.int8]
    seeded: bool = True  # whether the seed affects either method
    # If each seed scores another sample of the target's images, `outcomes` has only the first's.
    redrawn: Redrawn | None = None

    @property
    def by_seed(self) -> NDArray[np.float64]:
        """The mean outcome of each seed."""
        return np.array(self.redrawn.by_seed) if self.redrawn else self.outcomes.mean(axis=1)


@dataclass(frozen=True)
class SeedVariance:
    variance: float
    streams: float  # the effective number of random streams: 1 if one has all the variance
    overlap: float  # the seed-by-image interaction, which `image_variance` also includes

    def degrees_of_freedom(self, seeds: int) -> float:
        """The degrees of freedom of Student's t for this number of seeds.

        Satterthwaite's formula, (seeds − 1) · streams, gives too little coverage when few seeds
        hide that one stream dominates the variance. The exponent used here is 0 at two seeds, as if
        there were one stream, and tends to 1 as seeds are added.
        """
        return (seeds - 1) * self.streams ** (1 - 2 / seeds) if seeds > 1 else 1.0


@dataclass(frozen=True)
class Interval:
    """A confidence interval for a difference, in points of accuracy."""

    difference: float
    margin: float
    detectable: float  # the smallest true gain that exceeds the margin with probability about POWER
    limited_by_seeds: bool  # the seeds contribute more to the margin than the images do
    one_seed: bool = False  # a seeded method ran once, so the margin omits the seed variance
    # For an uninformative interval, the number of seeds that would make it informative. None if
    # more test images are needed.
    seeds_needed: int | None = None

    @property
    def low(self) -> float:
        return max(-100, self.difference - self.margin)

    @property
    def high(self) -> float:
        return min(100, self.difference + self.margin)

    @property
    def conclusive(self) -> bool:
        """Whether the interval excludes zero. Never true if a seeded method ran only once."""
        return not self.one_seed and abs(self.difference) > self.margin

    @property
    def informative(self) -> bool:
        """Whether the interval is conclusive, or at least narrow enough to print."""
        return self.conclusive or (not self.one_seed and self.margin <= MAX_MARGIN)


def interval(scenarios: Sequence[Paired], comparisons: int = 1) -> Interval:
    """The interval for the mean over `scenarios`, Bonferroni-corrected for `comparisons`."""
    seeds = seed_variance(scenarios)
    images = max(image_variance(scenarios) - seeds.overlap, 0.0)
    count = min(len(scenario.seeds) for scenario in scenarios)

    def quantile(probability: float, with_seeds: int = count) -> float:
        variance, df = seeds.variance * count / with_seeds, seeds.degrees_of_freedom(with_seeds)
        # Student's t accounts for estimating the seed variance from only a few seeds.
        parts = (ndtri(probability) ** 2 * images, stdtrit(df, probability) ** 2 * variance)
        return 100 * math.sqrt(sum(parts))

    tail = 1 - (1 - LEVEL) / (2 * comparisons)
    found = Interval(
        difference=100 * float(np.mean([scenario.by_seed.mean() for scenario in scenarios])),
        margin=quantile(tail),
        detectable=quantile(tail) + quantile(POWER),
        limited_by_seeds=bool(quantile(tail) ** 2 > 2 * (100 * ndtri(tail)) ** 2 * images),
        one_seed=any(scenario.seeded and len(scenario.seeds) == 1 for scenario in scenarios),
    )
    if found.informative:
        return found
    if found.one_seed:
        return replace(found, seeds_needed=MIN_SEEDS)
    enough = (n for n in range(count + 1, MAX_SEEDS + 1) if quantile(tail, n) <= MAX_MARGIN)
    return replace(found, seeds_needed=next(enough, None))


def image_variance(scenarios: Sequence[Paired]) -> float:
    """The variance due to sampling test images. Scenarios with one test set share the sample."""
    shared = defaultdict(list)
    for scenario in scenarios:
        shared[scenario.test_set].append(scenario)
    variance = 0.0
    for members in shared.values():
        by_image = np.sum([one.outcomes.mean(axis=0) for one in members], axis=0) / len(scenarios)
        # Redrawn parts vary around the mean of all the target's images, and the variance between
        # seeds has that variation. What is left is the error of that mean.
        size = len(by_image) / (members[0].redrawn.share if members[0].redrawn else 1)
        # Add the variance of one extra disagreement, so that agreement on a small test set does not
        # give a zero margin.
        variance += by_image.var() / size + (len(members) / len(scenarios) / size) ** 2
    return variance


def seed_variance(scenarios: Sequence[Paired]) -> SeedVariance:
    """The variance due to sampling seeds. Only fits in the same stream share the sample."""
    streams: dict[Hashable, list[Paired]] = defaultdict(list)
    for scenario in (scenario for scenario in scenarios if len(scenario.seeds) > 1):
        streams[scenario.stream, scenario.seeds].append(scenario)
    variance = overlap = squares = 0.0
    for members in streams.values():
        by_seed = np.sum([one.by_seed for one in members], axis=0) / len(scenarios)
        own = by_seed.var(ddof=1) / len(by_seed)
        variance, squares = variance + own, squares + own**2
        tables: dict[Hashable, NDArray[np.float64]] = {}
        for one in (one for one in members if not one.redrawn):
            tables[one.test_set] = tables.get(one.test_set, 0) + one.outcomes / len(scenarios)
        overlap += sum(_interaction(table) / table.size for table in tables.values())
    return SeedVariance(variance, variance**2 / squares if squares else 1.0, overlap)


def _interaction(table: NDArray[np.float64]) -> float:
    """The mean square of the residual after removing the seed and image effects."""
    residual = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    return float((residual**2).sum()) / max(1, (table.shape[0] - 1) * (table.shape[1] - 1))
