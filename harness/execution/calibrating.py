"""Calibrate a fit's probabilities on held-out images, and check them on test images."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from harness.labels import pack
from harness.store.ledger import Calibration
from landa import Classifier
from landa.calibration import TEMPERATURES, best_temperature, calibration_error, with_temperature
from landa.classifier import checked_probabilities

SAMPLE = 2000  # images per domain; more would change a calibration error by a fraction of a point


class Scored(NamedTuple):
    """A classifier's outputs on one domain's labelled images."""

    y: Tensor
    predicted: Tensor
    sample: tuple[Tensor, Tensor] | None  # the probabilities and the labels of up to SAMPLE images


def sample_probabilities(
    classifier: Classifier, x: Tensor, y: Tensor, classes: int
) -> tuple[Tensor, Tensor] | None:
    """Return the probabilities and labels of evenly spaced images, or None if there are none.

    A user's classifier may predict classes without giving a distribution over them.
    """
    rows = torch.linspace(0, len(y) - 1, min(len(y), SAMPLE)).round().long()
    try:
        found = checked_probabilities(classifier, x[rows], classes).detach().float().cpu()
    except (NotImplementedError, ValueError):
        return None
    is_distribution = (found >= 0).all() and ((found.sum(dim=1) - 1).abs() < 0.02).all()
    return (found, y[rows].cpu()) if is_distribution else None


def calibrate(folds: Sequence[Scored]) -> Calibration | None:
    """Choose one temperature for the held-out images of all folds, and count their mistakes."""
    samples = [fold.sample for fold in folds if fold.sample]
    if not samples or len(samples) < len(folds):
        return None
    probabilities, y = (torch.cat(parts) for parts in zip(*samples, strict=True))
    temperature = best_temperature(probabilities, y)
    classes = probabilities.shape[1]
    pairs = torch.cat([fold.y * classes + fold.predicted for fold in folds]).cpu().numpy()
    found, counts = np.unique(pairs, return_counts=True)
    return Calibration(
        temperature=temperature,
        images=len(y),
        error_before=calibration_error(probabilities, y),
        error_after=calibration_error(with_temperature(probabilities, temperature), y),
        confusions=pack(np.concatenate([found // classes, found % classes, counts])),
    )


def errors_by_temperature(probabilities: Tensor, y: Tensor) -> list[float]:
    """Return the calibration error at each of TEMPERATURES, since the right one is found later."""
    return [
        round(calibration_error(with_temperature(probabilities, t), y), 2) for t in TEMPERATURES
    ]
