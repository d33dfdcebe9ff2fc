"""Training shared by STEM and M3SDA: one dense layer, fitted on sources and unlabelled target."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from landa.classifier import Classifier, Hidden, Linear
from landa.method import Method
from landa.space import Allowed, Count, Positive
from landa.task import Task
from landa.training import stepping
from landa.training.layers import Dense, Features, MovingAverage

SNAPSHOTS = stepping.SNAPSHOTS
Rate = Annotated[float, Allowed("0 or more, and below 1", lambda v: 0 <= v < 1)]
# A function from a batch and its source labels, (sources, batch), to named scalars. The batch is
# (sources + 1, batch, d), with the target last. "loss" is minimised, and all scalars are logged.
Step = Callable[[Tensor, Tensor], dict[str, Tensor]]


def expert_loss(logits: Tensor, y: Tensor) -> Tensor:
    """Sum each expert's cross-entropy on its own source: Σ_k CE(h_k(z), y).

    `logits` is (sources, batch, experts, classes).
    """
    return len(y) * cross_entropy(logits.diagonal(dim1=0, dim2=2), y.T)


def batch_rows(
    labels: Sequence[Tensor], targets: int, batch: int, balanced: bool, generator: torch.Generator
) -> Iterator[Tensor]:
    """Yield batches of row indices, (sources + 1, batch), indefinitely.

    The indices refer to the pooled sources followed by the `targets` target images. `labels` holds
    each source's labels. With `balanced`, a source's batch cycles through its classes.
    """
    device = generator.device
    strata = [y if balanced else torch.zeros_like(y) for y in labels]
    strata.append(labels[0].new_zeros(targets))
    width = 1 + max(int(ids.max()) for ids in strata)
    keys = torch.cat([domain * width + ids for domain, ids in enumerate(strata)])
    order, sizes = keys.argsort(stable=True), keys.unique(return_counts=True)[1]
    starts = sizes.cumsum(dim=0) - sizes
    counts = keys.new_tensor([len(ids.unique()) for ids in strata])[:, None]  # per domain
    first_strata, positions = counts.cumsum(dim=0) - counts, torch.arange(batch, device=device)
    while True:
        draws = torch.randint(2**31, (len(strata), batch), generator=generator, device=device)
        chosen = first_strata + positions % counts
        positions = positions + batch
        yield order[starts[chosen] + draws % sizes[chosen]]


@dataclass(frozen=True, kw_only=True)
class Aligning(Method):
    """Base class of methods that train on the sources and on unlabelled target images."""

    sees_target = True
    reads_prompts = False

    hidden: Count = 256
    dropout: Rate = 0.5
    steps: Count = 20_000
    batch_size: Count = 60
    lr: Positive = 1e-4
    batch_norm: bool = True  # whether the dense layer is batch-normalised
    leak: Rate = 0.1  # the negative slope of the dense layer's leaky ReLU
    balanced: bool = True  # sample each source's classes equally often
    averaging: Rate = 0.998  # the decay of the weights' moving average; 0 turns averaging off

    def needs_text(self) -> bool:
        return False

    def features(self, task: Task, generator: torch.Generator) -> Features:
        """Create the feature layer that all domains share."""
        d = task.sources[0].x.shape[1]
        batch_norm = self.batch_norm and self.batch_size > 1  # one image has no variance
        return Features(d, self.hidden, generator, batch_norm, self.leak)

    def adam(self, *layers: nn.Module) -> torch.optim.Adam:
        return stepping.adam([weight for layer in layers for weight in layer.parameters()], self.lr)

    def drop(self, z: Tensor, generator: torch.Generator) -> Tensor:
        """Apply dropout, with the mask drawn from `generator`."""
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
        """Train `layers` on the loss from `step`. The result applies `layers[0]`, then `head()`."""
        unlabelled = task.require_unlabelled(self.title)
        x, y = task.pooled()
        # Unit vectors have tiny coordinates, so centre them and scale to an overall variance of 1.
        x = torch.cat([x, unlabelled])
        centre = x.mean(dim=0)
        scale = x.sub_(centre).std().reciprocal()
        x *= scale
        labels = [source.y for source in task.sources]
        batches = batch_rows(labels, len(unlabelled), self.batch_size, self.balanced, generator)
        weights = [weight for layer in layers for weight in layer.parameters()]
        average = MovingAverage(weights, self.averaging)

        def to_classifier(dense: Linear) -> Hidden:
            weight = scale * dense.weight
            leak = getattr(layers[0], "leak", 0.0)  # a plain Dense is followed by a plain ReLU
            return Hidden(weight, dense.bias - weight @ centre, head(), leak)

        losses = (
            step(x.index_select(0, rows.flatten()).view(*rows.shape, -1), y[rows[:-1]])
            for rows in batches
        )
        fit = stepping.take_steps(
            losses,
            self.steps,
            self.adam(*layers),
            average,
            lambda: to_classifier(layers[0].frozen()),
        )
        sources = {}
        if isinstance(shared := layers[0], Features) and shared.gain is not None:
            with average.applied():
                for k, source in enumerate(task.sources):
                    sources[source.name] = to_classifier(shared.frozen(domain=k))
        assert isinstance(fit, Hidden)
        return replace(fit, sources=sources)
