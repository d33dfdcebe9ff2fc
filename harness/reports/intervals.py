"""An interval for a mean paired difference, over both test images and seeds.

Each source of error has a closed form for what resampling it would give, so a report needs no
random draws. docs/statistics.md has the reasoning.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

LEVEL = 0.95
POWER = 0.8


@dataclass(frozen=True)
class Paired:
    """Two methods in one scenario."""

    test_set: Hashable  # equal where scenarios are scored on the same images, in the same order
    seeds: tuple[int, ...]
    # (seeds, images): 1 where only the first method is right, -1 where only the second is.
    outcomes: NDArray[np.int8]


@dataclass(frozen=True)
class Interval:
    """In points of accuracy."""

    difference: float
    margin: float
    detectable: float  # the smallest true gain that would clear the margin with a chance of POWER
    wants_seeds: bool  # the seeds widen it more than the images do

    @property
    def low(self) -> float:
        return max(-100, self.difference - self.margin)

    @property
    def high(self) -> float:
        return min(100, self.difference + self.margin)

    @property
    def conclusive(self) -> bool:
        return abs(self.difference) > self.margin


def interval(scenarios: Sequence[Paired], comparisons: int = 1) -> Interval:
    """For the mean over `scenarios`. That many `comparisons` hold together, by Bonferroni."""
    tail = 1 - (1 - LEVEL) / (2 * comparisons)
    images, seeds = image_variance(scenarios), seed_variances(scenarios)
    of_images = ndtri(tail) ** 2 * images
    # A few seeds give a poor estimate of their own variance, which Student's t allows for.
    of_seeds = sum(stdtrit(len(s) - 1, tail) ** 2 * variance for s, variance in seeds.items())
    margin, error = math.sqrt(of_images + of_seeds), math.sqrt(images + sum(seeds.values()))
    return Interval(
        difference=100 * float(np.mean([scenario.outcomes.mean() for scenario in scenarios])),
        margin=100 * margin,
        detectable=100 * (margin + ndtri(POWER) * error),
        wants_seeds=bool(of_seeds > of_images),
    )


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


def seed_variances(scenarios: Sequence[Paired]) -> dict[tuple[int, ...], float]:
    """From drawing other seeds, for each set of them. Scenarios that share it get the same draw."""
    shared: dict[tuple[int, ...], dict[Hashable, NDArray[np.float64]]] = defaultdict(dict)
    for scenario in (scenario for scenario in scenarios if len(scenario.seeds) > 1):
        tables = shared[scenario.seeds]
        share = scenario.outcomes / len(scenarios)
        tables[scenario.test_set] = tables.get(scenario.test_set, 0) + share
    variances = {}
    for seeds, tables in shared.items():
        between = np.sum([table.mean(axis=1) for table in tables.values()], axis=0).var(ddof=1)
        # A seed that merely flips other images is noise that `image_variance` has counted already.
        counted = sum(_interaction(table) / table.shape[1] for table in tables.values())
        variances[seeds] = max(0.0, between - counted) / len(seeds)
    return variances


def _interaction(table: NDArray[np.float64]) -> float:
    """The mean square that neither the seed nor the image explains."""
    residual = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    return float((residual**2).sum()) / max(1, (table.shape[0] - 1) * (table.shape[1] - 1))
