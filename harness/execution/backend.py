"""The interface through which the pipeline has its embeddings and its jobs computed."""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.errors import InputError
from harness.execution import gpus
from harness.execution.gpus import Gpu

if TYPE_CHECKING:  # These import torch, which a command's --help does not need.
    from harness.embeddings.cache import Shard
    from harness.embeddings.checkpoints import Checkpoint
    from harness.embeddings.embed_missing import Batch
    from harness.execution.worker import Worker
    from harness.search.schedule import Schedule
    from harness.spec.cell import Compute


class NoGpuError(InputError):
    """Raised if work needs a GPU, and none works."""


@dataclass(frozen=True)
class WorkerNeeds:
    """What one worker needs, besides a core."""

    memory: int  # an estimate, in bytes
    gpu_memory: int = 0  # an estimate, or 0 on a CPU
    trials_per_gpu: int | None = None  # as the user chose; None decides by the GPUs' free memory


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
        self._surveyed: list[Gpu] | None = None  # set once a GPU is wanted

    @abstractmethod
    def embed(
        self, checkpoint: "Checkpoint", compute: "Compute", batches: Iterable["Batch"]
    ) -> Generator["Shard"]:
        """Embed each batch of images or texts, and yield the results in any order."""

    @abstractmethod
    def run(self, schedule: "Schedule", build: Callable[[], "Worker"], needs: WorkerNeeds) -> None:
        """Run the schedule's jobs, on workers that `build` makes, until it has finished."""

    def has_gpu(self) -> bool:
        """Whether there is a GPU, which need not work."""
        return bool(gpus.visible_ids())

    def usable_gpus(self) -> list[Gpu]:
        """Return the GPUs that work, by falling free memory. Raise if none does."""
        is_first = self._surveyed is None
        self._surveyed = found = self._survey() if self._surveyed is None else self._surveyed
        if not (usable := [gpu for gpu in found if not gpu.problem]):
            reasons = "; ".join(dict.fromkeys(str(gpu.problem) for gpu in found))
            raise NoGpuError(f"no GPU can be used: {reasons or 'there is none'}")
        for gpu in (gpu for gpu in found if gpu.problem and is_first):
            self.notify(f"GPU {gpu.id} is not used: {gpu.problem}.")
        return sorted(usable, key=lambda gpu: -gpu.free)

    def keep_to_best_gpu(self) -> None:
        """Make "cuda" mean the GPU with the most room, in this process and in those it starts."""
        os.environ[gpus.VISIBLE] = self.usable_gpus()[0].id

    def _survey(self) -> list[Gpu]:
        return gpus.survey()
