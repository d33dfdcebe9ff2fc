"""Decide which job runs next: the default settings, then the searches, then the winners' refits."""

import heapq
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from harness.planning.user_methods import Methods
from harness.schema.cell import Cell
from harness.store.fits import Outcome, WeightStore
from harness.store.ledger import Ledger, Suggestion
from harness.trials.jobs import Job, search_job
from harness.trials.progress import (
    STAGES,
    CellState,
    JobState,
    cell_tag,
    history_hash,
    history_length,
    read_state,
    suggestion_key,
)
from landa import METHODS

if TYPE_CHECKING:
    from harness.trials.sampling import Sampler


class Schedule:
    """The queue of jobs that have not succeeded yet. A job shared by cells runs once.

    With `fits`, it also stores the weights that may become saved models, and repeats a fit whose
    weights are missing.
    """

    def __init__(
        self,
        cells: Sequence[Cell],
        ledger: Ledger,
        listeners: Sequence[Callable[[int, CellState], None]],
        fits: WeightStore | None = None,
        methods: Methods = METHODS,
        timeout: float | None = None,
    ) -> None:
        ledger.forget_failures()
        self._methods, self._timeout = methods, timeout
        self._samplers: dict[str, Sampler] = {}  # by study, for the searches that are under way
        self._cells, self._ledger, self._listeners = cells, ledger, listeners
        self._ready: list[tuple[tuple[int, ...], str]] = []
        self._wanted_by: dict[str, set[int]] = {}
        self._fits, self._lost, self._weights_requested = fits, set[str](), set[str]()
        self.changed_models: list[str] = []  # cells whose predictions changed on a repeated fit
        # Group the cells by data set and backbone, so that workers can reuse their cached arrays.
        self._groups = list(dict.fromkeys((cell.dataset, cell.backbone) for cell in cells))
        self.states: dict[int, CellState] = {}
        self.jobs_run = 0
        for index in range(len(cells)):
            self._advance(index)

    @property
    def finished(self) -> bool:
        return not self._wanted_by

    def take(self) -> str | None:
        return heapq.heappop(self._ready)[1] if self._ready else None

    def deliver(self, job: str, result: str | None) -> None:
        parsed = Job.model_validate_json(job)
        key = parsed.key
        if result is None:
            self._lost.add(key)
        else:
            self._record(Outcome.model_validate_json(result))
            self._weights_requested |= {key} if parsed.keep else set()
            self.jobs_run += 1
        for index in sorted(self._wanted_by.pop(key)):
            self._advance(index)

    def _record(self, outcome: Outcome) -> None:
        # Store the weights first, because a ledger record marks the job as complete.
        if self._fits and outcome.weights:
            self._fits.add(outcome.key, outcome.weights)
        if not (before := self._ledger.results.get(outcome.key)) or before.error:
            cells = sorted(cell_tag(self._cells[index]) for index in self._wanted_by[outcome.key])
            self._ledger.add(outcome.result.model_copy(update={"cells": cells}))
        elif outcome.weights and before.predictions != outcome.predictions:
            self.changed_models += [
                self._cells[index].name for index in self._wanted_by[outcome.key]
            ]

    def _is_wanted(self, entry: JobState, model: JobState | None) -> bool:
        if not entry.result or not self._fits or entry is not model:
            return not entry.result
        cannot_get_weights = (
            entry.result.error or entry.result.unsaved or entry.key in self._weights_requested
        )
        return not cannot_get_weights and entry.key not in self._fits

    def _advance(self, index: int) -> None:
        cell = self._cells[index]
        state = read_state(cell, self._ledger, self.states.get(index))
        while self._suggest(state):
            state = read_state(cell, self._ledger, state)
        model = state.model
        for entry in state.entries:
            if entry.key in self._lost or not self._is_wanted(entry, model):
                continue
            if entry.key not in self._wanted_by:
                # Take trial n of every cell before trial n + 1 of any, so no study blocks on its
                # unfinished trials.
                group = self._groups.index((cell.dataset, cell.backbone))
                trial_number = entry.number if entry.stage == "search" else 0
                priority = (STAGES.index(entry.stage), group, trial_number, index, entry.number)
                # Also keep the weights of the first default refit, since the defaults may win.
                first = entry.stage in ("default", "tuned") and entry.number == cell.seeds[0]
                keep = bool(self._fits and cell.keeps_model and first)
                job = state.job(entry).model_copy(update={"keep": keep, "timeout": self._timeout})
                heapq.heappush(self._ready, (priority, job.model_dump_json()))
            self._wanted_by.setdefault(entry.key, set()).add(index)
        self.states[index] = state
        for listener in self._listeners:
            listener(index, state)

    def _suggest(self, state: CellState) -> bool:
        """Sample and record the cell's next trial, if the trials it depends on have finished."""
        cell, number = state.cell, len(state.search)
        if number >= cell.searched_trials:
            self._samplers.pop(state.study, None)
            return False
        if (history := history_hash(cell, state.search)) is None:
            return False
        from harness.trials.sampling import Sampler  # A finished sweep need not import Optuna.

        if state.study not in self._samplers:
            self._samplers[state.study] = Sampler(cell, self._methods[cell.method])
        finished = state.search[: history_length(cell, number)]
        sampled = self._samplers[state.study].sample(number, finished)
        job = search_job(cell, cell.defaults | sampled)
        key = suggestion_key(state.study, number)
        self._ledger.add(Suggestion(key=key, sampled=sampled, job=job.key, history=history))
        return True
