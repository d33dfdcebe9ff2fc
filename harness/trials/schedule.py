"""What to run next: the published settings, then the searches, then their winners."""

import heapq
from collections.abc import Callable, Sequence

from harness.ledger import Ledger, Suggestion
from harness.schema.manifest import Cell
from harness.trials.fits import Fits, Outcome
from harness.trials.jobs import Job, search_job
from harness.trials.standing import STAGES, Entry, Standing, read_standing, suggestion_key


class Schedule:
    """Hands out each job that the ledger lacks, once, however many cells want it.

    With `fits`, it also keeps the weights that may become models, and fits a missing one again.
    """

    def __init__(
        self,
        cells: Sequence[Cell],
        ledger: Ledger,
        listeners: Sequence[Callable[[int, Standing], None]],
        fits: Fits | None = None,
    ) -> None:
        self._cells, self._ledger, self._listeners = cells, ledger, listeners
        self._ready: list[tuple[tuple[int, ...], str]] = []
        self._wanted_by: dict[str, set[int]] = {}
        self._fits, self._lost, self._weighed = fits, set[str](), set[str]()
        self.unfaithful: list[str] = []  # cells whose model, fitted again, predicts otherwise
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
        asked = Job.model_validate_json(job)
        key = asked.key
        if result is None:
            self._lost.add(key)
        else:
            self._record(Outcome.model_validate_json(result))
            self._weighed |= {key} if asked.keep else set()
            self.jobs_run += 1
        for index in sorted(self._wanted_by.pop(key)):
            self._advance(index)

    def _record(self, outcome: Outcome) -> None:
        if self._fits and outcome.weights:  # first: a record is the sign that all is done
            self._fits.add(outcome.key, outcome.weights)
        if not (before := self._ledger.results.get(outcome.key)):
            self._ledger.add(outcome.result)
        elif outcome.weights and before.predictions != outcome.predictions:
            self.unfaithful += [self._cells[index].name for index in self._wanted_by[outcome.key]]

    def _is_wanted(self, standing: Standing, entry: Entry) -> bool:
        if not entry.result or not self._fits or entry != standing.model:
            return not entry.result
        hopeless = entry.result.error or entry.result.unsaved or entry.key in self._weighed
        return not hopeless and entry.key not in self._fits

    def _advance(self, index: int) -> None:
        cell = self._cells[index]
        standing = read_standing(cell, self._ledger)
        while self._suggest(standing):
            standing = read_standing(cell, self._ledger)
        for entry in standing.entries:
            if entry.key in self._lost or not self._is_wanted(standing, entry):
                continue
            if entry.key not in self._wanted_by:
                # Across cells before along one: no study then waits for its own window.
                group = self._groups.index((cell.dataset, cell.backbone))
                turn = entry.number if entry.stage == "search" else 0
                priority = (STAGES.index(entry.stage), group, turn, index, entry.number)
                job = standing.job(entry)
                # The defaults' first refit too, since they may win.
                first = entry.stage in ("default", "tuned") and entry.number == cell.seeds[0]
                if self._fits and cell.keeps_model and first:
                    job = job.model_copy(update={"keep": True})
                heapq.heappush(self._ready, (priority, job.model_dump_json()))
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
