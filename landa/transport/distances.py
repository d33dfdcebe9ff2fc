"""Exact transport distances, computed once a fit by POT, and what the paper builds on them."""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal

import torch
from torch import Tensor

from landa.task import Task
from landa.transport.entropic import Cost

Weighting = Literal["paper", "inverse", "uniform"]

# The exact solver is cubic, so Theorem 1's term is estimated on this many images a source.
BOUND_SAMPLE = 256


def wasserstein(a: Tensor, y_a: Tensor, b: Tensor, y_b: Tensor, cost: Cost) -> float:
    """Eq. 3: the unregularised distance between two labelled sets, in float64."""
    import ot  # Slow to import, and planning a sweep does not need it.

    matrix = cost(a.double(), y_a, b.double(), y_b)
    return float(ot.emd2([], [], matrix.cpu().numpy(), numItermax=10_000_000))


def source_weights(task: Task, cost: Cost, weighting: Weighting) -> list[float]:
    """The w_k of Eq. 9. As printed ("paper"), a source weighs more the farther its prompt is."""
    classes = torch.arange(len(task.class_text), device=task.device)
    power = {"paper": 1, "inverse": -1, "uniform": 0}[weighting]
    sizes = [
        wasserstein(source.text, classes, task.target.text, classes, cost) ** power
        for source in task.sources
    ]
    return [size / sum(sizes) for size in sizes]


def bound_term(
    extended: Sequence[Tensor], labels: Sequence[Tensor], weights: Sequence[float], cost: Cost
) -> float:
    """The part of Theorem 1's bound that training can change: Σ_{k<j} w_k w_j W(Q_k, Q_j)."""
    samples = []
    for z, y in zip(extended, labels, strict=True):
        # Evenly spaced in class order, so that the sample keeps the class proportions.
        places = torch.linspace(0, len(y) - 1, min(len(y), BOUND_SAMPLE), device=y.device)
        rows = y.argsort(stable=True)[places.round().long()]
        samples.append((z[rows], y[rows]))
    return sum(
        (
            weights[k] * weights[j] * wasserstein(*samples[k], *samples[j], cost)
            for k, j in combinations(range(len(samples)), 2)
        ),
        start=0.0,
    )
