"""The backend without Ray: it embeds in this process, and runs jobs in one new Python process.

The caller's process is not forked. A fork would inherit its gradient mode and its other settings of
torch, and could not use a GPU that the caller had used. `multiprocessing` is not used either,
because it would run the caller's script again.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from harness.embeddings.cache import Shard
from harness.embeddings.checkpoints import Checkpoint
from harness.embeddings.embed_missing import Batch
from harness.embeddings.local_encoder import LocalEncoder
from harness.errors import InputError
from harness.execution.backend import Backend, WorkerNeeds
from harness.execution.gpus import VISIBLE
from harness.execution.retrying import JobQueue, summarise_traceback
from harness.execution.worker import Worker
from harness.search.schedule import Schedule
from harness.spec.cell import Compute

PROGRAM = Path(__file__).with_name("local_process.py")
PAUSE = 0.1  # seconds between checks for a retry that is due


class LocalBackend(Backend):
    """Runs one job at a time on this machine. What the jobs print goes to `log_path`."""

    def __init__(self, log_path: Path = Path(os.devnull)) -> None:
        super().__init__()
        self._log_path = log_path
        self._held: int | None = None  # the GPU on which this process has embedded

    def embed(
        self, checkpoint: Checkpoint, compute: Compute, batches: Iterable[Batch]
    ) -> Generator[Shard]:
        self._held = self.gpu_for(compute)
        return LocalEncoder(checkpoint, compute, self._held).embed(batches)

    def gpu_for(self, compute: Compute) -> int | None:
        """Return the number of the GPU on which to embed."""
        return self.usable_gpus()[0].number if compute.device == "cuda" else None

    def run(self, schedule: Schedule, build: Callable[[], Worker], needs: WorkerNeeds) -> None:
        settings = {VISIBLE: self._gpu_for_jobs()} if needs.gpu_memory else {}
        with self._worker_process(settings) as ask:
            ask(build)
            queue = JobQueue(schedule, self.notify)
            while not queue.finished:
                if not (attempt := queue.take()):
                    time.sleep(PAUSE)
                    continue
                succeeded, reply = ask(attempt.item)
                if succeeded:
                    queue.succeed(attempt, reply)
                else:
                    queue.fail(attempt, summarise_traceback(reply, "lower the method's batch_size"))
            ask(None)

    def _gpu_for_jobs(self) -> str:
        for gpu in self.usable_gpus():
            if not (gpu.is_exclusive and gpu.number == self._held):
                return gpu.id
        raise InputError(
            "the GPU takes only one process, and this one holds it since it embedded the images. "
            "The embeddings are kept: restart Python, and run the sweep again"
        )

    @contextmanager
    def _worker_process(
        self, settings: dict[str, str]
    ) -> Iterator[Callable[[Any], tuple[bool, str]]]:
        """Start `local_process`, and yield a function that returns its reply to a message."""
        with self._log_path.open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | settings | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                start_new_session=True,  # Ctrl-C reaches only the caller, which stops the worker.
            )

        def ask(message: Any) -> tuple[bool, str]:
            assert process.stdin
            assert process.stdout
            try:
                pickle.dump(message, process.stdin)
                process.stdin.flush()
                return pickle.load(process.stdout)
            except (EOFError, BrokenPipeError, pickle.UnpicklingError):
                raise InputError(
                    f"the process that runs the jobs has stopped; see {self._log_path}. "
                    "Finished work is kept: run the sweep again to resume"
                ) from None

        with process:
            try:
                yield ask
            finally:
                _kill(process)


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """Kill a process and all that it has started, and close its input."""
    with suppress(psutil.Error):
        for descendant in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                descendant.kill()
    process.kill()
    with suppress(BrokenPipeError):
        assert process.stdin
        process.stdin.close()
