"""The augmenters: one two-layer network per source, stacked to run in one batched product."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from landa.classifier import Transform
from landa.matmul import inner

# oneDNN reorders the weights on every call, so it is only faster for batches at least this large.
LARGE_BATCH = 256


def random_start(fan_in: int, shape: Sequence[int], generator: torch.Generator) -> Tensor:
    """Draw initial weights as nn.Linear does, from `generator` and on its device."""
    bound = fan_in**-0.5
    return torch.empty(shape, device=generator.device).uniform_(-bound, bound, generator=generator)


class Augmenters(nn.Module):
    """`count` independent networks Linear(d, hidden), ReLU, Linear(hidden, d)."""

    def __init__(self, count: int, d: int, hidden: int, generator: torch.Generator) -> None:
        super().__init__()

        def new_parameter(fan_in: int, *shape: int) -> nn.Parameter:
            return nn.Parameter(random_start(fan_in, (count, *shape), generator))

        self.weight_in, self.bias_in = new_parameter(d, d, hidden), new_parameter(d, 1, hidden)
        self.weight_out, self.bias_out = (
            new_parameter(hidden, hidden, d),
            new_parameter(hidden, 1, d),
        )

    @property
    def size(self) -> int:
        """The number of parameters."""
        return sum(parameter.numel() for parameter in self.parameters())

    def forward(self, x: Tensor, precision: torch.dtype = torch.float32) -> Tensor:
        """Apply network k to `x[k]`. Input and output are (count, batch, d), in float32."""
        if x.is_cpu and precision == torch.float32 and x.shape[1] >= LARGE_BATCH:
            layers = zip(
                x, self.weight_in, self.bias_in, self.weight_out, self.bias_out, strict=True
            )
            return torch.stack([_network(*arguments) for arguments in layers])
        with torch.autocast(x.device.type, precision, enabled=precision != torch.float32):
            hidden = torch.baddbmm(self.bias_in, x, self.weight_in).relu_()
            return torch.baddbmm(self.bias_out, hidden, self.weight_out).float()

    def one(self, k: int, x: Tensor) -> Tensor:
        """Apply network k alone to `x`, (images, d)."""
        return _network(x, self.weight_in[k], self.bias_in[k], self.weight_out[k], self.bias_out[k])


@dataclass(frozen=True)
class AugmenterTransform(Transform):
    """A transform that passes each source's embeddings through that source's augmenter."""

    augmenters: Augmenters

    def extend(self, source: int, x: Tensor) -> Tensor:
        return self.augmenters.one(source, x)


def _network(
    x: Tensor, weight_in: Tensor, bias_in: Tensor, weight_out: Tensor, bias_out: Tensor
) -> Tensor:
    hidden = (inner(x, weight_in.T) + bias_in).relu_()
    return inner(hidden, weight_out.T) + bias_out
