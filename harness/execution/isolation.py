"""Run jobs in a child process, so that they can be stopped and cannot affect one another.

The process of a Ray worker runs no job and imports no user code. It forks a child, which inherits
its imported libraries, its arrays and its text encoders. The child is replaced whenever its state
is in doubt.
"""

import atexit
import ctypes
import gc
import io
import multiprocessing
import os
import random
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection

import numpy as np
import psutil
import torch

from harness.execution.gpus import VISIBLE
from harness.execution.worker import Worker, start_device
from harness.search.jobs import Job
from harness.store.fits import Outcome
from landa import METHODS

JOBS_PER_PROCESS = 100  # bounds the memory that a leak in a library can take
EXIT_SECONDS = 5.0  # how long a finished process may take to write its files
CAN_FORK = sys.platform == "linux"  # On macOS, system libraries crash in a forked process.
_PR_SET_PDEATHSIG = 1


class IsolatedWorker:
    """A worker that gives each job of a user's method a process of its own.

    Jobs of built-in methods, which leave global state alone, share a process until one fails.
    Without `fork`, each process is a new interpreter.
    """

    def __init__(self, build: Callable[[], Worker], fork: bool = True) -> None:
        self._build, self._forks = build, fork and CAN_FORK
        self._inherited = work = build() if self._forks else None
        if work:
            self._build = lambda: work
        self._child: _Child | None = None

    def __call__(self, job_json: str) -> str:
        job = Job.model_validate_json(job_json)
        shares_process = job.method in METHODS
        if not shares_process:
            self.close()
        if self._inherited:  # Every later child inherits what is loaded here.
            _import_slow_libraries()
            if job.words and self._inherited.preload(job):
                self.close()
        if self._child is None:
            self._child = _Child(self._build, self._forks, job.compute.device)
        child, reusable = self._child, False
        started, clock = time.time(), time.perf_counter()
        try:
            outcome = child.run(job_json, job.timeout and job.timeout * len(job.with_others))
            found = Outcome.model_validate_json(outcome)
            reusable = shares_process and not any(one.error for one in (found, *found.others))
            return outcome
        except TimeoutError:
            group = job.with_others
            seconds = (time.perf_counter() - clock) / len(group)
            error = f"TimeoutError: it ran for longer than trial_timeout ({job.timeout:g} s)"
            first, *others = (
                Outcome(key=one.key, started=started, seconds=seconds, error=error) for one in group
            )
            return first.model_copy(update={"others": tuple(others)}).model_dump_json()
        finally:
            if not reusable or child.jobs_run >= JOBS_PER_PROCESS:
                self.close()

    def close(self) -> None:
        """Stop the child process. The next job starts another."""
        if self._child:
            self._child.stop()
            self._child = None


class _Child:
    def __init__(self, build: Callable[[], Worker], fork: bool, device: str) -> None:
        context = (
            multiprocessing.get_context("fork") if fork else multiprocessing.get_context("spawn")
        )
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(build, far_end, device))
        self._process.start()
        far_end.close()
        self.jobs_run, self._is_idle = 0, False

    def run(self, job_json: str, timeout: float | None) -> str:
        """Return the job's outcome. Raise RuntimeError if it has none, so that it is retried."""
        if not self.jobs_run:
            self._reply(None)  # It and its device start first, outside the job's time.
        self.jobs_run += 1
        with suppress(ConnectionError):  # If the process has died, `_reply` says why.
            self._pipe.send(job_json)
        return self._reply(timeout)

    def _reply(self, timeout: float | None) -> str:
        self._is_idle, deadline = False, time.monotonic() + (timeout or float("inf"))
        try:
            # Poll, because a process that the job started can keep the pipe open after a crash.
            while not self._pipe.poll(0.1):
                if not self._process.is_alive() and not self._pipe.poll():
                    raise EOFError
                if time.monotonic() > deadline:
                    raise TimeoutError
            succeeded, reply = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join(EXIT_SECONDS)
            raise RuntimeError(_describe_exit(self._process.exitcode or 0)) from None
        self._is_idle = True
        if not succeeded:
            raise RuntimeError(f"the job's process reported:\n{reply}")
        return str(reply)

    def stop(self) -> None:
        """End the process, and those that its jobs started. An idle one may clean up first."""
        descendants = []
        if self._process.is_alive():
            with suppress(psutil.Error):
                descendants = psutil.Process(self._process.pid).children(recursive=True)
        if self._is_idle:
            with suppress(ConnectionError):
                self._pipe.send(None)
            self._process.join(EXIT_SECONDS)
        self._process.kill()
        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.kill()
        self._process.join()
        self._pipe.close()


def _serve(build: Callable[[], Worker], pipe: Connection, device: str) -> None:
    # Ray's handler would raise SystemExit inside the method, which would count as its failure.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform == "linux":  # Die with the parent. Ray sees a worker as alive until both have.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    atexit._clear()  # The inherited handlers and files belong to the parent.
    gc.freeze()
    if device == "cpu":  # torch's optimisers start CUDA on any GPU they see, even a broken one.
        os.environ[VISIBLE] = ""
    _import_slow_libraries()
    work = build()
    try:
        start_device(device)
    except Exception:
        pipe.send((False, traceback.format_exc()))
        return
    pipe.send((True, ""))
    while job_json := pipe.recv():
        if (job := Job.model_validate_json(job_json)).method not in METHODS:
            for seed in (random.seed, np.random.seed, torch.manual_seed):
                seed(job.seed)
        try:
            pipe.send((True, work(job_json)))
        except Exception:
            pipe.send((False, traceback.format_exc()))
    # A forked process exits without these two steps, on which a method's log files depend.
    atexit._run_exitfuncs()
    for found in gc.get_objects():
        if issubclass(type(found), io.IOBase):
            with suppress(OSError, ValueError):
                found.flush()


@cache
def _import_slow_libraries() -> None:
    """Import what a fit imports on first use, which would add seconds to a first job's time."""
    # A child cannot use CUDA if its parent has. With this, a check for a GPU does not count as use.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    import ot  # noqa: F401

    torch.optim.SGD([torch.zeros(1, requires_grad=True)])


def _describe_exit(status: int) -> str:
    if status == -signal.SIGKILL:
        return "the job's process was killed, probably for lack of memory"
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return f"the job's process ended without a result ({cause})"
