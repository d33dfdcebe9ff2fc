"""A cell's progress: its trials, best trial and refits, read from the ledger."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, get_args

from harness.labels import unpack
from harness.search.jobs import Job, final_job, refit_job, search_job, view_job
from harness.search.winner import Correct, beats_defaults
from harness.spec.cell import Cell, CellPlan, Setting
from harness.spec.manifest import Manifest
from harness.store.digests import digest
from harness.store.ledger import Calibration, Ledger, Projection, Result
from harness.store.migrate import predates_calibration
from harness.store.records import Params

Stage = Literal["default", "search", "tuned", "oracle", "calibration", "final", "view"]
STAGES: tuple[Stage, ...] = get_args(Stage)  # in the order they run
# The trials after the defaults that wait for no earlier one, and so are never pruned.
FIRST_TRIALS = 4
# The number of consecutive trials that share a first stage, under `sampler: grouped`.
GROUP_SIZE = 4


@dataclass(frozen=True)
class JobState:
    """A search trial, a refit or a view of a cell, finished or not."""

    stage: Stage
    number: int  # the index of a trial or view, or the seed of a refit
    changed: Params  # the parameters that the search changed from the cell's defaults
    key: str
    result: Result | None
    # For a search trial, a hash of its score and all earlier ones. None until they have finished.
    history: str | None = None
    thresholds: tuple[float, ...] = ()  # for a search trial that may be pruned

    @property
    def accuracy(self) -> dict[str, float]:
        """The accuracy by domain. Empty unless the job has run without an error."""
        return self.result.accuracy if self.result else {}

    @property
    def succeeded(self) -> bool:
        return bool(self.result and not self.result.error)

    @property
    def pruned(self) -> bool:
        """Whether this search trial was stopped early. `accuracy` then has only its first folds."""
        return bool(self.result and self.result.pruned)

    @property
    def score(self) -> float | None:
        """A search trial's selection score. A trial that failed or was pruned has none."""
        if not self.result or not self.accuracy or self.pruned:
            return None
        return fmean(self.accuracy.values()) if self.result.score is None else self.result.score

    @property
    def correct(self) -> Correct:
        return [unpack(fold) for fold in self.result.correct] if self.result else []


