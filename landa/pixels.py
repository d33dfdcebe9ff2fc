"""Small images as unit-length vectors, so that they can take the place of embeddings."""

import torch
from torch import Tensor

SHAPE = (3, 32, 32)
VALUES = 3 * 32 * 32
D = VALUES + 1


def to_vectors(images: Tensor) -> Tensor:
    """Convert images, (images, 3, 32, 32) with values from −1 to 1, to vectors, (images, 3073).

    The last coordinate brings each vector to unit length, so that the pixels are not rescaled.
    """
    x = images.flatten(1) / VALUES**0.5
    rest = (1 - x.square().sum(dim=1, keepdim=True)).clamp_min(0).sqrt()
    return torch.cat([x, rest], dim=1)


def to_values(x: Tensor) -> Tensor:
    """Undo `to_vectors`, but leave each image flat: (images, 3072)."""
    if x.shape[-1] != D:
        raise ValueError(
            f"this method needs the {D:,} values of the backbone `pixels`, not embeddings with "
            f"{x.shape[-1]:,}"
        )
    return x[..., :VALUES] * VALUES**0.5
