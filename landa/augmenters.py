"""One two-layer network per source, stacked so that all run in one batched product."""

import torch
from torch import Tensor, nn


class Augmenters(nn.Module):
    """`count` independent networks Linear(d, hidden), ReLU, Linear(hidden, d)."""

    def __init__(self, count: int, d: int, hidden: int, generator: torch.Generator) -> None:
        super().__init__()

        def start(fan_in: int, *shape: int) -> nn.Parameter:
            # nn.Linear's distribution, drawn on the CPU so that every device starts alike.
            bound = fan_in**-0.5
            return nn.Parameter(
                torch.empty(count, *shape).uniform_(-bound, bound, generator=generator)
            )

        self.weight_in, self.bias_in = start(d, d, hidden), start(d, 1, hidden)
        self.weight_out, self.bias_out = start(hidden, hidden, d), start(hidden, 1, d)

    @property
    def size(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def forward(self, x: Tensor, precision: torch.dtype = torch.float32) -> Tensor:
        """Apply network k to `x[k]`: (count, batch, d) to the same, in float32."""
        with torch.autocast(x.device.type, precision, enabled=precision != torch.float32):
            hidden = torch.baddbmm(self.bias_in, x, self.weight_in).relu_()
            return torch.baddbmm(self.bias_out, hidden, self.weight_out).float()

    def one(self, k: int, x: Tensor) -> Tensor:
        """Apply network k alone to `x`, (images, d)."""
        hidden = torch.addmm(self.bias_in[k], x, self.weight_in[k]).relu_()
        return torch.addmm(self.bias_out[k], hidden, self.weight_out[k])
