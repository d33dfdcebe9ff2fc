"""Count a sweep's jobs, and estimate the time left from those that have finished."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from statistics import fmean
from typing import NamedTuple

from harness.search.progress import GROUP_SIZE, STAGES, CellState, Stage, planned
from harness.spec.cell import CellPlan


class Tally(NamedTuple):
    """Numbers of jobs. A job that several cells share counts for each of them."""

    done: int  # including those that failed
    total: int
    failed: int

    def __str__(self) -> str:
        return f"{self.done:,} of {self.total:,} jobs done, {self.failed:,} failed"


def count_planned(cells: Iterable[CellPlan], stages: Collection[Stage] = STAGES) -> int:
    return sum(planned(cell, stage) for cell in cells for stage in stages)


def tally(states: Collection[CellState]) -> Tally:
    stages = [(state, stage) for state in states for stage in STAGES]
    entries = (entry for state, stage in stages for entry in state.stage(stage))
    return Tally(
        sum(state.done(stage) for state, stage in stages),
        count_planned(state.cell for state in states),
        sum(bool(entry.result and entry.result.error) for entry in entries),
    )


def seconds_left(states: Collection[CellState], since: float, now: float) -> float | None:
    """Estimate the time that the remaining jobs will take, or return None if it is too early.

    A job is assumed to take as long as its method's finished ones, and the workers to get through
    as much as they have since the Unix time `since`.
    """
    times: dict[Hashable, list[float]] = defaultdict(list)
    recent = {}
    for state in states:
        for entry in state.entries:
            if result := entry.result:
                for kind in _kinds(state.cell, entry.stage):
                    times[kind].append(result.seconds)
                if result.started >= since:
                    recent[entry.key] = result
    if not (worked := sum(result.seconds for result in recent.values())):
        return None
    means = {kind: fmean(own) for kind, own in times.items()}

    def usual(cell: CellPlan, stage: Stage) -> float:
        if known := [means[kind] for kind in _kinds(cell, stage) if kind in means]:
            return known[0]
        if stage != "search":
            return worked / len(recent)
        # A trial fits on all but one of the sources, once for each of them.
        fits = len(cell.sources) - 1 if cell.rule == "held_out_source" else 1
        return usual(cell, "default") * fits / (GROUP_SIZE if cell.varied_in_group else 1)

    remaining = sum(
        (planned(state.cell, stage) - state.done(stage)) * usual(state.cell, stage)
        for state in states
        for stage in STAGES
        if stage != "calibration" or not state.cell.space  # A search's winner calibrates too.
    )
    return remaining * (now - min(result.started for result in recent.values())) / worked


def _kinds(cell: CellPlan, stage: Stage) -> list[Hashable]:
    """Return the groups of similar jobs that a job belongs to, the narrowest first."""
    method = (cell.method, stage == "search")
    return [(*method, cell.dataset, cell.backbone), method]
