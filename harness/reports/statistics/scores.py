"""Scores as the tables print them: the mean ± the standard deviation over seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from harness.reports.frames import first_cell, group
from harness.spec.cell import Setting

Measure = Literal["accuracy", "balanced", "in_domain"]  # columns of `refits`
REGULAR_SETTINGS: tuple[Setting, ...] = ("default", "tuned")


@dataclass(frozen=True)
class Score:
    text: str  # "81.25 ± 0.40", or a placeholder such as "failed"
    mean: float | None = None  # rounded as printed, so that scores that look equal are equal
    deviation: float | None = None


NO_SCORE = Score("–")


def mean_score(
    refits: pd.DataFrame, measure: Measure = "accuracy", cases: int = 1, decimals: int = 2
) -> Score:
    """Average one method's refits in one setting over their cells, and then over the seeds.

    With fewer than `cases` cells there is no score, since it would not be comparable to others.
    """
    cells, seeds, values = (refits[name].to_numpy() for name in ("cell_id", "seed", measure))
    if len(set(cells)) < cases:
        return NO_SCORE
    if not refits.complete.all():
        return missing_score(refits)
    if len(values) < len(set(cells)) * len(set(seeds)):  # The seeds differ, so omit the deviation.
        return score_of([values[cells == c].mean() for c in dict.fromkeys(cells)], False, decimals)
    by_seed = [values[seeds == one].mean() for one in dict.fromkeys(seeds)]
    return score_of(by_seed, bool(refits.varies.any()), decimals)


def scenario_scores(refits: pd.DataFrame, sources: Sequence[str]) -> list[Score]:
    """One cell's scores in the paper's layout: each source, the target, and EXT."""
    if not refits.complete.all():
        return [missing_score(refits)] * (len(sources) + 2)
    columns = [[result.accuracy.get(name, np.nan) for result in refits.result] for name in sources]
    columns += [list(refits.accuracy), list(refits.extended)]
    return [score_of(by_seed, first_cell(refits).varies) for by_seed in columns]


def score_of(by_seed: Sequence[float], varies: bool, decimals: int = 2) -> Score:
    if np.isnan(mean := np.mean(by_seed)):
        return NO_SCORE
    text = f"{mean:.{decimals}f}"
    if not varies or len(by_seed) == 1:
        return Score(text, float(text))
    deviation = float(np.std(by_seed, ddof=1))
    return Score(f"{text} ± {deviation:.{decimals}f}", float(text), deviation)


def missing_score(refits: pd.DataFrame) -> Score:
    """The placeholder for the first cell that has no result."""
    return Score("failed" if refits.failure[~refits.complete].iloc[0] else "missing")


def method_rows(refits: pd.DataFrame, by: str = "method") -> list[pd.DataFrame]:
    """Split refits into a table's rows: each method untuned, and tuned if it was searched."""
    return [
        row
        for own in group(refits, by).values()
        for setting, row in group(own, "setting").items()
        if setting == "default" or own.has_space.any()
    ]


def distinct_rows(refits: pd.DataFrame) -> list[pd.DataFrame]:
    """Return `method_rows`, without a tuned row that has the same fits as the untuned one."""
    first: dict[object, pd.DataFrame] = {}
    for row in method_rows(refits):
        fits = frozenset(result.key for result in row.result if result)
        first.setdefault((row.method.iloc[0], fits), row)
    return list(first.values())


def row_title(row: pd.DataFrame) -> str:
    cell = first_cell(row)
    return cell.title if row.setting.iloc[0] == "default" else cell.title_with("tuned")
