"""The training loop of the methods that count steps: STEM, M3SDA and their baseline."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise

import torch
from torch import Tensor

from landa.classifier import Classifier
from landa.training.layers import MovingAverage

SNAPSHOTS = 20


def adam(weights: Sequence[Tensor], lr: float) -> torch.optim.Adam:
    """Return Adam as STEM's authors use it, with β₁ = 0.5."""
    return torch.optim.Adam(weights, lr, betas=(0.5, 0.999), fused=True)


def take_steps(
    losses: Iterator[dict[str, Tensor]],
    steps: int,
    optimiser: torch.optim.Optimizer,
    average: MovingAverage,
    frozen: Callable[[], Classifier],
) -> Classifier:
    """Minimise the "loss" of each batch in `losses`, and log all of its named scalars.

    The result is `frozen()` under the averaged weights, with the curves and earlier snapshots.
    """
    history, snapshots = [], {}
    boundaries = sorted({steps * part // SNAPSHOTS for part in range(SNAPSHOTS + 1)})
    for first, last in pairwise(boundaries):
        values = []
        for terms in islice(losses, last - first):
            optimiser.zero_grad()
            terms["loss"].backward()
            optimiser.step()
            average.update()
            values.append(torch.stack(list(terms.values())).detach())
        history.append(torch.stack(values).mean(dim=0))
        with average.applied():
            snapshots[last] = frozen()
    if not history[-1].isfinite().all():
        raise FloatingPointError("the fit diverged: its loss is not finite")
    parameters = sum(w.numel() for group in optimiser.param_groups for w in group["params"])
    return replace(
        snapshots[steps],
        curves=dict(zip(terms, torch.stack(history).T.tolist(), strict=True)),
        diagnostics={"parameters": parameters, "steps": steps},
        snapshots=snapshots,
    )
