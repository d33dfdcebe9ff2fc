"""Tip-Adapter and Tip-Adapter-F (Zhang et al., ECCV 2022)."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from landa.classifier import Classifier, nearest_text
from landa.space import Choice, Count, Positive, Range, Space, Weight
from landa.task import Task
from landa.training import few_shot
from landa.training.ensembling import Ensembling
from landa.training.few_shot import TextAndCache


@dataclass(frozen=True, kw_only=True)
class TipAdapter(Ensembling):
    """Tip-Adapter: the logits are s x·t(c) + α Σ exp(−β (1 − x·k)), over class c's images k."""

    title = "Tip-Adapter"
    description = "zero-shot, plus the similarity to cached source images"
    seeded = False  # Fine-tuning only shuffles the images, and always in the same way.
    space: ClassVar[Space] = {
        "alpha": Range(0.1, 50.0, log=True),
        "beta": Range(0.1, 50.0, log=True),
        "fine_tune": Choice((False, True)),
        "prompt_weight": Range(0.0, 2.0),
    }

    alpha: Weight = 1.17
    beta: Positive = 1.0
    cache_size: Count = 4096  # the most keys, unless that leaves under 16 for a class
    fine_tune: bool = False  # train the keys, which makes it Tip-Adapter-F
    epochs: Count = 20
    batch_size: Count = 256
    lr: Positive = 0.001

    def idle(self) -> set[str]:
        return set() if self.fine_tune else {"epochs", "batch_size", "lr"}

    def fit(self, task: Task, seed: int) -> Classifier:
        x, y = task.pooled()
        rows = few_shot.rows_by_class(y, self.cache_size)
        x, y = x[rows], y[rows]
        values = self.alpha * few_shot.image_weights(y) * one_hot(y, task.classes).T
        zero_shot = nearest_text(self.text(task, task.target.text), task.logit_scale)
        fit = TextAndCache(
            zero_shot.weight, x, values, self.beta, diagnostics={"parameters": x.numel()}
        )
        fit = self._fine_tuned(fit, y) if self.fine_tune else fit
        return few_shot.keeping_unseen(fit, zero_shot, y)

    def _fine_tuned(self, cache: TextAndCache, y: Tensor) -> TextAndCache:
        """Train the keys on the cached images. Each image's own key stays in the sum."""
        x, trained = cache.keys, replace(cache, keys=cache.keys.clone().requires_grad_())
        optimiser = torch.optim.AdamW([trained.keys], self.lr, eps=1e-4, fused=True)
        batches = few_shot.balanced_batches(y, self.batch_size, torch.Generator().manual_seed(0))
        steps, losses = self.epochs * math.ceil(len(y) / self.batch_size), []
        for _, rows in zip(few_shot.cosine_rates(optimiser, steps), batches, strict=False):
            loss = cross_entropy(trained.logits(x[rows]), y[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())
        return replace(
            cache,
            keys=trained.keys.detach(),
            curves={"loss": few_shot.mean_curve(losses)},
            diagnostics=cache.diagnostics | {"steps": steps},
        )
