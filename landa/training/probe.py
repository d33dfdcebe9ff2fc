"""The linear probe (the paper's Stage 2), trained on the published schedule or to convergence."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from landa.classifier import Linear
from landa.matmul import inner
from landa.method import Method
from landa.space import BatchSize, Choice, Count, Milestones, Positive, Range, Space, Weight
from landa.training.augmenters import random_start
from landa.training.batches import choose_batch, epochs
from landa.training.replay import replayed

PROBE_SPACE: Space = {
    "probe": Choice(("text", "converged")),
    "probe_lr": Range(1e-4, 3e-2, log=True),
    "probe_l2": Range(1e-7, 1e-2, log=True),
}
_SCHEDULE_PARAMETERS = {
    "probe_lr",
    "probe_epochs",
    "probe_milestones",
    "probe_decay",
    "probe_batch_size",
    "probe_epoch_steps",
    "probe_weight_decay",
}
_Loss = Callable[[Tensor, Tensor], Tensor]  # takes the logits and the labels


def probe_loss(
    logits: Tensor, y: Tensor, shares: Tensor, class_weights: Tensor | None = None
) -> Tensor:
    """Eq. 8: the sum of each view's mean cross-entropy, weighted by `shares`.

    A view is one version of the images' embeddings, and `logits` is (views, images, classes).
    LanDA's views are x and z, with shares ε and 1 − ε.
    """
    labels = y.repeat(len(logits))
    losses = cross_entropy(logits.flatten(0, 1), labels, class_weights, reduction="none")
    return losses.view(len(logits), -1).mean(dim=1) @ shares


def balancing_weights(y: Tensor, classes: int) -> Tensor:
    """Return inverse-frequency class weights, (classes,), scaled to average 1 over the images."""
    counts = y.bincount(minlength=classes)
    return len(y) / (counts.count_nonzero() * counts.clamp_min(1))


@dataclass(frozen=True, kw_only=True)
class Probing(Method):
    """Base class of methods that end in a linear probe, with its hyperparameters and training."""

    # "text" and "random" initialise the weights that way and train on the published schedule.
    # "converged" runs L-BFGS with an L2 penalty.
    probe: Literal["text", "converged", "random"] = "text"
    probe_lr: Positive = 0.001
    probe_epochs: Count = 10
    probe_milestones: Milestones = (1, 3, 5)
    probe_decay: Positive = 0.1
    probe_batch_size: BatchSize = "auto"
    probe_epoch_steps: Count = 32  # the steps per epoch that probe_batch_size="auto" aims for
    probe_weight_decay: Weight = 0.0
    probe_balanced: bool = False  # weight the classes by inverse frequency
    probe_scale: Positive = 100.0
    probe_l2: Positive = 1e-4

    def idle(self) -> set[str]:
        unused = {
            "text": {"probe_l2"},
            "random": {"probe_l2", "probe_scale"},
            "converged": _SCHEDULE_PARAMETERS | {"probe_scale"},
        }
        fixed_batch = set() if self.probe_batch_size == "auto" else {"probe_epoch_steps"}
        return super().idle() | unused[self.probe] | fixed_batch

    def fit_probe(
        self,
        views: Sequence[tuple[float, Tensor]],
        y: Tensor,
        class_text: Tensor,
        generator: torch.Generator,
    ) -> Linear:
        """Fit a probe to several views of the same images.

        Each view is a pair of a loss weight and embeddings, (images, d).
        """
        x = torch.stack([view for share, view in views if share > 0])
        shares = x.new_tensor([share for share, _ in views if share > 0])
        weights = balancing_weights(y, len(class_text)) if self.probe_balanced else None
        loss = partial(probe_loss, shares=shares, class_weights=weights)
        if self.probe == "converged":
            return fit_lbfgs(x, y, loss, len(class_text), self.probe_l2)
        if self.probe == "text":
            return self._fit_adamw(x, y, loss, class_text.clone(), self.probe_scale, generator)
        initial = random_start(x.shape[-1], (len(class_text), x.shape[-1]), generator)
        return self._fit_adamw(x, y, loss, initial.to(x.device), 1.0, generator)

    def _fit_adamw(
        self,
        x: Tensor,
        y: Tensor,
        loss_fn: _Loss,
        weight: Tensor,
        scale: float,
        generator: torch.Generator,
    ) -> Linear:
        bias = weight.new_zeros(len(weight), requires_grad=True)
        optimiser = torch.optim.AdamW(
            [weight.requires_grad_(), bias],
            self.probe_lr,
            weight_decay=self.probe_weight_decay,
            fused=True,
        )
        batch_size = choose_batch(self.probe_batch_size, len(y), self.probe_epoch_steps)
        history, stacked = [], x.flatten(0, 1)
        offsets = len(y) * torch.arange(len(x), device=x.device)[:, None]

        def step(rows: Tensor) -> Tensor:
            batch = stacked.index_select(0, (offsets + rows).flatten())  # a faster x[:, rows]
            logits = scale * (inner(batch, weight) + bias)
            loss = loss_fn(logits.view(len(x), len(rows), -1), y[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            return loss.detach() * len(rows)

        with replayed(step, optimiser) as take_step:
            for _ in epochs(optimiser, self.probe_epochs, self.probe_milestones, self.probe_decay):
                total = x.new_zeros(())
                order = torch.randperm(len(y), generator=generator).to(x.device)
                for rows in order.split(batch_size):
                    total += take_step(rows)
                history.append(total / len(y))
        return Linear(
            scale * weight.detach(),
            scale * bias.detach(),
            curves={"probe_loss": torch.stack(history).tolist()},
            diagnostics={"probe_steps": self.probe_epochs * math.ceil(len(y) / batch_size)},
        )


def fit_lbfgs(x: Tensor, y: Tensor, loss_fn: _Loss, classes: int, l2: float) -> Linear:
    """Minimise Eq. 8 + l2/2 · ‖W‖² with L-BFGS."""
    # Embeddings lie in a narrow cone, so L-BFGS converges slowly on them. Centring and whitening
    # keep the same minimum and reach it in a fraction of the iterations.
    centre = x.mean(dim=(0, 1))
    centred = x - centre
    rows = centred.flatten(0, 1)
    variances, axes = torch.linalg.eigh((inner(rows.T, rows.T) / len(rows)).double())
    basis = (axes * (variances.clamp_min(0) + 10 * classes * l2).rsqrt()).float()

    coordinates = x.new_zeros((classes, len(basis)), requires_grad=True)
    bias = x.new_zeros(classes, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [coordinates, bias],
        max_iter=500,
        tolerance_grad=1e-6,
        history_size=10,
        line_search_fn="strong_wolfe",
    )

    def objective() -> Tensor:
        weight = inner(coordinates, basis)
        return loss_fn(inner(centred, weight) + bias, y) + l2 / 2 * weight.square().sum()

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        loss = objective()
        loss.backward()
        return loss.detach()

    optimiser.step(evaluate)
    with torch.no_grad():
        weight = inner(coordinates, basis)
        curves = {"probe_loss": [objective().item()]}
        diagnostics = {"probe_iterations": optimiser.state[coordinates]["n_iter"]}
        return Linear(weight, bias - weight @ centre, curves=curves, diagnostics=diagnostics)