@dataclass(frozen=True)
class CellState:
    """The jobs of one cell, with the results that the ledger has for them."""

    cell: Cell
    study: str  # a hash of everything that determines the search, except the number of trials
    default: tuple[JobState, ...]
    search: tuple[JobState, ...]  # the trials suggested so far
    winner: JobState | None  # None until the search ends, or if every trial failed
    tuned: tuple[JobState, ...]  # the winner's refits once it is known, also in an oracle cell
    views: tuple[JobState, ...] = ()
    calibration: JobState | None = None  # the trial of the model's parameters, once it is fitted
    trial_limit: int | None = None  # the trials that it got, if a time budget ended its search
    final: JobState | None = None  # the model's fit on all the sources' images, once it is fitted

    @property
    def searched_trials(self) -> int:
        return self.trial_limit or self.cell.searched_trials

    def planned(self, stage: Stage) -> int:
        """Count the entries that a stage will have."""
        count = planned(self.cell, stage)
        return min(count, self.searched_trials) if stage == "search" else count

    @property
    def entries(self) -> tuple[JobState, ...]:
        last = tuple(filter(None, (self.calibration, self.final)))
        return self.default + self.search + self.tuned + last + self.views

    def stage(self, stage: Stage) -> tuple[JobState, ...]:
        """The cell's entries in one stage. A control reuses another cell's search, so has none."""
        borrowed = stage == "search" and self.cell.control
        return () if borrowed else tuple(entry for entry in self.entries if entry.stage == stage)

    def done(self, stage: Stage) -> int:
        """Count the finished entries in one stage. One that proved unnecessary counts."""
        if stage in ("calibration", "final"):
            return self.planned(stage) * self.finished
        return sum(1 for entry in self.stage(stage) if entry.result)

    def refits(self, setting: Setting) -> dict[int, Result]:
        """The refit results by seed. Empty unless every seed has succeeded."""
        entries = self.stage(setting)
        results = {
            entry.number: entry.result for entry in entries if entry.result and entry.succeeded
        }
        return results if len(results) == len(entries) else {}

    @property
    def model(self) -> JobState | None:
        """The refit that is saved as the cell's model: the first seed's, tuned if there is one."""
        refits = self.stage(self.cell.settings[-1]) if self.cell.keeps_model else ()
        return refits[0] if refits else None

    @property
    def held_out(self) -> JobState | None:
        """The trial whose held-out probabilities calibrate this cell's part of a recommendation."""
        trial = self.calibration or (self.winner if self.cell.blind else None)
        return trial if self.cell.is_candidate and not self.cell.sees_target else None

    @property
    def calibrated(self) -> Calibration | None:
        """The calibration of the cell's model, if it has one."""
        result = self.calibration and self.calibration.result
        return result.calibration if result else None

    @property
    def projections(self) -> list[tuple[str, Projection]]:
        """The finished views, with their titles."""
        results = ((self.cell.views[view.number].title, view.result) for view in self.views)
        return [(title, r.projection) for title, r in results if r and r.projection]

    @property
    def finished(self) -> bool:
        suggested = len(self.search) == self.searched_trials
        return suggested and all(entry.result for entry in self.entries)

    @property
    def failure(self) -> str | None:
        """The error that prevents the cell from having a result, if any.

        A failed search trial counts only if every trial failed.
        """
        if fault := self.cell.search_fault:
            return f"its space cannot be searched: {fault}"
        failed_search = self.search if self.finished and not self.winner else ()
        for entry in self.default + failed_search + self.tuned + self.stage("final"):
            if entry.result and entry.result.error:
                what = (
                    "every search trial" if entry.stage == "search" else f"the {entry.stage} refit"
                )
                return f"{what} failed: {entry.result.error}"
        return None

    def searched_params(self, trial: JobState) -> Params:
        """A trial's values of the searched parameters, without sampled ones that had no effect."""
        cell = self.cell
        # The first group keeps the defaults of the parameters that its trials share.
        kept = () if group_start(cell, trial.number) else cell.space
        sampled = cell.varied_in_group if trial.number else ()
        return {name: cell.defaults[name] for name in kept if name not in sampled} | trial.changed

    def job(self, entry: JobState) -> Job:
        params = self.cell.defaults | entry.changed
        if entry.stage in ("search", "calibration"):
            return search_job(self.cell, params, entry.stage == "calibration", entry.thresholds)
        if entry.stage == "view":
            return view_job(self.cell, self.cell.views[entry.number])
        return (final_job if entry.stage == "final" else refit_job)(self.cell, params, entry.number)


def planned(cell: CellPlan, stage: Stage) -> int:
    """Count the entries that a cell will have in a stage, excluding those of a reused search."""
    counts = {"search": cell.own_trials, "view": len(cell.views), "calibration": cell.is_calibrated}
    counts["final"] = cell.has_final_fit
    return int(counts.get(stage, len(cell.seeds) if stage in cell.settings else 0))


def suggestion_key(study: str, number: int) -> str:
    return digest(study, number)


def group_start(cell: CellPlan, number: int) -> int:
    """The first of the trials that share their first stage with trial `number`."""
    return number - number % GROUP_SIZE if cell.varied_in_group else number


def history_length(cell: CellPlan, number: int) -> int:
    """The number of initial trials that must finish before trial `number` can be sampled."""
    if cell.varied_in_group:  # The window is rounded up to whole groups.
        return max(0, group_start(cell, number) - group_start(cell, cell.window - 1))
    return 0 if number <= FIRST_TRIALS else max(0, number - cell.window + 1)


def history_hash(cell: CellPlan, search: Sequence[JobState]) -> str | None:
    """Hash the scores from which the trial after `search` is sampled. None if one is missing."""
    length = history_length(cell, len(search))
    return search[length - 1].history if length else ""


def read_states(manifest: Manifest, ledger: Ledger) -> list[CellState]:
    """Read the state of each of a sweep's cells."""
    limits = manifest.trial_limits
    return [read_state(cell, ledger, limits.get(n)) for n, cell in enumerate(manifest.cells)]


