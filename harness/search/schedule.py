"""Decide which job runs next: the default settings, then the searches, then the winners' refits."""

import heapq
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from harness.search.jobs import Job, search_job
from harness.search.pretraining import Pretrainings, Queued
from harness.search.progress import (
    GROUP_SIZE,
    STAGES,
    CellState,
    JobState,
    group_start,
    history_hash,
    history_length,
    read_state,
    suggestion_key,
)
from harness.search.pruning import thresholds
from harness.spec.cell import Cell
from harness.spec.user_methods import Methods
from harness.store.fits import Outcome, WeightStore
from harness.store.ledger import Ledger, Suggestion
from landa import METHODS

if TYPE_CHECKING:
    from harness.search.sampling import Sampler

TRIALS = ("search", "calibration")  # the stages whose jobs score on held-out images


class Schedule:
    """The queue of jobs that have not succeeded yet. A job shared by cells runs once.

    With `fits`, it also stores the weights and probabilities that saved models are made from, and
    repeats a job if they are missing. With `budget`, no trial but a cell's first starts later than
    that many seconds after the first search trial, and no cell gets more than `GROUP_SIZE` trials
    ahead.
    """

    def __init__(
        self,
        cells: Sequence[Cell],
        ledger: Ledger,
        listeners: Sequence[Callable[[int, CellState], None]],
        fits: WeightStore | None = None,
        methods: Methods = METHODS,
        timeout: float | None = None,
        budget: float | None = None,
    ) -> None:
        ledger.forget_failures()
        self._methods, self._timeout = methods, timeout
        self._samplers: dict[str, Sampler] = {}  # by study, for the searches that are under way
        self._cells, self._ledger, self._listeners = cells, ledger, listeners
        self._budget = budget
        self._trial_limits: dict[int, int] = {}  # by cell, once the budget has ended the searches
        self._deadline: float | None = None
        self._running: set[str] = set()
        self._ready: list[Queued] = []
        self._pretrainings = Pretrainings(fits)
        self._wanted_by: dict[str, set[int]] = {}
        self._fits, self._lost, self._weights_requested = fits, set[str](), set[str]()
        self.changed_models: list[str] = []  # cells whose predictions changed on a repeated fit
        # Group the cells by data set and backbone, so that workers can reuse their cached arrays.
        self._arrays = list(dict.fromkeys((cell.dataset, cell.backbone) for cell in cells))
        self.states: dict[int, CellState] = {}
        self.jobs_run = 0
        for index in range(len(cells)):
            self._advance(index)

    @property
    def finished(self) -> bool:
        return not self._wanted_by

    @property
    def unfinished(self) -> set[int]:
        """The positions of the cells that have a job left."""
        return {index for indices in self._wanted_by.values() for index in indices}

    def take(self) -> str | None:
        """Return the next `Job` as JSON, or None if none can start now."""
        if self._deadline and time.monotonic() >= self._deadline:
            self._end_searches()
        job = None
        while not job:
            if not self._ready or self._is_ahead(priority := self._ready[0][0]):
                return None
            job = self._pretrainings.admit(heapq.heappop(self._ready))
        if self._budget and not self._deadline and STAGES[priority[0]] == "search":
            self._deadline = time.monotonic() + self._budget
        self._running.update(one.key for one in Job.model_validate_json(job).with_others)
        return job

    def deliver(self, job: str, result: str | None) -> None:
        """Record a job's `Outcome`, given as JSON. None means that every attempt was lost."""
        parsed = Job.model_validate_json(job)
        keys = {one.key for one in parsed.with_others}
        first = None if result is None else Outcome.model_validate_json(result)
        for queued in self._pretrainings.release(parsed, first):
            heapq.heappush(self._ready, queued)
        if first is None:
            self._lost |= keys
        else:
            for outcome in (first, *first.others):
                self._record(outcome)
            self._weights_requested |= {one.key for one in parsed.with_others if one.keep}
            self.jobs_run += len(keys)
        self._running -= keys
        for index in sorted({index for key in keys for index in self._wanted_by.pop(key)}):
            self._advance(index)

    def _is_ahead(self, priority: tuple[int, ...]) -> bool:
        """Whether this is a trial that must wait, under a budget, for slower cells to catch up."""
        if not self._budget or not self._running or STAGES[priority[0]] != "search":
            return False
        return any(
            (started := self._started(state)) < state.searched_trials
            and started // GROUP_SIZE < priority[1] // GROUP_SIZE
            and not any(trial.key in self._lost for trial in state.search)
            and not any(self._pretrainings.is_waiting(trial.key) for trial in state.search)
            for state in self.states.values()
        )

    def _started(self, state: CellState) -> int:
        """Count a cell's trials up to the last one that has started."""
        started = (t for t in reversed(state.search) if t.result or t.key in self._running)
        return next((trial.number + 1 for trial in started), 0)

    def _end_searches(self) -> None:
        """Limit each search to the trials that have started, and queue the remaining jobs anew."""
        self._budget = self._deadline = None
        for index, state in self.states.items():
            if (limit := max(1, self._started(state))) < state.searched_trials:
                self._trial_limits[index] = limit
        self._ready, self.states = [], {}
        self._pretrainings.forget_waiting()
        self._wanted_by = {key: self._wanted_by[key] for key in self._running}
        for index in range(len(self._cells)):
            self._advance(index)

    def _record(self, outcome: Outcome) -> None:
        # Store the weights first, because a ledger record marks the job as complete.
        if self._fits and outcome.weights:
            self._fits.add(outcome.key, outcome.weights)
        if not (before := self._ledger.results.get(outcome.key)) or before.error:
            self._ledger.add(outcome.result)
        elif outcome.weights and before.predictions != outcome.predictions:
            self.changed_models += [
                self._cells[index].name for index in self._wanted_by[outcome.key]
            ]

    def _is_wanted(self, entry: JobState, is_stored: bool) -> bool:
        if not entry.result or not self._fits or not is_stored:
            return not entry.result
        result = entry.result
        has_none = (
            result.error or result.unsaved or (entry.stage in TRIALS and not result.calibration)
        )
        return not (has_none or entry.key in self._weights_requested or entry.key in self._fits)

    def _advance(self, index: int) -> None:
        cell, limit = self._cells[index], self._trial_limits.get(index)
        state = read_state(cell, self._ledger, limit, self.states.get(index))
        while self._suggest(state):
            state = read_state(cell, self._ledger, limit, state)
        # The new jobs by priority. The trials of a group have the same one, and run together.
        new: dict[tuple[int, ...], list[Job]] = {}
        stored = {entry.key for entry in (state.model, state.final, state.held_out) if entry}
        for entry in state.entries:
            if entry.key in self._lost or not self._is_wanted(entry, entry.key in stored):
                continue
            if entry.key not in self._wanted_by:
                keep = bool(self._fits) and (entry.key in stored or _may_be_stored(cell, entry))
                job = state.job(entry).model_copy(update={"keep": keep, "timeout": self._timeout})
                new.setdefault(self._priority(index, entry), []).append(job)
            self._wanted_by.setdefault(entry.key, set()).add(index)
        for priority, (job, *others) in new.items():
            group = job.model_copy(update={"others": tuple(others)})
            heapq.heappush(self._ready, (priority, group.model_dump_json()))
        self.states[index] = state
        for listener in self._listeners:
            listener(index, state)

    def _priority(self, index: int, entry: JobState) -> tuple[int, ...]:
        cell, stage = self._cells[index], STAGES.index(entry.stage)
        arrays = self._arrays.index((cell.dataset, cell.backbone))
        if entry.stage != "search":
            return stage, arrays, 0, index, entry.number
        # Take trial n of every cell before trial n + 1 of any, so no study blocks on its unfinished
        # trials. Under a time budget this must hold across backbones too.
        number = group_start(cell, entry.number)
        return (stage, number, arrays, index) if self._budget else (stage, arrays, number, index)

    def _suggest(self, state: CellState) -> bool:
        """Sample and record the cell's next trial, if the trials it depends on have finished."""
        cell, number = state.cell, len(state.search)
        if number >= state.searched_trials:
            self._samplers.pop(state.study, None)
            return False
        if (history := history_hash(cell, state.search)) is None:
            return False
        from harness.search.sampling import Sampler  # A finished sweep need not import Optuna.

        if state.study not in self._samplers:
            self._samplers[state.study] = Sampler(cell, self._methods[cell.method])
        finished = state.search[: history_length(cell, number)]
        leader = state.search[start] if (start := group_start(cell, number)) < number else None
        sampled = self._samplers[state.study].sample(number, finished, leader)
        earlier = [trial.accuracy for trial in finished] if cell.pruned else []
        needed = thresholds(earlier, len(cell.sources), validates=cell.rule == "cautious")
        job = search_job(cell, cell.defaults | sampled, thresholds=needed).key
        key = suggestion_key(state.study, number)
        self._ledger.add(
            Suggestion(key=key, sampled=sampled, job=job, history=history, thresholds=needed)
        )
        return True


def _may_be_stored(cell: Cell, entry: JobState) -> bool:
    """Whether a saved model will need this job's output if the defaults win, as they often do."""
    if entry.stage == "search":
        return entry.number == 0 and cell.is_candidate and (cell.blind or cell.is_calibrated)
    return cell.keeps_model and entry.stage == "default" and entry.number == cell.seeds[0]
