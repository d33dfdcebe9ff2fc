"""What STEM and M3SDA share: one dense layer, trained on the sources and the unlabelled target."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from landa.classifier import Classifier, Hidden, Linear
from landa.method import Method
from landa.space import Allowed, Count, Positive
from landa.task import Task
from landa.training.layers import Dense, Features, MovingAverage

SNAPSHOTS = 20
Rate = Annotated[float, Allowed("0 or more, and below 1", lambda v: 0 <= v < 1)]
# From a batch x (sources + 1, batch, d), the target's last, and the sources' labels
# (sources, batch) to named scalars. "loss" is minimised, and all of them are logged.
Step = Callable[[Tensor, Tensor], dict[str, Tensor]]


def expert_loss(logits: Tensor, y: Tensor) -> Tensor:
    """Σ_k CE(h_k(z), y) on source k. `logits` is (sources, batch, experts, classes)."""
    return len(y) * cross_entropy(logits.diagonal(dim1=0, dim2=2), y.T)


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
