"""What STEM and M3SDA share: one dense layer, trained on the sources and the unlabelled target."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, leaky_relu

from landa.augmenters import random_start
from landa.classifier import Classifier, Hidden, Linear
from landa.matmul import inner
from landa.method import Method
from landa.space import Allowed, Count, Positive
from landa.task import Task

SNAPSHOTS = 20
# Of batch normalisation: a new batch's weight in the running statistics, and the least variance.
NORM_MOMENTUM, NORM_EPSILON = 0.01, 1e-5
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


class Features(Dense):
    """The shared layer: dense, optionally batch-normalised, and a leaky ReLU."""

    def __init__(
        self, inputs: int, outputs: int, generator: torch.Generator, batch_norm: bool, leak: float
    ) -> None:
        super().__init__(inputs, outputs, generator)
        self.leak = leak
        # With batch normalisation, `bias` is the shift that follows it.
        self.gain = nn.Parameter(torch.ones_like(self.bias)) if batch_norm else None
        # The running statistics, (domains, hidden) once a batch has been seen.
        self.mean, self.variance = (
            torch.zeros_like(self.bias)[None],
            torch.ones_like(self.bias)[None],
        )
        self.batches = 0

    def forward(
        self, x: Tensor, precision: torch.dtype = torch.float32, track: bool = True
    ) -> Tensor:
        """From (..., batch, d) to (..., batch, hidden). Each domain's batch is normalised apart.

        With `track`, each domain's running statistics move towards those of its batch.
        """
        if self.gain is None:
            return leaky_relu(super().forward(x, precision), self.leak)
        z = inner(x.to(precision), self.weight.to(precision)).float()
        mean = z.mean(dim=-2, keepdim=True)
        z = z - mean
        variance = z.square().mean(dim=-2, keepdim=True)
        if track:
            self.batches += 1
            share = max(NORM_MOMENTUM, 1 / self.batches)  # so that the start has no weight
            self.mean = self.mean.lerp(mean.detach().flatten(0, -2), share)
            self.variance = self.variance.lerp(variance.detach().flatten(0, -2), share)
        scale = self.gain * (variance + NORM_EPSILON).rsqrt()
        return leaky_relu(torch.addcmul(self.bias, z, scale), self.leak)

    def frozen(self, rows: slice = slice(None), domain: int = -1) -> Linear:
        """The affine map before the ReLU, with one domain's running statistics folded in."""
        dense = super().frozen(rows)
        if self.gain is None:
            return dense
        scale = (self.gain.detach() * (self.variance[domain] + NORM_EPSILON).rsqrt())[rows]
        return Linear(scale[:, None] * dense.weight, dense.bias - scale * self.mean[domain, rows])


class MovingAverage:
    """An exponential moving average of weights, corrected so that their start has no share."""

    def __init__(self, weights: Sequence[Tensor], decay: float) -> None:
        self._weights = [weight.detach() for weight in weights]
        self._means = [weight.clone() for weight in self._weights]
        self._decay, self._count = decay, 0

    def update(self) -> None:
        self._count += 1
        for mean, weight in zip(self._means, self._weights, strict=True):
            mean.lerp_(weight, (1 - self._decay) / (1 - self._decay**self._count))

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Put the averages in place of the weights for a while."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for mean, weight in zip(self._means, self._weights, strict=True):
            current = weight.clone()
            weight.copy_(mean)
            mean.copy_(current)


def batch_rows(
    labels: Sequence[Tensor], targets: int, batch: int, balanced: bool, generator: torch.Generator
) -> Iterator[Tensor]:
    """Endless batches of rows into the pooled sources and then the target, (sources + 1, batch).

    `labels` are the sources'. With `balanced`, a source's classes take turns to fill its batch.
    """
    device = generator.device
    strata = [y if balanced else torch.zeros_like(y) for y in labels]
    strata.append(labels[0].new_zeros(targets))
    width = 1 + max(int(own.max()) for own in strata)
    keys = torch.cat([domain * width + own for domain, own in enumerate(strata)])
    order, sizes = keys.argsort(stable=True), keys.unique(return_counts=True)[1]
    starts = sizes.cumsum(dim=0) - sizes
    counts = keys.new_tensor([len(own.unique()) for own in strata])[:, None]  # strata a domain
    firsts, turns = counts.cumsum(dim=0) - counts, torch.arange(batch, device=device)
    while True:
        draws = torch.randint(2**31, (len(strata), batch), generator=generator, device=device)
        chosen = firsts + turns % counts
        turns = turns + batch
        yield order[starts[chosen] + draws % sizes[chosen]]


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
    batch_norm: bool = True  # of the dense layer
    leak: Rate = 0.1  # its ReLU's slope below zero
    balanced: bool = True  # a source's batch holds its classes in equal numbers
    averaging: Rate = 0.998  # the decay of the moving average of the weights; 0 keeps the last

    def needs_text(self) -> bool:
        return False

    def features(self, task: Task, generator: torch.Generator) -> Features:
        d = task.sources[0].x.shape[1]
        batch_norm = self.batch_norm and self.batch_size > 1  # one image has no variance
        return Features(d, self.hidden, generator, batch_norm, self.leak)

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
        labels = [source.y for source in task.sources]
        batches = batch_rows(
            labels, len(task.unlabelled), self.batch_size, self.balanced, generator
        )
        weights = [weight for layer in layers for weight in layer.parameters()]
        average = MovingAverage(weights, self.averaging)

        def on_embeddings(dense: Linear) -> Hidden:
            weight = scale * dense.weight
            leak = getattr(layers[0], "leak", 0.0)  # a plain Dense is followed by a plain ReLU
            return Hidden(weight, dense.bias - weight @ centre, head(), leak)

        optimiser, history, snapshots = self.adam(*layers), [], {}
        marks = sorted({self.steps * part // SNAPSHOTS for part in range(SNAPSHOTS + 1)})
        for first, last in pairwise(marks):
            values = []
            for rows in islice(batches, last - first):
                terms = step(x.index_select(0, rows.flatten()).view(*rows.shape, -1), y[rows[:-1]])
                optimiser.zero_grad()
                terms["loss"].backward()
                optimiser.step()
                average.update()
                values.append(torch.stack(list(terms.values())).detach())
            history.append(torch.stack(values).mean(dim=0))
            with average.applied():
                snapshots[last] = on_embeddings(layers[0].frozen())
        if not history[-1].isfinite().all():
            raise FloatingPointError("the fit diverged: its loss is not finite")
        sources = {}
        if isinstance(shared := layers[0], Features) and shared.gain is not None:
            with average.applied():
                for k, source in enumerate(task.sources):
                    sources[source.name] = on_embeddings(shared.frozen(domain=k))
        return replace(
            snapshots[self.steps],
            sources=sources,
            curves=dict(zip(terms, torch.stack(history).T.tolist(), strict=True)),
            diagnostics={"parameters": sum(w.numel() for w in weights), "steps": self.steps},
            snapshots=snapshots,
        )
