"""Training shared by STEM and M3SDA: one dense layer, fitted on sources and unlabelled target."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, leaky_relu

from landa.classifier import Classifier, Hidden, Linear
from landa.matmul import inner
from landa.space import Rate
from landa.task import Task
from landa.training.layers import BatchNorm, Dense
from landa.training.stepping import Stepping

EPSILON = 1e-5  # added to the variance in batch normalisation
# A function from a batch and its source labels, (sources, batch), to named scalars. The batch is
# (sources + 1, batch, d), with the target last. "loss" is minimised, and all scalars are logged.
Step = Callable[[Tensor, Tensor], dict[str, Tensor]]


def expert_loss(logits: Tensor, y: Tensor) -> Tensor:
    """Sum each expert's cross-entropy on its own source: Σ_k CE(h_k(z), y).

    `logits` is (sources, batch, experts, classes).
    """
    # With more than two dimensions, CUDA's cross-entropy would not be deterministic.
    own = logits.diagonal(dim1=0, dim2=2).permute(2, 0, 1)
    return len(y) * cross_entropy(own.flatten(0, 1), y.flatten())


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


class Features(nn.Module):
    """The shared feature layer: a linear map, optional batch normalisation and a leaky ReLU."""

    def __init__(self, dense: Dense, batch_norm: bool, leak: float) -> None:
        super().__init__()
        self.dense, self.leak = dense, leak
        self.norm = BatchNorm(dense.bias, EPSILON) if batch_norm else None

    def forward(
        self, x: Tensor, precision: torch.dtype = torch.float32, track: bool = True
    ) -> Tensor:
        """Map (..., batch, d) to (..., batch, hidden), normalising each domain separately."""
        z = inner(x.to(precision), self.dense.weight.to(precision))
        z = self.norm.by_domain(z.float(), track) if self.norm else z + self.dense.bias
        return leaky_relu(z, self.leak)

    def frozen(self, domain: int = -1) -> Linear:
        """Return the affine map before the ReLU, with one domain's running statistics folded in."""
        if self.norm:
            return Linear(*self.norm.folded(self.dense.weight, domain))
        return self.dense.frozen()


@dataclass(frozen=True, kw_only=True)
class Aligning(Stepping):
    """Trains one dense layer on the sources and on unlabelled target images."""

    sees_target = True

    batch_norm: bool = True  # whether the dense layer is batch-normalised
    leak: Rate = 0.1  # the negative slope of the dense layer's leaky ReLU
    balanced: bool = True  # sample each source's classes equally often

    def features(self, task: Task, generator: torch.Generator) -> Features:
        """Create the feature layer that all domains share."""
        d = task.sources[0].x.shape[1]
        batch_norm = self.batch_norm and self.batch_size > 1  # one image has no variance
        return Features(Dense(d, self.hidden, generator), batch_norm, self.leak)

    def drop(self, z: Tensor, generator: torch.Generator) -> Tensor:
        """Apply dropout, with the mask drawn from `generator`."""
        kept = torch.rand(z.shape, generator=generator, device=z.device) >= self.dropout
        return z * kept / (1 - self.dropout)

    def train(
        self,
        task: Task,
        features: Features,
        heads: Sequence[nn.Module],
        step: Step,
        head: Callable[[], Classifier],
        generator: torch.Generator,
        adversaries: Sequence[torch.optim.Adam] = (),
    ) -> Classifier:
        """Train `features` and `heads`. The result applies `features`, then `head()`."""
        unlabelled = task.require_unlabelled(self.title)
        x, y = task.pooled()
        # Unit vectors have tiny coordinates, so centre them and scale to an overall variance of 1.
        x = torch.cat([x, unlabelled])
        centre = x.mean(dim=0)
        scale = x.sub_(centre).std().reciprocal()
        x *= scale
        labels = [source.y for source in task.sources]
        batches = batch_rows(labels, len(unlabelled), self.batch_size, self.balanced, generator)

        def frozen(domain: int = -1) -> Hidden:
            dense = features.frozen(domain)
            weight = scale * dense.weight
            return Hidden(weight, dense.bias - weight @ centre, head(), self.leak)

        def losses(rows: Tensor) -> dict[str, Tensor]:
            return step(x.index_select(0, rows.flatten()).view(*rows.shape, -1), y[rows[:-1]])

        module = nn.ModuleList([features, *heads])
        fit = self.take_steps(module, batches, losses, frozen, task.analyse, adversaries)
        sources = {s.name: frozen(k) for k, s in enumerate(task.sources) if features.norm}
        assert isinstance(fit, Hidden)
        return replace(fit, sources=sources)