def read_state(
    cell: Cell, ledger: Ledger, trial_limit: int | None = None, earlier: CellState | None = None
) -> CellState:
    """Read a cell's state. The finished trials of an `earlier` state of it are not read again."""

    def refits(stage: Stage, changed: Params) -> tuple[JobState, ...]:
        keys = {seed: refit_job(cell, cell.defaults | changed, seed).key for seed in cell.seeds}
        return tuple(
            JobState(stage, n, changed, key, ledger.results.get(key)) for n, key in keys.items()
        )

    first, trials = search_job(cell, cell.defaults).key, trial_limit or cell.searched_trials
    options = (cell.pruned, cell.varied_in_group)
    # As in a job's key, options that are not set are left out, so that stored keys stay valid.
    study = digest(first, cell.target, cell.space, cell.window, *(options if any(options) else ()))
    search = [trial for trial in earlier.search if trial.history] if earlier else []
    while (number := len(search)) < trials:
        changed, key, thresholds = {}, first, tuple[float, ...]()
        if number:
            found = ledger.suggestions.get(suggestion_key(study, number))
            # A suggestion no longer applies if a trial that it was sampled from has a new score.
            if not found or (
                found.history is not None and found.history != history_hash(cell, search)
            ):
                break
            changed, key, thresholds = found.sampled, found.job, found.thresholds
        result, before = ledger.results.get(key), search[-1].history if search else study
        scores = [result.accuracy, *result.correct * (cell.rule == "cautious")] if result else []
        history = digest(before, key, *scores) if before and result else None
        search.append(JobState("search", number, changed, key, result, history, thresholds))

    has_ended = len(search) == trials and all(trial.result for trial in search)
    winner = _winner(cell, search) if has_ended else None
    tuned: tuple[JobState, ...] = ()
    if cell.settings[-1] != "default" and (winner or not cell.space) and not cell.search_fault:
        tuned = refits(cell.settings[-1], winner.changed if winner else {})
    default = refits("default", {}) if "default" in cell.settings else ()
    keys = [view_job(cell, view).key for view in cell.views]
    views = tuple(
        JobState("view", n, {}, key, ledger.results.get(key)) for n, key in enumerate(keys)
    )
    state = CellState(cell, study, default, tuple(search), winner, tuned, views, None, trial_limit)
    if not (model := state.model) or not model.result or model.result.error:
        return state
    if cell.inputs.everything:
        key = final_job(cell, cell.defaults | model.changed, model.number).key
        final = JobState("final", model.number, model.changed, key, ledger.results.get(key))
        state = replace(state, final=final)
    if not cell.is_calibrated or predates_calibration(model.result.format):
        return state
    key = search_job(cell, cell.defaults | model.changed, calibrating=True).key
    calibration = JobState("calibration", 0, model.changed, key, ledger.results.get(key))
    if winner and key == search_job(cell, cell.defaults | winner.changed).key:
        # The winner ran every fold, so its result serves although its thresholds are in its key.
        calibration = replace(winner, stage="calibration", number=0, history=None)
    return replace(state, calibration=calibration)


def _winner(cell: Cell, search: Sequence[JobState]) -> JobState | None:
    """Return the best trial. Under the cautious rule it must clearly beat the defaults."""
    complete = [trial for trial in search if trial.score is not None]
    ranked = sorted(complete, key=lambda trial: -(trial.score or 0))  # The defaults win ties.
    if cell.rule != "cautious" or not complete or (defaults := complete[0]).number:
        return next(iter(ranked), None)
    theirs, sources = defaults.correct, len(cell.sources)
    return next(t for t in ranked if t is defaults or beats_defaults(t.correct, theirs, sources))


def summarise(cell: Cell, accuracy: dict[str, float]) -> dict[str, float]:
    """Compute the paper's scores: ID (mean over the sources), OD (target) and EXT (their mean).

    A score is left out if none of its domains has test images.
    """
    scores = {}
    if tested := [accuracy[source] for source in cell.sources if source in accuracy]:
        scores["ID"] = fmean(tested)
    if not cell.blind:
        scores["OD"] = accuracy[cell.target]
    return scores | ({"EXT": (scores["ID"] + scores["OD"]) / 2} if len(scores) == 2 else {})
