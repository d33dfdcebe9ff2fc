"""Accuracy as one thing varies: a parameter's value, or the number of training images."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

import pandas as pd

from harness.reports.frames import first_cell, group
from harness.reports.statistics.scores import (
    NO_SCORE,
    Measure,
    Score,
    mean_score,
    method_rows,
    row_title,
)
from harness.reports.tables import named_data
from harness.spec.cell import Cell, Setting


@dataclass(frozen=True)
class Curve:
    """One method's refits on a grid of one parameter's values."""

    place: str  # the data set and the backbone
    method: str
    parameter: str
    values: list[str]
    points: dict[str, dict[str, pd.DataFrame]]  # by scenario, then by value
    defaults: pd.DataFrame  # the method's untuned refits


@dataclass(frozen=True)
class ShotsCurve:
    title: str
    cell: Cell  # any one of the method's cells
    setting: Setting
    scores: list[Score]  # one for each number of shots


@dataclass(frozen=True)
class ShotsCurves:
    """The scores of the methods on one data set and backbone."""

    place: str
    measure: str
    shots: list[str]
    curves: list[ShotsCurve]


def sensitivity_curves(refits: pd.DataFrame) -> Iterator[Curve]:
    points = refits[refits.is_point]
    points = points.assign(
        varied=points.cell.map(lambda cell: (cell.point.of, cell.point.parameter)),
        value=[str(cell.defaults[cell.point.parameter]) for cell in points.cell],
    )
    for (dataset, backbone, varied), own in group(
        points, ["dataset", "backbone", "varied"]
    ).items():
        lines = {name: group(line, "value") for name, line in group(own, "scenario").items()}
        same = (refits.dataset == dataset) & (refits.backbone == backbone) & refits.keeps_model
        defaults = refits[same & refits.entry.isin(own.entry) & (refits.setting == "default")]
        values, (method, parameter) = list(own.value.unique()), varied
        yield Curve(named_data(dataset, backbone), method, parameter, values, lines, defaults)


def shots_curves(refits: pd.DataFrame) -> Iterator[ShotsCurves]:
    listed = refits[refits.keeps_model | refits.has_fewer_shots]
    for (dataset, backbone, blind), own in group(listed, ["dataset", "backbone", "blind"]).items():
        if not own.has_fewer_shots.any():
            continue
        shots, curves = sorted(set(own.shots), key=lambda count: count or inf), []
        for row in method_rows(own, by="entry"):
            scores = [
                _at_shots(row[row.shots == n], "in_domain" if blind else "accuracy") for n in shots
            ]
            largest = row.sort_values("keeps_model", ascending=False, kind="stable")
            curves.append(
                ShotsCurve(row_title(largest), first_cell(largest), row.setting.iloc[0], scores)
            )
        if all(score == NO_SCORE for curve in curves for score in curve.scores):
            continue  # No domain has test images.
        measure = "Accuracy on the sources" if blind else "Accuracy on the target"
        columns = [str(count or "all") for count in shots]
        yield ShotsCurves(named_data(dataset, backbone), measure, columns, curves)


def _at_shots(refits: pd.DataFrame, measure: Measure) -> Score:
    is_unsearched = not (refits.has_space | (refits.setting == "default")).any()
    seeds_differ = len({frozenset(cell.seeds) for cell in refits.cell}) > 1
    if is_unsearched or (seeds_differ and refits.complete.all()):
        return NO_SCORE
    return mean_score(refits, measure)
