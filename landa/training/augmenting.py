"""The loop that trains the augmenters of LanDA and LADS, which the paper calls Stage 1."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import hardshrink

from landa.classifier import Curves
from landa.method import Method
from landa.space import BatchSize, Count, Milestones, Positive, Weight
from landa.task import Task
from landa.training.augmenters import Augmenters
from landa.training.batches import choose_batch, draw_epoch, epochs
from landa.training.descent import DescentStep
from landa.training.replay import replayed

# A function from a batch x (sources, batch, d), the augmenters' output on it and its labels
# (sources, batch) to named scalars. "loss" is minimised, and all scalars are logged.
Objective = Callable[[Tensor, Tensor, Tensor], dict[str, Tensor]]

FLUSH_EVERY = 100  # steps; in that time Adam's momentum shrinks by a factor of at most 4e4


@dataclass(frozen=True, kw_only=True)
class Augmenting(Method):
    """Base class of methods with augmenters. It holds their hyperparameters and training loop."""

    follows_prompts = True

    hidden_ratio: Positive = 0.5
    epochs: Count = 50
    batch_size: BatchSize = "auto"  # per source
    epoch_steps: Count = 32  # the number of steps per epoch that batch_size="auto" aims for
    lr: Positive = 0.01
    lr_milestones: Milestones = (5, 10, 15, 20, 30, 40)
    lr_decay: Positive = 0.5
    weight_decay: Weight = 0.0

    def idle(self) -> set[str]:
        return super().idle() | (set() if self.batch_size == "auto" else {"epoch_steps"})

    def augmenter_batch(self, task: Task) -> int:
        """Return the number of images per source in one training step."""
        largest = max(len(source.y) for source in task.sources)
        return choose_batch(self.batch_size, largest, self.epoch_steps)

    def augmenter_steps(self, task: Task) -> int:
        """Return the number of optimiser steps that `train_augmenters` takes on `task`."""
        largest = max(len(source.y) for source in task.sources)
        return self.epochs * math.ceil(largest / self.augmenter_batch(task))

    @abstractmethod
    def objective(self, task: Task, as_printed: bool = False) -> Objective:
        """Return the function that the augmenters are trained to minimise.

        With `as_printed`, each loss is computed directly from the tensor z, as in the paper,
        instead of from shared inner products. That is slower, and gives the same values up to
        rounding.
        """

    def train_augmenters(
        self, task: Task, objective: Objective, generator: torch.Generator
    ) -> tuple[Augmenters, Curves]:
        """Train new augmenters on `objective`, and return them with their loss curves.

        The curves are read only at the end, so that no step has to synchronise with the device.
        """
        x, y = task.pooled()
        sizes, d = [len(source.y) for source in task.sources], x.shape[1]
        hidden = max(1, round(self.hidden_ratio * d))
        augmenters = Augmenters(len(sizes), d, hidden, generator).to(task.device)
        # Without weight decay, AdamW is Adam.
        optimiser = torch.optim.AdamW(
            augmenters.parameters(), self.lr, weight_decay=self.weight_decay, fused=True
        )

        def terms(rows: Tensor) -> dict[str, Tensor]:
            batch = x.index_select(0, rows.flatten()).view(*rows.shape, d)  # a faster x[rows]
            return objective(batch, augmenters(batch, task.precision), y[rows])

        step = DescentStep(terms, optimiser)
        history, batch_size, step_counter = [], self.augmenter_batch(task), itertools.count(1)
        with replayed(step, optimiser, allowed=self.own_declaration("replays_steps")) as take_step:
            for _ in epochs(optimiser, self.epochs, self.lr_milestones, self.lr_decay):
                step_terms = []
                for rows in draw_epoch(sizes, batch_size, generator).to(task.device):
                    step_terms.append(take_step(rows))
                    if next(step_counter) % FLUSH_EVERY == 0:
                        _flush_momentum(optimiser)
                history.append(torch.stack(step_terms).mean(dim=0))
        curves = step.curves(history)
        if not math.isfinite(curves["loss"][-1]):
            raise FloatingPointError("the augmenters diverged: their loss is not finite")
        return augmenters.requires_grad_(False), curves


def _flush_momentum(optimiser: torch.optim.Optimizer) -> None:
    """Zero the momentum values that are too small to change a weight.

    The momentum of a dead ReLU unit decays to subnormal numbers, which make a CPU step twice as
    slow.
    """
    for state in optimiser.state.values():
        state["exp_avg"].copy_(hardshrink(state["exp_avg"], 1e-25))
