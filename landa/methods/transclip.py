"""TransCLIP (Zanella et al., NeurIPS 2024), in its zero-shot form."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import normalize

from landa.space import Range, Space
from landa.training.transduction import Gaussians, Transducing, scatter

FIRST_IMAGES = 8  # the most confident images of a class, from which its mean starts


@dataclass(frozen=True, kw_only=True)
class Transclip(Transducing):
    """TransCLIP: a mixture of Gaussians with one diagonal variance, held near zero-shot."""

    title = "TransCLIP"
    description = "zero-shot, with a Gaussian mixture and a graph on the target"
    space: ClassVar[Space] = {
        "lam": Range(0.25, 4.0, log=True),
        "likelihood_weight": Range(0.002, 0.2, log=True),
        "neighbours": Range(1, 10),
        "prompt_weight": Range(0.0, 2.0),
    }

    def start(self, x: Tensor, p: Tensor, text: Tensor) -> Gaussians:
        weights, rows = p.T.topk(min(FIRST_IMAGES, len(x)), dim=1)
        means = _direction((weights[..., None] * x[rows]).sum(dim=1))
        return means, torch.full_like(means, 1 / x.shape[1])

    def update(self, x: Tensor, q: Tensor, start: Gaussians) -> Gaussians:
        means = _direction(q.T @ x)
        return means, (scatter(x, q, means).sum(dim=0) / len(x)).expand_as(means)


def _direction(sums: Tensor) -> Tensor:
    """Scale rows to unit length, also those of a class whose probabilities are all tiny."""
    return normalize(sums.double(), eps=1e-100).float()
