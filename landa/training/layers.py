"""The layers that STEM and M3SDA are built from, and the moving average of their weights."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm

from landa.classifier import Linear
from landa.matmul import inner
from landa.training.augmenters import random_start

NORM_MOMENTUM = 0.01  # a new batch's weight in the running statistics
FIRST_BATCHES = round(1 / NORM_MOMENTUM)  # These have larger weights, which differ for each.


class Dense(nn.Module):
    """A linear layer like nn.Linear, initialised from the given random generator."""

    def __init__(self, inputs: int, outputs: int, generator: torch.Generator) -> None:
        super().__init__()
        self.weight = nn.Parameter(random_start(inputs, (outputs, inputs), generator))
        self.bias = nn.Parameter(random_start(inputs, (outputs,), generator))

    def forward(self, x: Tensor) -> Tensor:
        return inner(x.float(), self.weight) + self.bias

    def frozen(self, rows: slice = slice(None)) -> Linear:
        """Return a detached copy of the output units `rows`, as a linear classifier."""
        return Linear(self.weight[rows].detach().clone(), self.bias[rows].detach().clone())


class BatchNorm(nn.Module):
    """Batch normalisation, with running statistics that give their initial values no weight.

    Call it for statistics that all domains share, or call `by_domain` for one set per domain. With
    `track`, either adds the batch to the running statistics.
    """

    def __init__(self, bias: nn.Parameter, epsilon: float) -> None:
        super().__init__()
        self.gain, self.bias, self.epsilon = nn.Parameter(torch.ones_like(bias)), bias, epsilon
        # (domains, units), with one row for shared statistics.
        self.mean, self.variance = torch.zeros_like(bias)[None], torch.ones_like(bias)[None]
        self.batches = 0

    def forward(self, z: Tensor, track: bool) -> Tensor:
        """Normalise one batch, (batch, units, ...)."""
        mean, variance = (self.mean[0], self.variance[0]) if track else (None, None)
        share = self._next_share() if track else 0.0
        return batch_norm(z, mean, variance, self.gain, self.bias, True, share, self.epsilon)

    def by_domain(self, z: Tensor, track: bool) -> Tensor:
        """Normalise each domain's batch separately. `z` is (..., batch, units)."""
        mean = z.mean(dim=-2, keepdim=True)
        z = z - mean
        variance = z.square().mean(dim=-2, keepdim=True)
        if track:
            share = self._next_share()
            means, variances = (values.detach().flatten(0, -2) for values in (mean, variance))
            if len(self.mean) < len(means):  # The first batch shows how many domains there are.
                self.mean, self.variance = torch.zeros_like(means), torch.ones_like(means)
            self.mean.lerp_(means, share)
            self.variance.lerp_(variances, share)
        return torch.addcmul(self.bias, z, self.gain * (variance + self.epsilon).rsqrt())

    def folded(self, weight: Tensor, domain: int = -1) -> tuple[Tensor, Tensor]:
        """Return the weight and bias of one layer that applies `weight`, and then normalises."""
        scale = self.gain.detach() * (self.variance[domain] + self.epsilon).rsqrt()
        scaled = weight.detach() * scale.view(-1, *[1] * (weight.dim() - 1))
        return scaled, self.bias.detach() - scale * self.mean[domain]

    def _next_share(self) -> float:
        self.batches += 1
        return max(NORM_MOMENTUM, 1 / self.batches)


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

    def swap(self) -> None:
        """Exchange the weights with their averages. A second call restores them."""
        for mean, weight in zip(self._means, self._weights, strict=True):
            current = weight.clone()
            weight.copy_(mean)
            mean.copy_(current)
