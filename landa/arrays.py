"""Validation of a user's NumPy arrays and tensors, and conversion to what methods expect."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

Array = Any  # a NumPy array or a tensor
MAX_CLASSES = 100_000  # the limit on labels when the number of classes is inferred from them
# The accepted lengths of an embedding. Beyond them, `normalize` does not reach unit length.
MIN_LENGTH, MAX_LENGTH = 1e-12, 1e18


def as_embeddings(given: Array, what: str, d: int | None = None) -> Tensor:
    """Validate embeddings and return them as unit-length float32 rows. Errors call them `what`."""
    x = _as_tensor(given, f"{what} should be an array of numbers")
    if x.dim() != 2 or x.shape[1] != (d or x.shape[1]) or not x.shape[1]:
        raise ValueError(f"{what} should have the shape (n, {d or 'd'}), not {tuple(x.shape)}")
    if not (valid := x.isfinite().all(dim=1) & x.any(dim=1)).all():
        raise ValueError(f"row {int(valid.int().argmin())} of {what} is zero or not finite")
    lengths = (x := x.float()).norm(dim=1)
    if not (valid := (lengths >= MIN_LENGTH) & (lengths <= MAX_LENGTH)).all():
        raise ValueError(
            f"row {int(valid.int().argmin())} of {what} has a length outside {MIN_LENGTH:g} to "
            f"{MAX_LENGTH:g}, so it is probably damaged or a placeholder for a missing value"
        )
    return normalize(x, dim=1)


def as_labels(given: Array, what: str, count: int, classes: int | None) -> Tensor:
    """Validate that there are `count` integer labels in [0, classes), and return them as int64.

    A single column or row, as MATLAB stores a vector, is accepted too.
    """
    bounds = f"from 0 to {(classes or MAX_CLASSES) - 1:,}"
    message = f"{what} should be {count} whole numbers {bounds}, one for each image"
    y = _as_tensor(given, message)
    if y.shape not in ((count,), (count, 1), (1, count)):
        raise ValueError(f"{message}, but its shape is {tuple(y.shape)}")
    labels = (y := y.flatten()).long()
    invalid = (labels != y) | (labels < 0) | (labels >= (classes or MAX_CLASSES))
    if invalid.any():
        from_one = labels.min() >= 1 and labels.max() == classes
        advice = "; if they count from 1, subtract 1" if from_one else ""
        raise ValueError(f"{message}, but it holds {y[invalid][0].item()}{advice}")
    return labels


def _as_tensor(given: Array, message: str) -> Tensor:
    if isinstance(given, Tensor):
        return given.detach()
    try:
        # Copy the array, because torch does not accept reversed or read-only arrays.
        return torch.as_tensor(given.__array__().copy() if hasattr(given, "__array__") else given)
    except (TypeError, ValueError):
        raise ValueError(message) from None
