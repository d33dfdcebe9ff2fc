"""The interface through which the pipeline has its embeddings and its jobs computed."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.execution import gpu_check

if TYPE_CHECKING:  # These import torch, which a command's --help does not need.
    from harness.embeddings.cache import Shard
    from harness.embeddings.checkpoints import Checkpoint
    from harness.embeddings.embed_missing import Batch
    from harness.execution.worker import Worker
    from harness.search.schedule import Schedule
    from harness.spec.cell import Compute


@dataclass(frozen=True)
class WorkerNeeds:
    """What one worker needs, besides a core."""

    trials_per_gpu: int | None  # None on a CPU
    memory: int  # an estimate, in bytes


class Backend(ExitStack, ABC):
    """Where a sweep's work runs. It starts on first use, and stops at the end of a `with` block.

    `local.LocalBackend` uses plain processes on this machine, and `ray.RayBackend` uses Ray Tune.
    Both give the same results, and retry failed work through `retrying`.
    """

    address: str | None = None  # of the cluster to join; None for this machine

    def __init__(self) -> None:
        super().__init__()
        # Shows a message to the user.
        self.notify: Callable[[str], None] = logging.getLogger(__name__).warning

    @abstractmethod
    def embed(
        self, checkpoint: "Checkpoint", compute: "Compute", batches: Iterable["Batch"]
    ) -> Generator["Shard"]:
        """Embed each batch of images or texts, and yield the results in any order."""

    @abstractmethod
    def run(self, schedule: "Schedule", build: Callable[[], "Worker"], needs: WorkerNeeds) -> None:
        """Run the schedule's jobs, on workers that `build` makes, until it has finished."""

    def has_gpu(self) -> bool:
        import torch

        return torch.cuda.is_available()

    def check_gpu(self) -> str | None:
        """Return why torch cannot run on the GPUs, or None if it can."""
        return gpu_check.check()
