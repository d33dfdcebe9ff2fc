"""The losses' fast form.

Eq. 1, 2 and 4 read an augmenter's output only through its inner products. So those are taken
once, with a backward pass written by hand, and the rest is arithmetic on far smaller tensors.
The values are float32. Only the backward pass's matrix products take the task's precision.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import torch
from torch import Tensor
from torch.linalg import vecdot, vector_norm

from landa.matmul import inner
from landa.transport import Cost


@dataclass(frozen=True)
class Products:
    """Of z, (sources, batch, d), which itself is never formed."""

    own: Tensor  # z·z, (sources, batch)
    image: Tensor  # z·x
    direction: Tensor  # z·w, where w is the unit vector along t(P, y) − t(k, y)
    text: Tensor  # z·t(c), (sources, batch, classes)
    pairs: Tensor  # z_i·z_j between each two sources, (pairs, batch, batch)
    start: Tensor  # x·w

    def normalised(self) -> "Products":
        """Those of z / ‖z‖."""
        scale = self.own.clamp_min(1e-24).rsqrt()
        first, second = _sides(scale) if len(self.pairs) else (scale[:0], scale[:0])
        return replace(
            self,
            own=torch.ones_like(self.own),
            image=self.image * scale,
            direction=self.direction * scale,
            text=self.text * scale[..., None],
            pairs=self.pairs * first[..., None] * second[:, None],
        )

    def domain_alignment(self) -> Tensor:
        """Eq. 1, for x of unit length."""
        moved = (self.own - 2 * self.image + 1).clamp_min(1e-12).sqrt()
        return (1 - (self.direction - self.start) / moved).mean(dim=1)

    def costs(self, y: Tensor, cost: Cost) -> Tensor:
        """Eq. 4, for each two sources."""
        (own_a, own_b), (y_a, y_b) = _sides(self.own), _sides(y)
        return cost.of_products(own_a[..., None] + own_b[:, None], self.pairs, y_a, y_b)


def products(
    output: Tensor,
    x: Tensor,
    y: Tensor,
    directions: Tensor,
    text: Tensor,
    precision: torch.dtype,
    paired: bool = False,
) -> Products:
    """Those of the augmenters' `output`, with the arguments of Eq. 1 and 2."""
    rows = y + directions.shape[1] * torch.arange(len(y), device=y.device)[:, None]
    wanted = directions.flatten(0, 1).index_select(0, rows.flatten()).view_as(x)
    pairs = list(combinations(range(len(x)), 2)) if paired else []
    own, image, direction, logits, between = _Take.apply(output, x, wanted, text, pairs, precision)
    return Products(own, image, direction, logits, between, vecdot(x, wanted))


def _sides(values: Tensor) -> tuple[Tensor, Tensor]:
    """The first and the second source's row of `values`, for each pair."""
    first, second = torch.triu_indices(len(values), len(values), offset=1, device=values.device)
    return values[first], values[second]


class _Take(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        z: Tensor,
        x: Tensor,
        wanted: Tensor,
        text: Tensor,
        pairs: Sequence[tuple[int, int]],
        precision: torch.dtype,
    ) -> tuple[Tensor, ...]:
        context.save_for_backward(z, x, wanted, text)
        context.pairs, context.precision = pairs, precision
        between = z.new_empty(len(pairs), z.shape[1], z.shape[1])
        for place, (k, j) in enumerate(pairs):
            between[place] = inner(z[k], z[j])
        own = vector_norm(z, dim=-1).square()
        return own, vecdot(z, x), vecdot(z, wanted), inner(z, text), between

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        z, x, wanted, text = context.saved_tensors
        own, image, direction, logits, between = gradients
        total = logits.to(context.precision) @ text.to(context.precision)
        if context.pairs:
            short, between = z.to(context.precision), between.to(context.precision)
            for place, (k, j) in enumerate(context.pairs):
                total[k].addmm_(between[place], short[j])
                total[j].addmm_(between[place].T, short[k])
        total = total.to(z.dtype).addcmul_(z, own[..., None], value=2)
        total.addcmul_(x, image[..., None]).addcmul_(wanted, direction[..., None])
        return total, None, None, None, None, None
