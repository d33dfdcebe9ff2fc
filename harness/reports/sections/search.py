"""What the searches found: the trials that each got, and the parameters that mattered."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import pandas as pd

from harness.reports.blocks import Block, Bullets, Heading, Paragraph, Table
from harness.reports.tables import group, joined
from harness.search.progress import CellState

EDGE = 0.05  # a value is at an edge if it is within this share of its range from an end
FEWEST_TRIALS, MOST_TRIALS = 10, 1000  # the numbers of trials that importances are computed from
PARAMETERS = (
    "A parameter's importance is its share of the variation in the trials' ranks, over all of a "
    "method's searches (functional analysis of variance). It is a rough guide: there are few "
    "trials for so many parameters, and the trials of a group share most of their values."
)
BUDGET = "The trials that each search got before the time budget ended."


def search_section(states: Sequence[CellState]) -> Iterator[Block]:
    searched = [s for s in states if s.cell.space and s.cell.own_trials and s.done("search")]
    if not searched:
        return
    yield Heading(2, "The searches")
    if describe_budget(searched):
        rows = [
            [s.cell.name, s.cell.dataset, f"{s.done('search')} of {s.cell.trials}"]
            for s in searched
        ]
        yield from (Paragraph(BUDGET), Table(["Cell", "Data set", "Trials"], rows, BUDGET))
    yield Paragraph(f"Every trial is in trials.csv. {PARAMETERS}")
    regular = (state for state in searched if state.cell.keeps_model)
    for studies in group(regular, lambda s: (s.cell.title, json.dumps(s.cell.declared))).values():
        yield from _method_section(studies)


def describe_budget(states: Sequence[CellState]) -> list[str]:
    """Say that a time budget ended the search, if it did."""
    if not any(state.cell.trial_limit for state in states):
        return []
    counts = [state.cell.searched_trials for state in states if state.cell.space]
    span = " to ".join(dict.fromkeys(map(str, (min(counts), max(counts)))))
    return [
        f"A time budget ended the search after {span} trial{'s' * (span != '1')} per cell, so "
        "another run may find other winners. Running the sweep again continues the search."
    ]


def _method_section(studies: Sequence[CellState]) -> Iterator[Block]:
    space = {name: values for study in studies for name, values in study.cell.space.items()}
    importance = _importances(studies, space)
    winners = [study.winner for study in studies if study.winner]
    trials = [trial for study in studies for trial in study.search if trial.result]
    rows, at_edges = [], []
    for name in sorted(space, key=lambda name: -importance.get(name, 0)):
        won = [winner.changed[name] for winner in winners if name in winner.changed]
        share = f"{importance[name]:.0%}" if importance else "–"
        rows.append([name, _describe_range(space[name]), share, _describe_values(space[name], won)])
        for edge in ("lower", "upper"):
            if count := sum(edge_of(space[name], value) == edge for value in won):
                at_edges.append(f"{name} ({edge} end, {count} of {len(winners)})")
    notes = [
        f"The defaults won {sum(not winner.number for winner in winners)} of {len(winners)} "
        f"search{'es' * (len(winners) != 1)}. Of {len(trials):,} trials, "
        f"{sum(trial.pruned for trial in trials):,} were stopped early."
    ]
    if at_edges:
        notes.append(
            f"Winners lie at an edge of the range of {joined(at_edges)}. If such a parameter is "
            "important and can go further, widen its range."
        )
    yield Heading(3, f"{studies[0].cell.title}: searched parameters")
    yield Table(["Parameter", "Range", "Importance", "Sampled winners"], rows, PARAMETERS)
    yield Bullets(notes)


def _importances(studies: Sequence[CellState], space: dict[str, Any]) -> dict[str, float]:
    ranked: list[list[tuple[dict[str, Any], float]]] = []
    for study in studies:
        trials = [trial for trial in study.search if trial.accuracy]
        # Trials that were stopped early can be compared with the others only on the first fold.
        is_pruned = any(trial.pruned for trial in trials)
        scores = [next(iter(t.accuracy.values())) if is_pruned else t.score for t in trials]
        ranks = (pd.Series(scores, dtype=float).rank() - 0.5) / max(1, len(scores))
        params = (study.cell.defaults | trial.changed for trial in trials)
        points = ({name: _position(space[name], own[name]) for name in space} for own in params)
        ranked.append(
            [(p, r) for p, r in zip(points, ranks, strict=True) if None not in p.values()]
        )
    used = [pair for pairs in zip_longest(*ranked) for pair in pairs if pair][:MOST_TRIALS]
    if len(used) < FEWEST_TRIALS or len({rank for _, rank in used}) < 2:
        return {}
    from harness.search.studies import importances  # Optuna is slow to import.

    choices = {name: len(values) for name, values in space.items() if isinstance(values, list)}
    return importances([point for point, _ in used], [rank for _, rank in used], choices)


def _position(values: Any, value: Any) -> float | None:
    """Return a choice's index, or a number's position from 0 to 1. None if it is out of range."""
    if isinstance(values, list):
        return values.index(value) if value in values else None
    if not isinstance(value, int | float) or not values["low"] <= value <= values["high"]:
        return None
    scale = math.log if values["log"] else float
    low, high = scale(values["low"]), scale(values["high"])
    return (scale(value) - low) / (high - low) if high > low else 0.5


def edge_of(values: Any, value: Any) -> str | None:
    """Return "lower" or "upper" if `value` is at that end of a range, or of a list of numbers."""
    if isinstance(values, list):
        is_ordered = len(values) > 2 and all(type(one) in (int, float) for one in values)
        return {min(values): "lower", max(values): "upper"}.get(value) if is_ordered else None
    if (position := _position(values, value)) is None or EDGE < position < 1 - EDGE:
        return None
    return "lower" if position < 0.5 else "upper"


def _describe_range(values: Any) -> str:
    if isinstance(values, list):
        return ", ".join(map(_shown, values))
    return f"{_shown(values['low'])} to {_shown(values['high'])}" + ", log scale" * values["log"]


def _describe_values(values: Any, won: Sequence[Any]) -> str:
    if not won:
        return "–"
    if isinstance(values, list):
        return ", ".join(f"{_shown(one)} ({won.count(one)})" for one in values if one in won)
    return " to ".join(dict.fromkeys(map(_shown, (min(won), max(won)))))


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    return value if isinstance(value, str) else json.dumps(value)
