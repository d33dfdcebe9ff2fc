"""A user's NumPy arrays and tensors, checked and brought to the form that methods take."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

Array = Any  # a NumPy array or a tensor
MAX_CLASSES = 100_000  # where only the labels say how many there are


def as_embeddings(given: Array, what: str, d: int | None = None) -> Tensor:
    """Rows of unit length in float32. `what` names them in an error."""
    x = _as_tensor(given, f"{what} should be an array of numbers")
    if x.dim() != 2 or x.shape[1] != (d or x.shape[1]) or not x.shape[1]:
        raise ValueError(f"{what} should have the shape (n, {d or 'd'}), not {tuple(x.shape)}")
    x = x.float()
    if not (good := x.isfinite().all(dim=1) & x.any(dim=1)).all():
        raise ValueError(f"row {int(good.int().argmin())} of {what} is zero or not finite")
    return normalize(x, dim=1)


def as_labels(given: Array, what: str, count: int, classes: int | None) -> Tensor:
    """One whole number below `classes` for each of `count` images."""
    wanted = f"from 0 to {(classes or MAX_CLASSES) - 1:,}"
    refusal = f"{what} should be {count} whole numbers {wanted}, one for each image"
    labels = (y := _as_tensor(given, refusal)).long()
    outside = (labels != y) | (labels < 0) | (labels >= (classes or MAX_CLASSES))
    if y.shape != (count,) or outside.any():
        raise ValueError(refusal)
    return labels


def _as_tensor(given: Array, refusal: str) -> Tensor:
    if isinstance(given, Tensor):
        return given.detach()
    try:
        # Copied, since torch takes neither a reversed nor a read-only array as it is.
        return torch.as_tensor(given.__array__().copy() if hasattr(given, "__array__") else given)
    except (TypeError, ValueError):
        raise ValueError(refusal) from None
