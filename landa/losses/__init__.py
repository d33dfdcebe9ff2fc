"""The training losses. Eq. 1 and 2 are in `alignment`; Eq. 5 is in `landa.transport`."""

from landa.losses.alignment import (
    class_alignment,
    domain_alignment,
    inverse_frequencies,
    mean_cross_entropy,
    text_directions,
)
from landa.losses.batch import Batch

__all__ = [
    "Batch",
    "class_alignment",
    "domain_alignment",
    "inverse_frequencies",
    "mean_cross_entropy",
    "text_directions",
]
