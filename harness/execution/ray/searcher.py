"""The Tune searcher for a whole sweep. It supplies every study's jobs and retries lost ones."""

import heapq
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol

from ray import tune

from harness.errors import InputError
from harness.execution.ray import RETRIES

MAX_LOST_IN_A_ROW = 5  # after this many, assume that the cluster is at fault, not the jobs


class JobQueue(Protocol):
    """A queue whose later jobs depend on earlier results. Jobs and results are JSON strings."""

    @property
    def finished(self) -> bool: ...

    def take(self) -> str | None:
        """Return the next job, or None if every remaining job is waiting for a result."""

    def deliver(self, job: str, result: str | None) -> None:
        """Record a job's result. `result` is None if the worker failed on every attempt."""


class QueueSearcher(tune.search.Searcher):
    """A searcher that keeps up to `limit()` jobs running. The limit changes with the cluster.

    It retries lost jobs itself, because Tune counts a lost node as two failures and then abandons
    the trial.
    """

    def __init__(
        self, queue: JobQueue, limit: Callable[[], int], notify: Callable[[str], None]
    ) -> None:
        super().__init__()
        self._queue, self._limit, self._notify = queue, limit, notify
        self._jobs: dict[str, str] = {}  # running jobs, by Tune's trial id
        self._failures: Counter[str] = Counter()
        self._retries: list[tuple[float, str]] = []  # a heap ordered by due time
        self._reasons: set[str] = set()  # failure reasons already shown to the user
        self._given_up_in_a_row = 0

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        return True  # tells Tune that the searcher limits concurrency itself

    def suggest(self, trial_id: str) -> Any:
        if len(self._jobs) >= self._limit():
            return None
        due = self._retries and self._retries[0][0] < time.monotonic()
        if (job := heapq.heappop(self._retries)[1] if due else self._queue.take()) is None:
            return self.FINISHED if self._queue.finished else None
        self._jobs[trial_id] = job
        return {"job": job}

    @property
    def has_backlog(self) -> bool:
        """Whether a job is ready to run but every worker is busy."""
        if len(self._jobs) < self._limit():
            return False
        if not self._retries and (job := self._queue.take()):
            self._retries.append((0, job))
        return bool(self._retries)

    def record_result(self, trial_id: str, result: str) -> None:
        if job := self._jobs.pop(trial_id, None):
            self._given_up_in_a_row = 0
            self._queue.deliver(job, result)

    def record_failure(self, trial_id: str, reason: str) -> None:
        if not (job := self._jobs.pop(trial_id, None)):
            return
        self._failures[job] += 1
        if self._failures[job] <= RETRIES:
            # Delay the retry: the GPU may still be full, or a dead node not yet detected.
            heapq.heappush(self._retries, (time.monotonic() + self._failures[job], job))
            return
        self._given_up_in_a_row += 1
        if self._given_up_in_a_row >= MAX_LOST_IN_A_ROW:
            raise InputError(f"the workers fail on every job ({reason})")
        if reason not in self._reasons:
            self._notify(f"A job failed {RETRIES + 1} times, and was skipped: {reason}")
            self._reasons.add(reason)
        self._queue.deliver(job, None)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass  # `tuning._Collector` reports results and failures instead

    def __getstate__(self) -> dict[str, Any]:
        # Tune's final snapshot pickles the searcher, but is never restored.
        return {}
