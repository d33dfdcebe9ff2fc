"""Temperature scaling (Guo et al., 2017), and the expected calibration error that measures it."""

import math

import torch
from torch import Tensor

# The temperatures to choose from, from 1/64 to 64 in steps of 19%.
TEMPERATURES = tuple(2 ** (step / 4) for step in range(-24, 25))
BINS = 15


def with_temperature(probabilities: Tensor, temperature: float) -> Tensor:
    """Divide the logits of `probabilities`, (images, classes), by `temperature`."""
    return probabilities if temperature == 1 else _log_scaled(probabilities, temperature).exp()


def best_temperature(probabilities: Tensor, y: Tensor) -> float:
    """Return the most probable of TEMPERATURES, given the labels `y`.

    The prior on its logarithm is a standard normal. It keeps the temperature near 1 when there are
    few images, which would otherwise make a model that gets them all right certain of everything.
    """

    def loss(temperature: float) -> float:
        right = _log_scaled(probabilities, temperature).gather(1, y[:, None])
        return math.log(temperature) ** 2 / 2 - right.double().sum().item()

    return min(TEMPERATURES, key=loss)


def calibration_error(probabilities: Tensor, y: Tensor) -> float:
    """The expected calibration error, in percentage points.

    Images are put in BINS equally wide bins by their highest probability. The error is the gap
    between that probability and the accuracy in each bin, averaged over the images.
    """
    confidence, predicted = probabilities.cpu().max(dim=1)
    bins = (confidence * BINS).long().clamp(0, BINS - 1)
    gaps = bins.bincount(confidence.double() - (predicted == y.cpu()).double())
    return 100 * gaps.abs().sum().item() / len(y)


def log_probabilities(probabilities: Tensor) -> Tensor:
    """Take the logarithm, which stays finite for a probability that was rounded to zero."""
    return probabilities.float().clamp_min(torch.finfo(torch.float32).tiny).log()


def _log_scaled(probabilities: Tensor, temperature: float) -> Tensor:
    return (log_probabilities(probabilities) / temperature).log_softmax(dim=1)
