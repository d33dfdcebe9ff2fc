"""Count a sweep's jobs, and estimate the time left from those that have finished."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from harness.search.progress import STAGES, CellState, Stage, planned
from harness.search.timing import JobTimes, jobs_to_run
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
        sum(state.planned(stage) for state, stage in stages),
        sum(bool(entry.result and entry.result.error) for entry in entries),
    )


def seconds_left(states: Collection[CellState], since: float, now: float) -> float | None:
    """Estimate the time that the remaining jobs will take, or return None if it is too early.

    The workers are assumed to get through as much work as they have since the Unix time `since`.
    """
    results = {entry.key: entry.result for state in states for entry in state.entries}
    recent = [result for result in results.values() if result and result.started >= since]
    if not (worked := sum(result.seconds for result in recent)):
        return None
    times, any_job = JobTimes(states), worked / len(recent)
    remaining = sum(
        left * (times.expected(state.cell, stage) or any_job)
        for state in states
        for stage in STAGES
        if (left := jobs_to_run(state.cell, stage, state))
    )
    return remaining * (now - min(result.started for result in recent)) / worked
