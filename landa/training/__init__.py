"""The training loops that methods share, and the networks that they train."""

from landa.training.augmenting import Augmenting, Objective
from landa.training.batches import (
    LARGEST_BATCH,
    SMALLEST_BATCH,
    choose_batch,
    draw_epoch,
    epochs,
)

__all__ = [
    "LARGEST_BATCH",
    "SMALLEST_BATCH",
    "Augmenting",
    "Objective",
    "choose_batch",
    "draw_epoch",
    "epochs",
]
