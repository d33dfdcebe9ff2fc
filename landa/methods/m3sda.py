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
    """Compute the distance between the domains' moments, E[z^order].

    It is the mean distance from a source to the target, plus the mean distance between two sources.
    `z` is (sources + 1, batch, hidden), with the target last.
    """
    moments = z.pow(order).mean(dim=1)
    sources, target = moments[:-1], moments[-1]
    to_target = (sources - target).norm(dim=1).mean()
    return to_target + torch.pdist(sources).mean() if len(sources) > 1 else to_target


@dataclass(frozen=True, kw_only=True)
class M3sda(Aligning):
    """M3SDA: one classifier per source, on features with two moments matched across domains."""

    title = "M3SDA"
    description = "moment matching between domains"
    version = 2
    replays_steps = True
    space: ClassVar[Space] = {
        "lam": Range(1e-3, 1.0, log=True),
        "lr": Range(3e-5, 3e-3, log=True),
        "dropout": Range(0.0, 0.7),
    }

    lam: Weight = 0.5  # the weight of the moment distances

    def fit(self, task: Task, seed: int) -> Classifier:
        generator = torch.Generator(task.device).manual_seed(seed)
        sources, classes = len(task.sources), task.classes
        features = self.features(task, generator)
        experts = Dense(self.hidden, sources * classes, generator)

        def step(x: Tensor, y: Tensor) -> dict[str, Tensor]:
            z = features(x, task.precision)
            logits = experts(self.drop(z[:-1], generator)).unflatten(-1, (sources, classes))
            supervised, first, second = (
                expert_loss(logits, y),
                moment_distance(z, 1),
                moment_distance(z, 2),
            )
            loss = supervised + self.lam * (first + second)
            return {
                "loss": loss,
                "experts": supervised,
                "first_moment": first,
                "second_moment": second,
            }

        def head() -> Classifier:
            rows = (slice(k * classes, (k + 1) * classes) for k in range(sources))
            return Average([experts.frozen(expert_rows) for expert_rows in rows])

        return self.train(task, features, (experts,), step, head, generator)
