"""What the searches found: the trials that each got, and the parameters that mattered."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import Any

import pandas as pd

from harness.reports.blocks import Block, Bullets, Heading, Paragraph, Table
from harness.reports.frames import first_cell, group, per_cell
from harness.reports.tables import joined, signed

EDGE = 0.05  # a value is at an edge if it is within this share of its range from an end
FEWEST_TRIALS, MOST_TRIALS = 10, 1000  # the numbers of trials that importances are computed from
PARAMETERS = (
    "A parameter's importance is its share of the variation in the trials' ranks, over all of a "
    "method's searches (functional analysis of variance). It is a rough guide: there are few "
    "trials for so many parameters, and the trials of a group share most of their values."
)
BUDGET = "The trials that each search got before the time budget ended."


def search_section(trials: pd.DataFrame, refits: pd.DataFrame) -> Iterator[Block]:
    trials = trials[trials.has_space]
    if trials.empty:
        return
    yield Heading(2, "The searches")
    if trials.out_of_time.any():
        counts = zip(per_cell(trials).cell, trials.groupby("cell_id").size(), strict=True)
        rows = [[cell.name, cell.dataset, f"{count} of {cell.trials}"] for cell, count in counts]
        yield Paragraph(BUDGET)
        yield Table(["Cell", "Data set", "Trials"], rows, BUDGET, ["budget"])
    yield Paragraph(f"Every trial is in trials.csv. {PARAMETERS}")
    regular = trials[trials.keeps_model]
    spaces = regular.cell.map(lambda cell: json.dumps([cell.title, cell.declared]))
    for own in group(regular, spaces).values():
        yield from _method_section(own, refits)


def _method_section(trials: pd.DataFrame, refits: pd.DataFrame) -> Iterator[Block]:
    space = {name: values for cell in per_cell(trials).cell for name, values in cell.space.items()}
    importance, winners = _importances(trials, space), trials[trials.winner]
    rows, at_edges = [], []
    for name in sorted(space, key=lambda name: -importance.get(name, 0)):
        won = [changed[name] for changed in winners.changed if name in changed]
        share = f"{importance[name]:.0%}" if importance else "–"
        rows.append([name, _describe_range(space[name]), share, _describe_values(space[name], won)])
        for edge in ("lower", "upper"):
            if count := sum(edge_of(space[name], value) == edge for value in won):
                at_edges.append(f"{name} ({edge} end, {count} of {len(winners)})")
    notes = [f"Of {len(trials):,} trials, {sum(trials.state == 'pruned'):,} were stopped early."]
    if at_edges:
        notes.append(
            f"Winners lie at an edge of the range of {joined(at_edges)}. If such a parameter is "
            "important and can go further, widen its range."
        )
    yield Heading(3, f"{first_cell(trials).title}: searched parameters")
    yield from [Paragraph(_outcome(winners, refits) + _unclear(trials))] if len(winners) else []
    header, cell = ["Parameter", "Range", "Importance", "Sampled winners"], first_cell(trials)
    yield Table(header, rows, PARAMETERS, ["search", cell.label, cell.dataset])
    yield Bullets(notes)


def _outcome(winners: pd.DataFrame, refits: pd.DataFrame) -> str:
    """Say what a method's searches changed, and what that did on the target."""
    left, searches = winners[winners.trial > 0], f"{len(winners)} search{'es' * (len(winners) > 1)}"
    if left.empty:
        return f"The search changed nothing: the defaults won {len(winners)} of {searches}."
    pairs = zip(left.cell, left.changed, strict=True)
    changes = [
        (name, f"{name} from {_shown(cell.defaults[name])} to {_shown(value)}")
        for cell, changed in pairs
        for name, value in changed.items()
        if value != cell.defaults[name]
    ]
    what = joined(list(dict.fromkeys(change[len(left) == 1] for change in changes)))
    sentence = f"In {len(left)} of {searches} a trial beat the defaults, by changing {what}."
    own = refits[refits.search_id.isin(left.cell_id)]
    means = own.groupby(["setting", "search_id"]).accuracy.mean()
    if len(own) and (gains := (means["tuned"] - means["default"]).dropna().tolist()):
        sentence += f" That changed the accuracy on those targets by {signed(fmean(gains))} points."
    return sentence


def _unclear(trials: pd.DataFrame) -> str:
    """Say how often the cautious rule kept the defaults against a trial with a higher score."""
    kept = trials[trials.winner & (trials.trial == 0)].set_index("cell_id").score
    count = (trials.groupby("cell_id").score.max()[kept.index] > kept).sum()
    return f" In {count}, a trial scored higher, but not clearly enough to win." * bool(count)


def _importances(trials: pd.DataFrame, space: dict[str, Any]) -> dict[str, float]:
    ranked: list[list[tuple[dict[str, Any], float]]] = []
    for study in group(trials[trials.state != "failed"], "cell_id").values():
        # Trials that were stopped early can be compared with the others only on the first fold.
        first_fold = [next(iter(result.accuracy.values())) for result in study.result]
        scores = pd.Series(first_fold) if "pruned" in set(study.state) else study.score
        ranks = (scores.rank() - 0.5) / len(scores)
        defaults = first_cell(study).defaults
        params = (defaults | changed for changed in study.changed)
        points = ({name: position(space[name], own[name]) for name in space} for own in params)
        ranked.append(
            [(p, r) for p, r in zip(points, ranks, strict=True) if None not in p.values()]
        )
    used = [pair for pairs in zip_longest(*ranked) for pair in pairs if pair][:MOST_TRIALS]
    if len(used) < FEWEST_TRIALS or len({rank for _, rank in used}) < 2:
        return {}
    from harness.search.studies import importances  # Optuna is slow to import.

    choices = {name: len(values) for name, values in space.items() if isinstance(values, list)}
    return importances([point for point, _ in used], [rank for _, rank in used], choices)


def position(values: Any, value: Any) -> float | None:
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
    if (place := position(values, value)) is None or EDGE < place < 1 - EDGE:
        return None
    return "lower" if place < 0.5 else "upper"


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
    return value if isinstance(value, str) and value.strip() else json.dumps(value)
