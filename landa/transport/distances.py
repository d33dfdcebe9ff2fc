"""Exact Wasserstein distances, and the source weights and error bound that depend on them.

They are computed once per fit, with POT.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal

import torch
from torch import Tensor

from landa.task import Task
from landa.transport.entropic import Cost

Weighting = Literal["paper", "inverse", "uniform"]

# The exact solver takes cubic time, so Theorem 1's term is estimated from this many images per
# source.
BOUND_SAMPLE = 256


def wasserstein(a: Tensor, y_a: Tensor, b: Tensor, y_b: Tensor, cost: Cost) -> float:
    """Eq. 3: the unregularised Wasserstein distance between two labelled sets, in float64."""
    import ot  # Imported here because it is slow to load and planning a sweep does not need it.

    matrix = cost(a.double(), y_a, b.double(), y_b)
    return float(ot.emd2([], [], matrix.cpu().numpy(), numItermax=10_000_000))


def source_weights(task: Task, cost: Cost, weighting: Weighting) -> list[float]:
    """Return the source weights w_k of Eq. 9.

    With "paper", the formula as printed, a source whose prompt is farther from the target's gets a
    larger weight.
    """
    classes = torch.arange(len(task.class_text), device=task.device)
    power = {"paper": 1, "inverse": -1, "uniform": 0}[weighting]
    scores = [
        wasserstein(source.text, classes, task.target.text, classes, cost) ** power
        for source in task.sources
    ]
    return [score / sum(scores) for score in scores]


def bound_term(
    extended: Sequence[Tensor], labels: Sequence[Tensor], weights: Sequence[float], cost: Cost
) -> float:
    """Estimate the part of Theorem 1's bound that training affects: Σ_{k<j} w_k w_j W(Q_k, Q_j)."""
    samples = []
    for z, y in zip(extended, labels, strict=True):
        # Sample evenly from the images sorted by class, to preserve the class proportions.
        positions = torch.linspace(0, len(y) - 1, min(len(y), BOUND_SAMPLE), device=y.device)
        rows = y.argsort(stable=True)[positions.round().long()]
        samples.append((z[rows], y[rows]))
    return sum(
        (
            weights[k] * weights[j] * wasserstein(*samples[k], *samples[j], cost)
            for k, j in combinations(range(len(samples)), 2)
        ),
        start=0.0,
    )
