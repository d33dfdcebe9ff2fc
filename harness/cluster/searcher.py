"""Tune's searcher for a whole sweep: it serves every study, and retries what is lost."""

import heapq
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol

from ray import tune

from harness.cluster import RETRIES
from harness.errors import InputError

MOST_LOST_IN_A_ROW = 5  # jobs: then it is the cluster that is at fault, and not the jobs


class JobQueue(Protocol):
    """Work that unfolds as results come in. Jobs and results travel as JSON."""

    @property
    def finished(self) -> bool: ...

    def take(self) -> str | None:
        """A job, or None while all that is left waits for a result."""

    def deliver(self, job: str, result: str | None) -> None:
        """Hand in a job's result, or None if its worker was lost every time."""


class QueueSearcher(tune.search.Searcher):
    """Keeps as many jobs in flight as `limit` says, which moves as nodes come and go.

    It retries lost jobs itself. Tune counts a lost node twice, and then gives its trial up.
    """

    def __init__(
        self, queue: JobQueue, limit: Callable[[], int], tell: Callable[[str], None]
    ) -> None:
        super().__init__()
        self._queue, self._limit, self._tell = queue, limit, tell
        self._jobs: dict[str, str] = {}  # in flight, by trial
        self._failures: Counter[str] = Counter()
        self._retries: list[tuple[float, str]] = []  # a heap, by when each is due
        self._reasons: set[str] = set()  # for which jobs were given up
        self._given_up_in_a_row = 0

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        return True  # tells Tune that the searcher sees to it

    def suggest(self, trial_id: str) -> Any:
        if len(self._jobs) >= self._limit():
            return None
        due = self._retries and self._retries[0][0] < time.monotonic()
        if (job := heapq.heappop(self._retries)[1] if due else self._queue.take()) is None:
            return self.FINISHED if self._queue.finished else None
        self._jobs[trial_id] = job
        return {"job": job}

    @property
    def is_held_back(self) -> bool:
        """Whether a job is ready, and has no room."""
        if len(self._jobs) < self._limit():
            return False
        if not self._retries and (job := self._queue.take()):
            self._retries.append((0, job))
        return bool(self._retries)

    def settle(self, trial_id: str, result: str) -> None:
        if job := self._jobs.pop(trial_id, None):
            self._given_up_in_a_row = 0
            self._queue.deliver(job, result)

    def lose(self, trial_id: str, reason: str) -> None:
        if not (job := self._jobs.pop(trial_id, None)):
            return
        self._failures[job] += 1
        if self._failures[job] <= RETRIES:
            # Not at once: the GPU may still be crowded, or a dead node not yet known as dead.
            heapq.heappush(self._retries, (time.monotonic() + self._failures[job], job))
            return
        self._given_up_in_a_row += 1
        if self._given_up_in_a_row >= MOST_LOST_IN_A_ROW:
            raise InputError(f"the workers fail on every job ({reason})")
        if reason not in self._reasons:
            self._tell(f"A job failed {RETRIES + 1} times, and is left undone: {reason}")
            self._reasons.add(reason)
        self._queue.deliver(job, None)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass  # the collector sees to it

    def __getstate__(self) -> dict[str, Any]:
        # Tune's closing snapshot pickles the searcher. Nothing is ever restored from it.
        return {}
