"""How long jobs are expected to take, for the dry run, the time left and the check for a hang."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from statistics import fmean

from harness.search.progress import GROUP_SIZE, CellState, Stage, planned
from harness.spec.cell import CellPlan, holds_out

# With early stopping, the assumed chance that a trial, or any of a group, goes on to another fold.
TRIAL_GOES_ON, GROUP_GOES_ON = 0.5, 0.7
PROJECTION_SECONDS = 2.0  # t-SNE, for one panel of a figure
# Given sources and whether the parameters are searched, returns a fit's seconds in two parts: the
# training that a group of trials shares, and the rest.
FitCost = Callable[[Sequence[str], bool], tuple[float, float]]


class JobTimes:
    """The seconds that the jobs in `states` took, and the seconds to expect of other jobs."""

    def __init__(self, states: Iterable[CellState]) -> None:
        self._seconds: dict[Hashable, list[float]] = defaultdict(list)
        for state in states:
            for entry in state.entries:
                if entry.result and not entry.result.error:
                    for kind in _kinds(state.cell, entry.stage):
                        self._seconds[kind].append(entry.result.seconds)

    def finished(self, cell: CellPlan, stage: Stage) -> list[float]:
        """The seconds of the finished jobs of the same kind, in every scenario."""
        return self._seconds[_kinds(cell, stage)[0]]

    def expected(self, cell: CellPlan, stage: Stage, fit: FitCost | None = None) -> float | None:
        """Return the mean of the finished jobs of this kind, or else the cost of the job's fits.

        Without `fit`, a fit costs what the method's refits did. Return None if none has finished.
        """
        if finished := self.finished(cell, stage):
            return fmean(finished)
        if fit:
            return _fit_seconds(cell, stage, fit)
        if not (refits := next(filter(None, map(self._seconds.get, _kinds(cell, "default"))), [])):
            return None
        per_source = fmean(refits) / len(cell.sources)
        return _fit_seconds(cell, stage, lambda sources, _: (per_source * len(sources), 0))


def jobs_to_run(cell: CellPlan, stage: Stage, state: CellState | None = None) -> int:
    """Count a stage's unfinished jobs, without those that another job's result will serve."""
    left = state.planned(stage) - state.done(stage) if state else planned(cell, stage)
    if stage == "calibration":  # The winner of a search by the same rule does this work.
        return 0 if cell.searched_trials and cell.rule == cell.trial_rule(True) else left
    if stage in ("search", "final", "view"):
        return left
    is_repeat = stage != "default" and not cell.space
    return 0 if is_repeat else min(left, left if cell.seeded else 1)


def _kinds(cell: CellPlan, stage: Stage) -> list[Hashable]:
    """Return the groups of similar jobs that a job belongs to, the narrowest first."""
    work = {"search": cell.rule, "calibration": stage, "view": stage}.get(stage, "refit")
    method = (cell.method, work)
    data = (*method, cell.dataset, cell.backbone)
    return [(*data, cell.label), data, method]


def _fit_seconds(cell: CellPlan, stage: Stage, fit: FitCost) -> float:
    """Return the mean seconds of a stage's jobs, from the number and size of their fits."""
    if stage == "view":
        return PROJECTION_SECONDS + sum(fit(cell.sources, False)) * fmean(
            not view.raw for view in cell.views
        )
    rule = {"search": cell.rule, "calibration": cell.calibration_rule}.get(stage)
    held_out: list[str | None] = [*cell.sources] if holds_out(rule, cell.sources) else []
    held_out += [None] * (rule != "held_out_source")  # a fit on all of the sources
    searched = stage not in ("default", "calibration") and bool(cell.space)
    folds = [fit([s for s in cell.sources if s != held], searched) for held in held_out]
    if stage != "search":
        return sum(map(sum, folds))

    def runs(count: int, first: int, goes_on: float, fold: int) -> float:
        # The first trials have no earlier ones to be compared with, so they run every fold.
        return min(count, first + (count - first) * goes_on**fold) if cell.pruned else count

    trials, size = cell.searched_trials, GROUP_SIZE if cell.varied_in_group else 1
    groups, goes_on = math.ceil(trials / size), GROUP_GOES_ON if size > 1 else TRIAL_GOES_ON
    total = sum(
        training * runs(groups, GROUP_SIZE // size, goes_on, fold)
        + rest * runs(trials, GROUP_SIZE, TRIAL_GOES_ON, fold)
        for fold, (training, rest) in enumerate(folds)
    )
    return total / trials
