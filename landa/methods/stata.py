"""StatA (Zanella et al., CVPR 2025)."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor
from torch.nn.functional import normalize

from landa.space import Positive, Range, Space
from landa.training.transduction import Gaussians, Transducing, scatter


@dataclass(frozen=True, kw_only=True)
class Stata(Transducing):
    """StatA: TransCLIP with a variance for each class, and Gaussians anchored to the text."""

    title = "StatA"
    description = "zero-shot, with a Gaussian mixture on the target that is anchored to the text"
    space: ClassVar[Space] = {
        "alpha": Range(0.1, 100.0, log=True),
        "lam": Range(0.25, 4.0, log=True),
        "likelihood_weight": Range(0.002, 0.2, log=True),
        "prompt_weight": Range(0.0, 2.0),
    }

    alpha: Positive = 1.0  # the number of images that a class's anchor counts as

    def start(self, x: Tensor, p: Tensor, text: Tensor) -> Gaussians:
        return text, (scatter(x, p, text).sum(dim=0) / len(x)).expand_as(text)

    def update(self, x: Tensor, q: Tensor, start: Gaussians) -> Gaussians:
        text, anchor = start
        counts = q.argmax(dim=1).bincount(minlength=len(text))[:, None]
        share = counts / (counts + self.alpha)
        means = normalize(text.lerp(normalize(q.T @ x), share))
        observed = scatter(x, q, means) / q.sum(dim=0).clamp_min(1e-12)[:, None]
        return means, (anchor + (text - means).square()).lerp(observed, share)
