"""Whether a result agrees with the LanDA paper's figure, within the sampling error.

docs/paper.md explains the method.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from harness.labels import unpack
from harness.paper import TEST_SHARE, Panel
from harness.reports.frames import first_cell
from harness.reports.statistics.intervals import LEVEL


class Agreement(NamedTuple):
    difference: float  # ours minus the published figure, in points
    margin: float

    @property
    def holds(self) -> bool:
        return abs(self.difference) <= self.margin


def agreements(refits: pd.DataFrame, panel: Panel, row: str) -> list[Agreement]:
    """Compare one cell's refits with a published row: its sources, its target, and EXT.

    The list is empty unless every refit has finished.
    """
    if not refits.complete.all():
        return []
    printed, labels = panel.rows[row], first_cell(refits).inputs.labels
    found, variances = [], []
    for domain in (*panel.sources, panel.target):
        ours = [result.accuracy[domain] for result in refits.result]
        accuracy, images = (np.mean(ours) + printed[domain]) / 2, len(unpack(labels[domain]))
        variances.append(image_variance(accuracy, images, TEST_SHARE.get(panel.dataset)))
        found.append(agreement(ours, printed[domain], variances[-1]))
    of_extended = (sum(variances[:-1]) / len(panel.sources) ** 2 + variances[-1]) / 4
    return [*found, agreement(list(refits.extended), printed["EXT"], of_extended)]


def image_variance(accuracy: float, images: int, share: float | None) -> float:
    """The variance, in squared points, of a difference that is due to the test images.

    `share` is the part of a domain that each of two random splits scores. If it is None, both
    score the same images, and the variance is that of a single figure.
    """
    # Two more right and two more wrong, as in Agresti and Coull, give 100% a variance too.
    p = (accuracy / 100 * images + 2) / (images + 4)
    return 100**2 * p * (1 - p) / images * (1 if share is None else 2 * (1 - share))


def agreement(by_seed: Sequence[float], published: float, of_images: float) -> Agreement:
    """Compare the mean over seeds with a single published run, which varies as one seed does."""
    tail, seeds = (1 + LEVEL) / 2, len(by_seed)
    square = ndtri(tail) ** 2 * of_images
    if seeds > 1:
        square += stdtrit(seeds - 1, tail) ** 2 * np.var(by_seed, ddof=1) * (1 + 1 / seeds)
    return Agreement(float(np.mean(by_seed)) - published, math.sqrt(square))
