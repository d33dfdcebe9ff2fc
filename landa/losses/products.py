"""The inner products from which the losses are computed.

Eq. 1, 2 and 4 depend on the augmented embeddings z only through inner products. Training computes
all of them at once in `products`, which has a custom backward pass. The values are float32; only
the matrix products of the backward pass use the task's precision.

A loss calls `displacement`, `text_products` or `pair_products`. Each returns the precomputed values
if they were computed from the same arguments, and otherwise computes them from z.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.linalg import vecdot, vector_norm

from landa.matmul import inner


class Operands(NamedTuple):
    """The tensors that a `Products` was computed from."""

    output: Tensor  # the augmenters' output
    x: Tensor
    y: Tensor
    directions: Tensor
    text: Tensor


@dataclass(frozen=True)
class Products:
    """Precomputed inner products of z, (sources, batch, d). They assume x has unit length."""

    own: Tensor  # z·z, (sources, batch)
    image: Tensor  # z·x
    direction: Tensor  # z·w, where w is the unit vector along t(P, y) − t(k, y)
    text: Tensor  # z·t(c), (sources, batch, classes)
    pairs: Tensor  # for each pair of sources, (pairs, batch, batch)
    start: Tensor  # x·w
    operands: Operands
    scale: Tensor | None = None  # if set, z is the augmenters' output times this, (sources, batch)

    def normalised(self) -> "Products":
        """Return the inner products of z / ‖z‖."""
        scale = self.own.clamp_min(1e-24).rsqrt()
        first, second = pair_rows(scale) if len(self.pairs) else (scale[:0], scale[:0])
        return replace(
            self,
            own=torch.ones_like(self.own),
            image=self.image * scale,
            direction=self.direction * scale,
            text=self.text * scale[..., None],
            pairs=self.pairs * first[..., None] * second[:, None],
            scale=scale if self.scale is None else self.scale * scale,
        )


Augmented = Tensor | Products  # z itself, or its precomputed inner products


def products(
    output: Tensor,
    x: Tensor,
    y: Tensor,
    directions: Tensor,
    text: Tensor,
    precision: torch.dtype,
    paired: bool = False,
) -> Products:
    """Compute the inner products of the augmenters' `output`; if `paired`, also across sources."""
    image_directions = _direction_of_each_image(y, directions)
    pairs = list(combinations(range(len(x)), 2)) if paired else []
    own, image, direction, logits, between = _FusedProducts.apply(
        output, x, image_directions, text, pairs, precision
    )
    operands = Operands(output, x, y, directions, text)
    return Products(own, image, direction, logits, between, vecdot(x, image_directions), operands)


def vectors_of(z: Augmented) -> Tensor:
    """Return the augmented embeddings z as a tensor, (sources, batch, d)."""
    if isinstance(z, Tensor):
        return z
    return z.operands.output if z.scale is None else z.operands.output * z.scale[..., None]


def displacement(x: Tensor, z: Augmented, y: Tensor, directions: Tensor) -> tuple[Tensor, Tensor]:
    """Return ‖z − x‖ and the component of z − x along its text direction, both (sources, batch)."""
    if isinstance(z, Products) and _computed_from(z, x=x, y=y, directions=directions):
        return (z.own - 2 * z.image + 1).clamp_min(1e-12).sqrt(), z.direction - z.start
    moved = vectors_of(z) - x
    along = vecdot(moved, _direction_of_each_image(y, directions))
    return moved.norm(dim=-1).clamp_min(1e-12), along


def text_products(z: Augmented, text: Tensor) -> Tensor:
    """Return z·t(c) for each row of `text`, (sources, batch, classes)."""
    if isinstance(z, Products) and _computed_from(z, text=text):
        return z.text
    return vectors_of(z) @ text.T


def pair_products(z: Augmented) -> tuple[Tensor, Tensor]:
    """Return ‖a_i‖² + ‖b_j‖² and a_i·b_j for each source pair (a, b), as (pairs, batch, batch)."""
    if isinstance(z, Products) and len(z.pairs):
        (squares_a, squares_b), between = pair_rows(z.own), z.pairs
    else:
        a, b = pair_rows(vectors_of(z))
        squares_a, squares_b, between = vecdot(a, a), vecdot(b, b), a @ b.mT
    return squares_a[..., None] + squares_b[:, None], between


def pair_rows(values: Tensor) -> tuple[Tensor, Tensor]:
    """Index `values` by the first and by the second source of every pair of sources."""
    first, second = torch.triu_indices(len(values), len(values), offset=1, device=values.device)
    return values[first], values[second]


def _direction_of_each_image(y: Tensor, directions: Tensor) -> Tensor:
    """Return each image's text direction, directions[k, y[k, i]], as (sources, batch, d)."""
    rows = y + directions.shape[1] * torch.arange(len(y), device=y.device)[:, None]
    return directions.flatten(0, 1).index_select(0, rows.flatten()).view(*y.shape, -1)


def _computed_from(z: Products, **tensors: Tensor) -> bool:
    return all(getattr(z.operands, key) is t for key, t in tensors.items())


class _FusedProducts(torch.autograd.Function):
    """Computes all inner products of z. The backward pass sums their gradients in place."""

    @staticmethod
    def forward(
        context: Any,
        z: Tensor,
        x: Tensor,
        image_directions: Tensor,
        text: Tensor,
        pairs: Sequence[tuple[int, int]],
        precision: torch.dtype,
    ) -> tuple[Tensor, ...]:
        context.save_for_backward(z, x, image_directions, text)
        context.pairs, context.precision = pairs, precision
        between = z.new_empty(len(pairs), z.shape[1], z.shape[1])
        for index, (k, j) in enumerate(pairs):
            between[index] = inner(z[k], z[j])
        own = vector_norm(z, dim=-1).square()
        return own, vecdot(z, x), vecdot(z, image_directions), inner(z, text), between

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        z, x, image_directions, text = context.saved_tensors
        own, image, direction, logits, between = gradients
        total = logits.to(context.precision) @ text.to(context.precision)
        if context.pairs:
            z_cast, between = z.to(context.precision), between.to(context.precision)
            for index, (k, j) in enumerate(context.pairs):
                total[k].addmm_(between[index], z_cast[j])
                total[j].addmm_(between[index].T, z_cast[k])
        total = total.to(z.dtype).addcmul_(z, own[..., None], value=2)
        total.addcmul_(x, image[..., None]).addcmul_(image_directions, direction[..., None])
        return total, None, None, None, None, None
