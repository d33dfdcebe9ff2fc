"""Base classes of the methods that train a network of STEM's Table 1 as its authors' code does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import torch
from torch import Tensor, nn

from landa.classifier import Classifier
from landa.space import Allowed, Count, Positive, Weight
from landa.task import Task
from landa.training.aligning import batch_rows
from landa.training.networks import (
    Convolutional,
    DenseNetwork,
    DigitsNetwork,
    Head,
    Network,
    repeatable_convolutions,
)
from landa.training.stepping import Stepping

# A function from one batch to named scalars, of which "loss" is minimised. The batch is the
# sources' inputs, (sources, batch, d), their labels, and the target's inputs, (sources × batch, d).
Step = Callable[[Tensor, Tensor, Tensor], dict[str, Tensor]]
Pair = Annotated[int, Allowed("2 or more, for batch normalisation", lambda v: v >= 2)]
STATISTICS_SAMPLE = 256  # the images of a domain from which its statistics are recomputed


@dataclass(frozen=True, kw_only=True)
class NetworkMethod(Stepping):
    """Trains the network for frozen features, with the authors' settings for Office-Caltech10."""

    batch_size: Pair = 20  # for each source; the target's batch is as large as all of theirs
    noise: Weight = 1.0  # σ of the Gaussian noise that follows dropout

    def network(self, task: Task, seed: int) -> Network:
        settings = (self.hidden, self.dropout, self.noise)
        random = torch.Generator(task.device).manual_seed(seed)
        if self.reads_pixels:
            return DigitsNetwork(*settings, random)
        return DenseNetwork(task.sources[0].x.shape[1], *settings, random)

    def train(
        self,
        task: Task,
        network: Network,
        heads: Sequence[nn.Module],
        step: Step,
        frozen_head: Callable[[], Classifier],
        adversaries: Sequence[torch.optim.Adam] = (),
    ) -> Classifier:
        """Train `network` and `heads`. The result applies `network`, then `frozen_head()`."""
        x, y = task.pooled()
        # A method that does not see the target is given source images in its place.
        target = task.require_unlabelled(self.title) if self.sees_target else x
        labels, size = [source.y for source in task.sources], self.batch_size
        batches = batch_rows(labels, len(target), size * len(labels), False, network.random)

        def losses(rows: Tensor) -> dict[str, Tensor]:
            own, unlabelled = rows[:-1, :size], target[rows[-1] - len(x)]
            with torch.autocast(x.device.type, torch.bfloat16, task.precision != x.dtype):
                return step(network.inputs(x[own]), y[own], network.inputs(unlabelled))

        with repeatable_convolutions():
            return self.take_steps(
                nn.ModuleList([network, *heads]),
                batches,
                losses,
                lambda: self.frozen(task, network, heads, frozen_head),
                task.analyse,
                adversaries,
            )

    def frozen(
        self,
        task: Task,
        network: Network,
        heads: Sequence[nn.Module],
        frozen_head: Callable[[], Classifier],
    ) -> Classifier:
        """Return the classifier that the current weights give."""
        return network.frozen(frozen_head())


@dataclass(frozen=True, kw_only=True)
class DigitsMethod(NetworkMethod):
    """Trains the network for digits from pixels, with the authors' settings for Digits-five."""

    reads_pixels = True

    hidden: Count = 64
    steps: Count = 40_000
    batch_size: Pair = 50
    lr: Positive = 2e-4
    # Whether prediction normalises each domain by its own statistics, measured after training.
    # The authors' code uses the running statistics, which suit a short schedule poorly.
    recompute_statistics: bool = False

    def frozen(
        self,
        task: Task,
        network: Network,
        heads: Sequence[nn.Module],
        frozen_head: Callable[[], Classifier],
    ) -> Classifier:
        if not self.recompute_statistics:
            return network.frozen(frozen_head())

        def normalised_for(x: Tensor) -> Classifier:
            # A generator of its own leaves the training batches as they are.
            random = torch.Generator(x.device).manual_seed(network.random.initial_seed())
            rows = torch.randint(len(x), (STATISTICS_SAMPLE,), generator=random, device=x.device)
            network.recompute_statistics(x[rows], [h for h in heads if isinstance(h, Head)])
            return network.frozen(frozen_head())

        if not self.sees_target:  # It is trained on batches that mix the sources.
            return normalised_for(task.pooled()[0])
        target = normalised_for(task.require_unlabelled(self.title))
        assert isinstance(target, Convolutional)
        return replace(target, sources={s.name: normalised_for(s.x) for s in task.sources})
