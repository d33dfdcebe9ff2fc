"""Gaussian discriminant analysis added to zero-shot (Wang et al., ICLR 2024)."""

from dataclasses import dataclass
from typing import ClassVar

import torch

from landa.classifier import Classifier, Linear
from landa.method import Method
from landa.space import Range, Space, Weight
from landa.task import Task


@dataclass(frozen=True, kw_only=True)
class Gda(Method):
    """Gaussian discriminant analysis, with its logits added to the zero-shot logits.

    The logits are s x·t(c) + α (x·Aμ_c − μ_c·Aμ_c / 2), where A = d ((n − 1)Σ + tr(Σ) I)⁻¹ and s
    is the backbone's logit scale.
    """

    title = "GDA"
    description = "Gaussian discriminant analysis added to zero-shot"
    reads_prompts = False
    seeded = False
    space: ClassVar[Space] = {"alpha": Range(1e-4, 100.0, log=True)}

    alpha: Weight = 1.0

    def fit(self, task: Task, seed: int) -> Classifier:
        x, y = task.pooled()
        n, d = x.shape
        # Centring shifts all logits equally, and gives a class with no images the overall mean.
        centre = x.mean(dim=0)
        x = x - centre
        sums = [x[y == label].sum(dim=0) for label in range(task.classes)]
        means = torch.stack(sums) / y.bincount(minlength=task.classes).clamp_min(1)[:, None]
        x -= means[y]
        scatter = (x.T @ x).double()  # (n − 1)Σ
        ridge = scatter.trace() / max(1, n - 1) * torch.eye(d, device=x.device)
        weight = (
            self.alpha * d * means.double() @ torch.linalg.pinv(scatter + ridge, hermitian=True)
        )
        bias = -torch.linalg.vecdot(weight, (means / 2 + centre).double())
        head = Linear(task.logit_scale * task.class_text + weight.float(), bias.float())
        return Linear(head.weight, head.bias, diagnostics={"parameters": head.size})
