"""Compute each result of `Method.pretrain` once, although many jobs need it."""

from harness.search.jobs import Job
from harness.store.fits import WeightStore

Queued = tuple[tuple[int, ...], str]  # a job's priority, and the job as JSON


class Pretrainings:
    """The first job that needs a result computes it. The others wait, and are then given it.

    With a `store`, later runs reuse the results too.
    """

    def __init__(self, store: WeightStore | None) -> None:
        self._store = store
        self._results: dict[str, bytes] = {}
        self._waiting: dict[str, list[Queued]] = {}  # for each result that is being computed

    def admit(self, queued: Queued) -> str | None:
        """Return the job as it should start, or None if it has been set aside to wait."""
        job = Job.model_validate_json(queued[1])
        if not (key := job.pretraining):
            return queued[1]
        if key not in self._results and self._store and key in self._store:
            self._results[key] = self._store.path(key).read_bytes()
        if key in self._results:
            return job.model_copy(update={"pretrained": self._results[key]}).model_dump_json()
        if key in self._waiting:
            self._waiting[key].append(queued)
            return None
        self._waiting[key] = []
        return queued[1]

    def release(self, job: Job, result: bytes | None) -> list[Queued]:
        """Keep a finished job's result, and return the jobs that waited, even if it has none."""
        if not (key := job.pretraining):
            return []
        if result:
            self._results[key] = result
            if self._store:
                self._store.add(key, result)
        return self._waiting.pop(key, [])

    def forget_waiting(self) -> None:
        for waiting in self._waiting.values():
            waiting.clear()
