"""Rank the saved models: by test accuracy or, for a target without images, by selection score."""

from typing import Any

import pandas as pd

from harness.reports.frames import first_cell, group
from harness.reports.statistics.scores import mean_score


def recommended_models(refits: pd.DataFrame) -> pd.DataFrame:
    """Return the refits whose models the report recommends, or that are the only candidates."""
    rankings = [
        *((own, by_test_accuracy(own)) for own in scored_candidates(refits).values()),
        *((own, by_selection_score(own)) for own in blind_candidates(refits).values()),
    ]
    best = [ranked.index[0] for own, ranked in rankings if len(ranked) and own.finished.all()]
    return refits.loc[best]


def scored_candidates(refits: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Group the candidates with test images by data set, unless they train on target images."""
    return group(refits[refits.is_candidate & ~refits.blind & ~refits.sees_target], "dataset")


def blind_candidates(refits: pd.DataFrame) -> dict[tuple[str, str], pd.DataFrame]:
    """Group the candidates whose target has no images by data set and scenario."""
    return group(refits[refits.is_candidate & refits.blind], ["dataset", "scenario"])


def by_selection_score(candidates: pd.DataFrame) -> pd.DataFrame:
    """Return the models that have a selection score, best first. Zero-shot wins ties."""
    models = candidates[candidates.is_model & candidates.selection_score.notna()]
    return models.sort_values(["selection_score", "is_zero_shot"], ascending=False)


def by_test_accuracy(candidates: pd.DataFrame) -> pd.DataFrame:
    """Return the first model of each method that has a `mean_accuracy`, best first."""
    means = mean_accuracies(candidates, untuned=False)
    models = candidates.loc[means.index].assign(mean_accuracy=means)
    return models.sort_values(["mean_accuracy", "is_zero_shot"], ascending=False)


def mean_accuracies(candidates: pd.DataFrame, untuned: bool) -> "pd.Series[float]":
    """Average each method and backbone that finished every scenario, indexed by its first refit."""
    means: dict[Any, float] = {}
    for own in group(candidates, ["method", "backbone"]).values():
        refits = own[own.setting == ("default" if untuned else first_cell(own).settings[-1])]
        if (mean := mean_score(refits, cases=candidates.scenario.nunique()).mean) is not None:
            means[refits.index[0]] = mean
    return pd.Series(means, dtype=float)
