"""The base class of the methods that count steps: all forms of STEM and M3SDA, and a baseline."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import torch
from torch import Tensor, nn

from landa.classifier import Classifier
from landa.method import Method
from landa.space import Count, Positive, Rate
from landa.training.descent import DescentStep
from landa.training.layers import FIRST_BATCHES, MovingAverage
from landa.training.replay import replayed

SNAPSHOTS = 20


@dataclass(frozen=True, kw_only=True)
class Stepping(Method):
    """Trains a network with Adam for a number of steps, and predicts with its averaged weights."""

    reads_prompts = False

    hidden: Count = 256  # the units of the dense layer, or the channels of each convolution
    dropout: Rate = 0.5
    steps: Count = 20_000
    batch_size: Count = 60  # for each source
    lr: Positive = 1e-4
    averaging: Rate = 0.998  # the decay of the weights' moving average; 0 turns averaging off

    def needs_text(self) -> bool:
        return False

    def adam(self, module: nn.Module) -> torch.optim.Adam:
        """Return Adam as STEM's authors use it, with β₁ = 0.5."""
        return torch.optim.Adam(module.parameters(), self.lr, betas=(0.5, 0.999), fused=True)

    def take_steps(
        self,
        module: nn.Module,
        batches: Iterator[Tensor],
        losses: Callable[[Tensor], dict[str, Tensor]],
        frozen: Callable[[], Classifier],
        keeps_snapshots: bool,
        adversaries: Sequence[torch.optim.Adam],
    ) -> Classifier:
        """Train `module` on the "loss" of each batch of rows, and log all that `losses` returns.

        The result is `frozen()` under the averaged weights, with the curves and earlier snapshots.
        `module` is left with the averaged weights. `adversaries` are the optimisers that `losses`
        steps itself.
        """
        weights, optimiser = list(module.parameters()), self.adam(module)
        average, history, snapshots = MovingAverage(weights, self.averaging), [], {}
        step, may_replay = DescentStep(losses, optimiser), self.own_declaration("replays_steps")
        boundaries = sorted({self.steps * part // SNAPSHOTS for part in range(SNAPSHOTS + 1)})
        with replayed(step, optimiser, *adversaries, allowed=may_replay) as take_step:
            for first, last in pairwise(boundaries):
                values = []
                for index, rows in enumerate(islice(batches, last - first), first):
                    values.append(step(rows) if index < FIRST_BATCHES else take_step(rows))
                    average.update()
                history.append(torch.stack(values).mean(dim=0))
                if keeps_snapshots and last < self.steps:
                    average.swap()
                    snapshots[last] = frozen()
                    average.swap()
        average.swap()
        snapshots[self.steps] = frozen()
        if not history[-1].isfinite().all():
            raise FloatingPointError("the fit diverged: its loss is not finite")
        return replace(
            snapshots[self.steps],
            curves=step.curves(history),
            diagnostics={"parameters": sum(w.numel() for w in weights), "steps": self.steps},
            snapshots=snapshots,
        )
