"""Temperature scaling (Guo et al., 2017), and the expected calibration error that measures it."""

from bisect import bisect_left
from itertools import pairwise

import torch
from torch import Tensor

# The temperatures to choose from, from 1/64 to 64 in steps of 19%.
TEMPERATURES = tuple(2 ** (step / 4) for step in range(-24, 25))
BINS = 15


def with_temperature(probabilities: Tensor, temperature: float) -> Tensor:
    """Divide the logits of `probabilities`, (images, classes), by `temperature`."""
    return probabilities if temperature == 1 else _log_scaled(probabilities, temperature).exp()


def best_temperature(probabilities: Tensor, y: Tensor) -> float:
    """Return the one of TEMPERATURES with the lowest cross-entropy on the labels `y`.

    One imaginary mistake is added to the images, as in Platt's scaling. Otherwise a few images that
    are all classified correctly would make the model certain of everything.
    """
    smoothing = 1 / (len(y) + 2)

    def loss(temperature: float) -> float:
        logits = _log_scaled(probabilities, temperature).double()
        return torch.nn.functional.cross_entropy(logits, y, label_smoothing=smoothing).item()

    # The loss has one minimum, so find the first temperature after which it rises.
    steps = list(pairwise(TEMPERATURES))
    return TEMPERATURES[bisect_left(steps, True, key=lambda step: loss(step[0]) < loss(step[1]))]


def calibration_error(probabilities: Tensor, y: Tensor) -> float:
    """The expected calibration error, in percentage points.

    Images are put in BINS equally wide bins by their highest probability. The error is the gap
    between that probability and the accuracy in each bin, averaged over the images.
    """
    confidence, predicted = probabilities.cpu().max(dim=1)
    bins = (confidence * BINS).long().clamp(0, BINS - 1)
    gaps = bins.bincount(confidence.double() - (predicted == y.cpu()).double())
    return 100 * gaps.abs().sum().item() / len(y)


def _log_scaled(probabilities: Tensor, temperature: float) -> Tensor:
    logits = probabilities.float().clamp_min(torch.finfo(torch.float32).tiny).log()
    return (logits / temperature).log_softmax(dim=1)
