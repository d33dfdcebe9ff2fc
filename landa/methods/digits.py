"""STEM, M3SDA and a source-only baseline, trained end to end on digits with STEM's network."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from landa.classifier import Average, Classifier
from landa.methods.m3sda import moment_distance
from landa.methods.stem_original import StemOriginal
from landa.space import Range, Space, Weight
from landa.task import Task
from landa.training.network_methods import DigitsMethod


@dataclass(frozen=True, kw_only=True)
class SourceOnlyDigits(DigitsMethod):
    """The network for digits, trained on the pooled sources without adaptation."""

    title = "Source only, end to end"
    description = "STEM's network for digits, trained on the sources alone"
    replays_steps = True
    space: ClassVar[Space] = {"lr": Range(3e-5, 3e-3, log=True)}

    def fit(self, task: Task, seed: int) -> Classifier:
        network = self.network(task, seed)
        head = network.head(task.classes)

        def step(x: Tensor, y: Tensor, _: Tensor) -> dict[str, Tensor]:
            logits = head(network(x.flatten(0, 1), track=True), track=True)
            return {"loss": cross_entropy(logits, y.flatten())}

        return self.train(task, network, (head,), step, head.frozen)


@dataclass(frozen=True, kw_only=True)
class M3sdaDigits(DigitsMethod):
    """M3SDA on the network for digits: a classifier per source, and two matched moments."""

    title = "M3SDA, end to end"
    description = "moment matching between domains, on STEM's network for digits"
    sees_target = True
    replays_steps = True
    space: ClassVar[Space] = {
        "lam": Range(1e-4, 0.1, log=True),
        "lr": Range(3e-5, 3e-3, log=True),
    }

    # The authors weight each of Digits-five's ten pairs of domains by 0.0005, and
    # `moment_distance` adds two means over pairs.
    lam: Weight = 0.0025

    def fit(self, task: Task, seed: int) -> Classifier:
        network = self.network(task, seed)
        experts = [network.head(task.classes) for _ in task.sources]

        def step(x: Tensor, y: Tensor, target: Tensor) -> dict[str, Tensor]:
            z = [network(batch, track=True) for batch in (*x, target[: self.batch_size])]
            own = [cross_entropy(h(z[k], track=True), y[k]) for k, h in enumerate(experts)]
            flat, supervised = torch.stack(z).flatten(2).float(), torch.stack(own).sum()
            first, second = moment_distance(flat, 1), moment_distance(flat, 2)
            return {
                "loss": supervised + self.lam * (first + second),
                "experts": supervised,
                "first_moment": first,
                "second_moment": second,
            }

        def head() -> Classifier:
            return Average([expert.frozen() for expert in experts])

        return self.train(task, network, experts, step, head)


@dataclass(frozen=True, kw_only=True)
class StemDigits(DigitsMethod, StemOriginal):
    """STEM on the network for digits, with the loss weights of its authors' code."""

    title = "STEM, end to end"
    description = "a student that mimics source experts, on STEM's network for digits"
    replays_steps = True

    beta: Weight = 0.1
    gamma: Weight = 0.1  # as in the supplement; the authors' configuration file has 0
