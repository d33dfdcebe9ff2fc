"""What to run next: the published settings, then the searches, then their winners."""

import heapq
from collections.abc import Callable, Sequence

from harness.ledger import Ledger, Result, Suggestion
from harness.schema.manifest import Cell
from harness.trials.jobs import Job, search_job
from harness.trials.standing import STAGES, Standing, read_standing, suggestion_key


class Schedule:
    """Hands out each job that the ledger lacks, once, however many cells want it."""

    def __init__(
        self,
        cells: Sequence[Cell],
        ledger: Ledger,
        listeners: Sequence[Callable[[int, Standing], None]],
    ) -> None:
        self._cells, self._ledger, self._listeners = cells, ledger, listeners
        self._ready: list[tuple[tuple[int, ...], str]] = []
        self._wanted_by: dict[str, set[int]] = {}
        self._lost: set[str] = set()
        # Cells of one data set and backbone go together, so that a worker's arrays stay in use.
        self._groups = list(dict.fromkeys((cell.dataset, cell.backbone) for cell in cells))
        self.standings: dict[int, Standing] = {}
        self.jobs_run = 0
        for index in range(len(cells)):
            self._advance(index)

    @property
    def finished(self) -> bool:
        return not self._wanted_by

    def take(self) -> str | None:
        return heapq.heappop(self._ready)[1] if self._ready else None

    def deliver(self, job: str, result: str | None) -> None:
        key = Job.model_validate_json(job).key
        if result is None:
            self._lost.add(key)
        else:
            self._ledger.add(Result.model_validate_json(result))
            self.jobs_run += 1
        for index in sorted(self._wanted_by.pop(key)):
            self._advance(index)

    def _advance(self, index: int) -> None:
        cell = self._cells[index]
        standing = read_standing(cell, self._ledger)
        while self._suggest(standing):
            standing = read_standing(cell, self._ledger)
        for entry in standing.entries:
            if entry.result or entry.key in self._lost:
                continue
            if entry.key not in self._wanted_by:
                # Across cells before along one: no study then waits for its own window.
                group = self._groups.index((cell.dataset, cell.backbone))
                turn = entry.number if entry.stage == "search" else 0
                priority = (STAGES.index(entry.stage), group, turn, index, entry.number)
                heapq.heappush(self._ready, (priority, standing.job(entry).model_dump_json()))
            self._wanted_by.setdefault(entry.key, set()).add(index)
        self.standings[index] = standing
        for listener in self._listeners:
            listener(index, standing)

    def _suggest(self, standing: Standing) -> bool:
        """Record the cell's next trial, if the results that it is sampled from are in."""
        cell, number = standing.cell, len(standing.search)
        if number >= cell.searched_trials:
            return False
        from harness.trials import sampling  # A finished sweep need not import Optuna.

        history = standing.search[: sampling.history_length(cell, number)]
        if not all(trial.result for trial in history):
            return False
        sampled = sampling.sample(cell, number, history)
        job = search_job(cell, cell.defaults | sampled)
        key = suggestion_key(standing.study, number)
        self._ledger.add(Suggestion(key=key, sampled=sampled, job=job.key))
        return True
