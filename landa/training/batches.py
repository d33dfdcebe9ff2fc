"""Batch sizes, epochs and the order in which training draws images."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from landa.space import BatchSize

# The limits of an automatic batch size.
SMALLEST_BATCH, LARGEST_BATCH = 4, 256


def choose_batch(batch_size: BatchSize, images: int, epoch_steps: int) -> int:
    """Resolve `batch_size`. For "auto", aim to split `images` into `epoch_steps` batches.

    The published learning rates drop by epoch, so with a fixed batch a small data set would get
    only a few steps before the rate has decayed.
    """
    if batch_size != "auto":
        return batch_size
    return min(max(math.ceil(images / epoch_steps), SMALLEST_BATCH), LARGEST_BATCH)


def epochs(
    optimiser: torch.optim.Optimizer, count: int, milestones: Sequence[int], decay: float
) -> Iterator[int]:
    """Yield epoch indices, and multiply the learning rate by `decay` after each milestone."""
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimiser, list(milestones), decay)
    for epoch in range(count):
        yield epoch
        schedule.step()


def draw_epoch(sizes: Sequence[int], batch_size: int, generator: torch.Generator) -> Tensor:
    """Draw one epoch of row indices into the pooled sources, (steps, sources, batch).

    An epoch covers the largest source once. Batches are always full, so that the sources can be
    stacked: a source that runs out is reshuffled and sampled again.
    """
    batch = min(batch_size, max(sizes))
    steps = math.ceil(max(sizes) / batch)
    streams, first_row = [], 0
    for size in sizes:
        passes = math.ceil(steps * batch / size)
        stream = torch.cat([torch.randperm(size, generator=generator) for _ in range(passes)])
        streams.append(first_row + stream[: steps * batch].view(steps, batch))
        first_row += size
    return torch.stack(streams, dim=1)
