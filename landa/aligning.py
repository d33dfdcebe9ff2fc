"""What STEM and M3SDA share: one dense layer, trained on the sources and the unlabelled target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from landa.augmenters import random_start
from landa.classifier import Classifier, Hidden, Linear
from landa.matmul import inner
from landa.method import Method
from landa.space import Allowed, Count, Positive
from landa.task import Task

SNAPSHOTS = 20
Rate = Annotated[float, Allowed("0 or more, and below 1", lambda v: 0 <= v < 1)]
# From a batch x (sources + 1, batch, d), the target's last, and the sources' labels
# (sources, batch) to named scalars. "loss" is minimised, and all of them are logged.
Step = Callable[[Tensor, Tensor], dict[str, Tensor]]


def expert_loss(logits: Tensor, y: Tensor) -> Tensor:
    """Σ_k CE(h_k(z), y) on source k. `logits` is (sources, batch, experts, classes)."""
    return len(y) * cross_entropy(logits.diagonal(dim1=0, dim2=2), y.T)


class Dense(nn.Module):
    """nn.Linear, started from a generator."""

    def __init__(self, inputs: int, outputs: int, generator: torch.Generator) -> None:
        super().__init__()
        self.weight = nn.Parameter(random_start(inputs, (outputs, inputs), generator))
        self.bias = nn.Parameter(random_start(inputs, (outputs,), generator))

    def forward(self, x: Tensor, precision: torch.dtype = torch.float32) -> Tensor:
        return inner(x.to(precision), self.weight.to(precision)) + self.bias

    def frozen(self, rows: slice = slice(None)) -> Linear:
        return Linear(self.weight[rows].detach().clone(), self.bias[rows].detach().clone())


@dataclass(frozen=True, kw_only=True)
class Aligning(Method):
    """The hyperparameters and the training of a method that sees the target's images."""

    sees_target = True
    reads_prompts = False

    hidden: Count = 256
    dropout: Rate = 0.5
    steps: Count = 20_000
    batch_size: Count = 60
    lr: Positive = 1e-4

    def needs_text(self) -> bool:
        return False

    def adam(self, *layers: nn.Module) -> torch.optim.Adam:
        weights = [weight for layer in layers for weight in layer.parameters()]
        return torch.optim.Adam(weights, self.lr, betas=(0.5, 0.999), fused=True)

    def drop(self, z: Tensor, generator: torch.Generator) -> Tensor:
        kept = torch.rand(z.shape, generator=generator, device=z.device) >= self.dropout
        return z * kept / (1 - self.dropout)

    def train(
        self,
        task: Task,
        layers: tuple[Dense, *tuple[Dense, ...]],
        step: Step,
        head: Callable[[], Classifier],
        generator: torch.Generator,
    ) -> Classifier:
        """Minimise `step` over `layers`. The first of them, and then `head`, is what predicts."""
        if task.unlabelled is None or not len(task.unlabelled):
            raise ValueError(f"{self.title} needs unlabelled images of the target")
        x, y = task.pooled()
        # Unit vectors have tiny coordinates. These get mean 0 and, over all of them, variance 1.
        x = torch.cat([x, task.unlabelled])
        centre = x.mean(dim=0)
        scale = x.sub_(centre).std().reciprocal()
        x *= scale
        sizes = y.new_tensor([*(len(s.y) for s in task.sources), len(task.unlabelled)])[:, None]
        starts, shape = sizes.cumsum(dim=0) - sizes, (len(sizes), self.batch_size)

        optimiser, history, snapshots = self.adam(*layers), [], {}
        marks = sorted({self.steps * part // SNAPSHOTS for part in range(SNAPSHOTS + 1)})
        for first, last in pairwise(marks):
            values = []
            for _ in range(first, last):
                draws = torch.randint(2**31, shape, generator=generator, device=x.device)
                rows = starts + draws % sizes
                terms = step(x.index_select(0, rows.flatten()).view(*shape, -1), y[rows[:-1]])
                optimiser.zero_grad()
                terms["loss"].backward()
                optimiser.step()
                values.append(torch.stack(list(terms.values())).detach())
            history.append(torch.stack(values).mean(dim=0))
            dense = layers[0].frozen()
            weight = scale * dense.weight
            snapshots[last] = Hidden(weight, dense.bias - weight @ centre, head())
        if not history[-1].isfinite().all():
            raise FloatingPointError("the fit diverged: its loss is not finite")
        return replace(
            snapshots[self.steps],
            curves=dict(zip(terms, torch.stack(history).T.tolist(), strict=True)),
            diagnostics={"parameters": sum(p.numel() for d in layers for p in d.parameters())},
            snapshots=snapshots,
        )
