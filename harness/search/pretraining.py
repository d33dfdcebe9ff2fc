"""Compute each result of `Method.pretrain` once, although many jobs need it."""

from harness.search.jobs import Job
from harness.store.fits import Outcome, WeightStore

Queued = tuple[tuple[int, ...], str]  # a job's priority, and the job as JSON


class Pretrainings:
    """The first job that needs a result computes it. The others wait, and are then given it.

    If that job fails or times out, they fail at once. If its worker is lost, the next takes over.
    With a `store`, later runs reuse the results too.
    """

    def __init__(self, store: WeightStore | None) -> None:
        self._store = store
        self._given: dict[str, dict[str, bytes | str]] = {}  # the fields to give each later job
        # For each result that is being computed, the jobs that wait for it, by their keys.
        self._waiting: dict[str, dict[str, Queued]] = {}

    def admit(self, queued: Queued) -> str | None:
        """Return the job as it should start, or None if it has been set aside to wait."""
        job = Job.model_validate_json(queued[1])
        if not (key := job.pretraining):
            return queued[1]
        if key not in self._given and self._store and key in self._store:
            self._given[key] = {"pretrained": self._store.path(key).read_bytes()}
        if key in self._given:
            return job.model_copy(update=self._given[key]).model_dump_json()
        if key in self._waiting:
            self._waiting[key][job.key] = queued
            return None
        self._waiting[key] = {}
        return queued[1]

    def release(self, job: Job, outcome: Outcome | None) -> list[Queued]:
        """Keep what a job that has ended computed, and return the jobs that waited for it."""
        if not (key := job.pretraining) or key in self._given:
            return []
        if outcome and outcome.pretrained:
            self._given[key] = {"pretrained": outcome.pretrained}
            if self._store:
                self._store.add(key, outcome.pretrained)
        elif outcome and outcome.error:
            self._given[key] = {"pretraining_error": outcome.error}
        return list(self._waiting.pop(key, {}).values())

    def is_waiting(self, job_key: str) -> bool:
        return any(job_key in waiting for waiting in self._waiting.values())

    def forget_waiting(self) -> None:
        for waiting in self._waiting.values():
            waiting.clear()
