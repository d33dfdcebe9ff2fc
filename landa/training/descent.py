"""A step of gradient descent on one of several named terms, all of which are logged."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from landa.classifier import Curves


class DescentStep:
    """Minimises the "loss" among the scalars that `terms` computes for the rows of a batch."""

    def __init__(
        self, terms: Callable[[Tensor], dict[str, Tensor]], optimiser: torch.optim.Optimizer
    ) -> None:
        self._terms, self._optimiser = terms, optimiser
        self._names: list[str] = []

    def __call__(self, rows: Tensor) -> Tensor:
        """Take a step, and return the terms' values as one detached tensor."""
        terms = self._terms(rows)
        self._optimiser.zero_grad()
        terms["loss"].backward()
        self._optimiser.step()
        self._names = list(terms)
        return torch.stack(list(terms.values())).detach()

    def curves(self, history: Sequence[Tensor]) -> Curves:
        """Return a curve for each term, from a sequence of the steps' values."""
        return dict(zip(self._names, torch.stack(list(history)).T.tolist(), strict=True))
