"""The domain and class alignment losses. Each returns one batch mean per source, (sources,)."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from landa.losses.products import Augmented, displacement, text_products
from landa.task import Task


def text_directions(task: Task) -> Tensor:
    """Return the unit vectors along t(P, c) − t(k, c), (sources, classes, d)."""
    shifts = torch.stack([task.target.text - source.text for source in task.sources])
    for source, shift in zip(task.sources, shifts, strict=True):
        # Use a tolerance, because the same prompt embedded in two batches can differ by rounding.
        if shift.norm(dim=-1).min() < 1e-5:
            raise ValueError(
                f"the prompts of {source.name} and {task.target.name} have the same embedding, "
                "so there is no direction to follow; describe the two domains differently"
            )
    return normalize(shifts, dim=-1)


def domain_alignment(x: Tensor, z: Augmented, y: Tensor, directions: Tensor) -> Tensor:
    """The domain alignment loss, Eq. 1: 1 − cos(z − x, t(P, y) − t(k, y)).

    `x` and `z` are (sources, batch, d), `y` is (sources, batch), and `directions` is what
    `text_directions` returns.
    """
    distance, along_direction = displacement(x, z, y, directions)
    cosine = along_direction / distance
    return (1 - cosine).mean(dim=1)


def class_alignment(
    z: Augmented, y: Tensor, text: Tensor, logit_scale: float, class_weights: Tensor | None = None
) -> Tensor:
    """The class alignment loss, Eq. 2: the cross-entropy of the logits s · z·t(c).

    `class_weights` is (sources, classes).
    """
    logits = logit_scale * text_products(z, text)
    losses = cross_entropy(logits.flatten(0, -2), y.flatten(), reduction="none").view_as(y)
    if class_weights is None:
        return losses.mean(dim=1)
    weights = class_weights.gather(1, y)
    return (weights * losses).sum(dim=1) / weights.sum(dim=1)


def inverse_frequencies(task: Task) -> Tensor:
    """Return the inverse-frequency class weights that LADS uses, (sources, classes)."""
    counts = [source.y.bincount(minlength=len(task.class_text)) for source in task.sources]
    return 1 / torch.stack(counts).clamp_min(1)
