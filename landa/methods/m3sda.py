"""M3SDA (Peng et al., ICCV 2019), on frozen embeddings."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from landa.classifier import Average, Classifier
from landa.space import Range, Space, Weight
from landa.task import Task
from landa.training.aligning import Aligning, expert_loss
from landa.training.layers import Dense


def moment_distance(z: Tensor, order: int) -> Tensor:
    """The mean distance between E[z^order] of a source and the target, plus that of two sources.

    `z` is (sources + 1, batch, hidden), the target's last.
    """
    moments = z.pow(order).mean(dim=1)
    sources, target = moments[:-1], moments[-1]
    to_target = (sources - target).norm(dim=1).mean()
    return to_target + torch.pdist(sources).mean() if len(sources) > 1 else to_target


@dataclass(frozen=True, kw_only=True)
class M3sda(Aligning):
    """A classifier per source, on features whose first two moments agree between all domains."""

    title = "M3SDA"
    description = "moment matching between domains"
    version = 2
    space: ClassVar[Space] = {
        "lam": Range(1e-3, 1.0, log=True),
        "lr": Range(3e-5, 3e-3, log=True),
        "dropout": Range(0.0, 0.7),
    }

    lam: Weight = 0.5  # of the moments' distances

    def fit(self, task: Task, seed: int) -> Classifier:
        generator = torch.Generator(task.device).manual_seed(seed)
        sources, classes = len(task.sources), task.classes
        features = self.features(task, generator)
        experts = Dense(self.hidden, sources * classes, generator)

        def step(x: Tensor, y: Tensor) -> dict[str, Tensor]:
            z = features(x, task.precision)
            logits = experts(self.drop(z[:-1], generator)).unflatten(-1, (sources, classes))
            fit, first, second = (
                expert_loss(logits, y),
                moment_distance(z, 1),
                moment_distance(z, 2),
            )
            loss = fit + self.lam * (first + second)
            return {"loss": loss, "experts": fit, "first_moment": first, "second_moment": second}

        def head() -> Classifier:
            rows = (slice(k * classes, (k + 1) * classes) for k in range(sources))
            return Average([experts.frozen(own) for own in rows])

        return self.train(task, (features, experts), step, head, generator)
