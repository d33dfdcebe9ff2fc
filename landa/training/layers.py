"""The layers that STEM and M3SDA are built from, and the moving average of their weights."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from landa.classifier import Linear
from landa.matmul import inner
from landa.training.augmenters import random_start

# Batch normalisation: a new batch's weight in the running statistics, and the variance's epsilon.
NORM_MOMENTUM, NORM_EPSILON = 0.01, 1e-5


class Dense(nn.Module):
    """A linear layer like nn.Linear, initialised from the given random generator."""

    def __init__(self, inputs: int, outputs: int, generator: torch.Generator) -> None:
        super().__init__()
        self.weight = nn.Parameter(random_start(inputs, (outputs, inputs), generator))
        self.bias = nn.Parameter(random_start(inputs, (outputs,), generator))

    def forward(self, x: Tensor, precision: torch.dtype = torch.float32) -> Tensor:
        return inner(x.to(precision), self.weight.to(precision)) + self.bias

    def frozen(self, rows: slice = slice(None)) -> Linear:
        """Return a detached copy of the output units `rows`, as a linear classifier."""
        return Linear(self.weight[rows].detach().clone(), self.bias[rows].detach().clone())


class Features(Dense):
    """The shared feature layer: a linear map, optional batch normalisation and a leaky ReLU."""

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
        """Map (..., batch, d) to (..., batch, hidden), normalising each domain separately.

        With `track`, each domain's running statistics are updated from its batch.
        """
        if self.gain is None:
            return leaky_relu(super().forward(x, precision), self.leak)
        z = inner(x.to(precision), self.weight.to(precision)).float()
        mean = z.mean(dim=-2, keepdim=True)
        z = z - mean
        variance = z.square().mean(dim=-2, keepdim=True)
        if track:
            self.batches += 1
            share = max(NORM_MOMENTUM, 1 / self.batches)  # gives the initial values no weight
            self.mean = self.mean.lerp(mean.detach().flatten(0, -2), share)
            self.variance = self.variance.lerp(variance.detach().flatten(0, -2), share)
        scale = self.gain * (variance + NORM_EPSILON).rsqrt()
        return leaky_relu(torch.addcmul(self.bias, z, scale), self.leak)

    def frozen(self, rows: slice = slice(None), domain: int = -1) -> Linear:
        """Return the affine map before the ReLU, with one domain's running statistics folded in."""
        dense = super().frozen(rows)
        if self.gain is None:
            return dense
        scale = (self.gain.detach() * (self.variance[domain] + NORM_EPSILON).rsqrt())[rows]
        return Linear(scale[:, None] * dense.weight, dense.bias - scale * self.mean[domain, rows])


class MovingAverage:
    """An exponential moving average of weights, bias-corrected to ignore their initial values."""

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
        """Temporarily replace the weights with their averages."""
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
