"""Calibrate a fit's probabilities on held-out images, and check them on test images."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load, save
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


def percent_correct(predicted: Tensor, y: Tensor) -> float:
    return 100 * int((predicted == y).sum()) / len(y)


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


def _joined_samples(folds: Sequence[Scored]) -> tuple[Tensor, Tensor] | None:
    samples = [fold.sample for fold in folds if fold.sample]
    if not samples or len(samples) < len(folds):
        return None
    probabilities, labels = zip(*samples, strict=True)
    return torch.cat(probabilities), torch.cat(labels)


def dump_samples(folds: Sequence[Scored]) -> bytes | None:
    """Serialise the probabilities and labels of all folds, from which an average is calibrated."""
    sample = _joined_samples(folds)
    return sample and save({"probabilities": sample[0], "y": sample[1]})


def load_samples(content: bytes) -> tuple[Tensor, Tensor]:
    arrays = load(content)
    return arrays["probabilities"], arrays["y"]


def calibrate(folds: Sequence[Scored]) -> Calibration | None:
    """Choose one temperature for the held-out images of all folds, and count their mistakes."""
    if not (sample := _joined_samples(folds)):
        return None
    probabilities, y = sample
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
