"""The backend that runs on Ray: a pool of actors for embedding, and one Tune run for the jobs.

Ray is slow to import, so the modules that use it are loaded only when there is work to run.
"""

import os
import sys
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from harness.errors import InputError
from harness.execution import gpus
from harness.execution.backend import Backend, WorkerNeeds

if TYPE_CHECKING:
    from harness.embeddings.cache import Shard
    from harness.embeddings.checkpoints import Checkpoint
    from harness.embeddings.embed_missing import Batch
    from harness.execution.worker import Worker
    from harness.search.schedule import Schedule
    from harness.spec.cell import Compute

# Despite its name, setting this to 0 makes Ray listen only on loopback, on Linux too.
LOOPBACK = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
NODE_WAIT_SECONDS = 300.0  # seconds to wait for a node that no autoscaler can start

Item = TypeVar("Item")
Output = TypeVar("Output")


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int
    id: str = ""


class RayBackend(Backend):
    """Runs work on the Ray cluster at `address`, or else on one that it starts on this machine."""

    def __init__(
        self,
        address: str | None = None,
        workers: int | None = None,
        wait_seconds: float = NODE_WAIT_SECONDS,
    ) -> None:
        super().__init__()
        address = address or os.environ.get("RAY_ADDRESS")
        self.address = None if address in ("", "local") else address
        if self.address and "://" in self.address:
            raise InputError(
                f"{self.address.partition('://')[0]}:// addresses cannot be used, because the "
                "sweep must run on a node of the cluster. Run it there with --address auto or "
                "HOST:6379, or send it there with `ray job submit`"
            )
        self.workers, self.wait_seconds, self._connected = workers, wait_seconds, False
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        if self.address is None and "ray" not in sys.modules:  # Ray reads this at import.
            os.environ[LOOPBACK] = "0"

    def nodes(self, gpu: bool = False) -> list[Node]:
        """List the nodes that can currently run work. The first call connects to Ray."""
        from harness.execution.ray import start

        if not self._connected:
            if self.address:
                self.enter_context(start.join(self.address))
            else:
                usable = [own.id for own in self._surveyed or () if not own.problem]
                self.enter_context(start.local(self.workers, usable))
            self._connected = True
        return [node for node in start.live_nodes() if node.cpus and (node.gpus or not gpu)]

    def map(
        self, build: Callable[[], Callable[[Item], Output]], items: Iterable[Item], gpu: bool
    ) -> Generator[Output]:
        """Yield `build()(item)` for each item, in order of completion. Items are read lazily."""
        from harness.execution.ray.pool import pool_map

        if gpu:
            self.usable_gpus()
        return pool_map(self, build, items, gpu)

    def embed(
        self, checkpoint: "Checkpoint", compute: "Compute", batches: Iterable["Batch"]
    ) -> Generator["Shard"]:
        return self.map(checkpoint.loader(compute), batches, gpu=compute.device == "cuda")

    def run(self, schedule: "Schedule", build: Callable[[], "Worker"], needs: WorkerNeeds) -> None:
        from harness.execution.isolation import IsolatedWorker
        from harness.execution.ray.placement import trials_that_fit
        from harness.execution.ray.tuning import run_queue
        from harness.search.jobs import Job
        from harness.search.slow_jobs import slow_job_warning

        def watch(job: str, seconds: float) -> str | None:
            key = Job.model_validate_json(job).key
            return slow_job_warning(schedule.states.values(), key, seconds)

        per_gpu = None
        if needs.gpu_memory:
            usable = self.usable_gpus()
            per_gpu = needs.trials_per_gpu or trials_that_fit(usable, needs.gpu_memory, self.notify)
        run_queue(self, schedule, partial(IsolatedWorker, build), per_gpu, needs.memory, watch)

    def has_gpu(self) -> bool:
        """On a cluster whose autoscaler can start a GPU node, this waits for that node."""
        if not self.address:
            return super().has_gpu()
        from harness.execution.ray.nodes import NodeWatcher

        with NodeWatcher(self, gpu=True) as gpus:
            obtainable = gpus.is_obtainable()
        with NodeWatcher(self, gpu=False) as cores:
            if obtainable or any(node.gpus for node in cores.wait()):
                return True
        self.notify("The cluster has no GPU and cannot start one, so the sweep runs on CPUs.")
        return False

    def _survey(self) -> list[gpus.Gpu]:
        """Of a cluster's GPUs, only the one that Ray assigns is tried."""
        if not self.address:
            return super()._survey()
        from harness.execution.ray.nodes import NodeWatcher
        from harness.execution.ray.start import call_on_gpu

        with NodeWatcher(self, gpu=True) as watcher:
            watcher.wait()
        return call_on_gpu(gpus.survey)
