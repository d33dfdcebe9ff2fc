"""The Tune searcher for a whole sweep, which supplies the jobs of every study."""

import re
from collections.abc import Callable
from typing import Any

from ray import tune

from harness.execution.retrying import Attempt, JobQueue

_GPU_IS_FULL = re.compile(r"CUDA.*out of memory|ALLOC_FAILED|busy or unavailable")


class QueueSearcher(tune.search.Searcher):
    """A searcher that keeps up to `limit()` jobs running. The limit changes with the cluster.

    Failed jobs go back to the queue. Tune's own retries count a lost node as two failures, and then
    abandon the trial.
    """

    def __init__(self, queue: JobQueue, limit: Callable[[], int], shares_gpus: bool) -> None:
        super().__init__()
        self._queue, self._limit, self._shares_gpus = queue, limit, shares_gpus
        self.is_crowded = False  # if so, it lets the running jobs end, and starts no more
        self._running: dict[str, Attempt[str]] = {}  # by Tune's trial id

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        return True  # tells Tune that the searcher limits concurrency itself

    def suggest(self, trial_id: str) -> Any:
        if self.is_crowded:
            return None if self._running else self.FINISHED
        if len(self._running) >= self._limit():
            return None
        if not (attempt := self._queue.take()):
            return self.FINISHED if self._queue.finished else None
        self._running[trial_id] = attempt
        return {"job": attempt.item}

    @property
    def has_backlog(self) -> bool:
        """Whether a job is ready to run but every worker is busy."""
        if self.is_crowded or len(self._running) < self._limit():
            return False
        if not self._queue.waiting and (attempt := self._queue.take()):
            self._queue.put_back(attempt)
        return bool(self._queue.waiting)

    def record_result(self, trial_id: str, result: str) -> None:
        if attempt := self._running.pop(trial_id, None):
            self._queue.succeed(attempt, result)

    def record_failure(self, trial_id: str, reason: str) -> None:
        if not (attempt := self._running.pop(trial_id, None)):
            return
        if self._shares_gpus and _GPU_IS_FULL.search(reason):
            self.is_crowded = True
            self._queue.put_back(attempt)
        else:
            self._queue.fail(attempt, reason)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass  # `tuning._Collector` reports results and failures instead

    def __getstate__(self) -> dict[str, Any]:
        # Tune's final snapshot pickles the searcher, but is never restored.
        return {}
