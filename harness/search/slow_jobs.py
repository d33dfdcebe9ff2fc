"""Recognise a job that is taking far longer than the finished jobs of its kind."""

from collections.abc import Collection
from datetime import timedelta
from statistics import median

from harness.search.progress import CellState
from harness.search.timing import JobTimes

SLOW_FACTOR = 10  # A search may try several times the default number of epochs.
SLOW_WITHOUT_PEERS = 1800.0  # the fewest seconds before a warning, if no such job has ended


def slow_job_warning(states: Collection[CellState], key: str, seconds: float) -> str | None:
    """Return a warning if the job with this key, which has run for `seconds`, may have hung."""
    found = ((state, entry) for state in states for entry in state.entries if entry.key == key)
    if not (match := next(found, None)):
        return None
    (state, entry), times = match, JobTimes(states)
    peers = times.finished(state.cell, entry.stage)
    if entry.stage == "view" and peers:  # A panel may include a fit, unlike those that have ended.
        peers = [max(peers) + max(times.finished(state.cell, "default"), default=0)]
    if entry.stage == "search" and (state.cell.pruned or state.cell.varied_in_group) and peers:
        peers = [max(peers)]  # Most such trials are far shorter than a whole one.
    expected = median(peers) if peers else times.expected(state.cell, entry.stage) or 0
    if seconds < max(SLOW_FACTOR * expected, 0 if peers else SLOW_WITHOUT_PEERS):
        return None
    names = {"search": "trial", "calibration": "calibration trial", "view": "figure panel"}
    what = names.get(entry.stage, "the refit with seed")
    usual = f"such jobs usually take {_clock(expected)}" if peers else "no such job has ended"
    return (
        f"{state.cell.name}: {what} {entry.number} has run for {_clock(seconds)}, and {usual}. "
        "If it has hung, press Ctrl-C and run the sweep again with --set trial_timeout=SECONDS."
    )


def _clock(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
