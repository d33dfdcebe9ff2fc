"""InMaP (Qian et al., NeurIPS 2023)."""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from landa.classifier import Classifier, nearest_text
from landa.matmul import inner
from landa.space import Count, Positive, Range, Share, Space
from landa.task import Task
from landa.training.transduction import SourceFree


def rebalanced(logits: Tensor, gamma: float, rounds: int) -> Tensor:
    """Return probabilities whose class shares Sinkhorn has moved towards (Σ_i P_ic)^γ."""
    p = logits.double().softmax(dim=1)  # In float32, a class's whole column can round to zero.
    shares = p.sum(dim=0) ** gamma
    for _ in range(rounds):
        p *= shares / p.sum(dim=0)
        p /= p.sum(dim=1, keepdim=True)
    return p.float()


@dataclass(frozen=True, kw_only=True)
class Inmap(SourceFree):
    """InMaP: learns a vector for each class among the images, from zero-shot's pseudo-labels."""

    title = "InMaP"
    description = "a probe trained on the target, with zero-shot's pseudo-labels"
    space: ClassVar[Space] = {
        "gamma": Range(0.0, 1.0),
        "threshold": Range(0.3, 1.0),
        "temperature": Range(0.01, 0.1, log=True),
        "prompt_weight": Range(0.0, 2.0),
    }

    gamma: Share = 0.0  # 0 makes the classes equally frequent, and 1 keeps the predicted shares
    sinkhorn_rounds: Count = 20
    threshold: Share = 0.6  # a pseudo-label above this probability becomes certain
    temperature: Positive = 0.04
    steps: Count = 2000  # each on all the images
    lr: Positive = 10.0

    def fit(self, task: Task, seed: int) -> Classifier:
        x, weight = self.images(task), self.text(task, task.target.text)
        labels = rebalanced(task.logit_scale * inner(x, weight), self.gamma, self.sinkhorn_rounds)
        confidence, best = labels.max(dim=1, keepdim=True)
        labels = labels.where(confidence <= self.threshold, one_hot(best[:, 0], task.classes))
        rate, last_norm = x.new_tensor(self.lr), x.new_tensor(torch.inf)
        columns = x.T.contiguous()
        for _ in range(self.steps):
            errors = (inner(x, weight) / self.temperature).softmax(dim=1) - labels
            gradient = inner(columns, errors.T.contiguous()).T
            rate, last_norm = rate.where((norm := gradient.norm()) <= last_norm, rate / 2), norm
            weight = normalize(weight - rate * gradient / (len(x) * self.temperature))
        fit = nearest_text(weight.contiguous(), 1 / self.temperature)
        return replace(fit, diagnostics={"parameters": weight.numel()})
