"""Run a sweep's jobs in one new Python process, which takes the place of a Ray worker.

The caller's process is not forked. A fork would inherit its gradient mode and its other settings of
torch, and could not use a GPU that the caller had used. `multiprocessing` is not used either,
because it would run the caller's script again.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from harness.errors import InputError
from harness.execution.ray import RETRIES, Cluster, summarise_traceback
from harness.execution.worker import Worker
from harness.pipeline.trials import WorkerNeeds
from harness.search.schedule import Schedule

# The worker is run as a script, so that it does not import this package and all that it needs.
WORKER = Path(__file__).with_name("worker_process.py")


def run_in_subprocess(
    cluster: Cluster,
    schedule: Schedule,
    build: Callable[[], Worker],
    needs: WorkerNeeds,
    log_path: Path,
) -> None:
    """Run the schedule's jobs one at a time. With `log_path` bound, this is an `Executor`."""
    with log_path.open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", WORKER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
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
                f"the process that runs the jobs has stopped; see {log_path}. "
                "Finished work is kept: run the sweep again to resume"
            ) from None

    with process:
        try:
            ask(build)
            while job := schedule.take():
                for _ in range(RETRIES + 1):
                    succeeded, reply = ask(job)
                    if succeeded:
                        break
                else:
                    reason = summarise_traceback(reply, "lower the method's batch_size")
                    cluster.notify(f"A job failed {RETRIES + 1} times, and was skipped: {reason}")
                schedule.deliver(job, reply if succeeded else None)
            ask(None)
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
