"""Rank the candidates for a target without images, and tell which of them really differ."""

from collections.abc import Iterable

from harness.search.progress import CellState, JobState
from harness.search.winner import LEVEL, are_comparable, is_clearly_better

Ranked = list[tuple[CellState, JobState]]  # cells with their winning trials, best first


def by_selection_score(candidates: Iterable[CellState]) -> Ranked:
    """Return the candidates that have a model and a selection score."""
    scored = [(s, s.winner) for s in candidates if s.winner and s.model and s.model.succeeded]
    return sorted(scored, key=lambda pair: -(pair[1].score or 0))


def tied_with_best(ranked: Ranked) -> list[CellState]:
    """Return the other candidates that the best is not clearly better than, image by image."""
    (_, best), *others = ranked
    ours, level = best.correct, LEVEL / max(1, len(others))
    return [
        state
        for state, winner in others
        if are_comparable(ours, theirs := winner.correct)
        and not is_clearly_better(ours, theirs, level)
    ]
