"""Accuracy against the number of training images, for a sweep with several values of `shots`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf

import pandas as pd

from harness.reports.blocks import Block, Heading, Paragraph, Table
from harness.reports.sections.summary import Row
from harness.reports.tables import (
    REGULAR_SETTINGS,
    Score,
    group,
    missing_score,
    score_of,
    separate_by_target_use,
    titled_rows,
)
from harness.search.progress import CellState, summarise

LEGEND = (
    "The columns give the number of training images for each class and source. Each entry is the "
    "mean over the scenarios ± the standard deviation over seeds, and each seed draws other images."
)


@dataclass(frozen=True)
class ShotsCurves:
    """The scores of the methods on one data set and backbone."""

    place: str
    measure: str
    shots: list[str]
    rows: list[tuple[Row, list[Score]]]  # one score for each of `shots`


def shots_curves(states: Sequence[CellState]) -> Iterator[ShotsCurves]:
    listed = (s for s in states if s.cell.keeps_model or s.cell.fewer_shots)
    places = group(listed, lambda s: (s.cell.dataset, s.cell.backbone, s.cell.blind))
    for (dataset, backbone, blind), own in places.items():
        if not any(state.cell.fewer_shots for state in own):
            continue
        shots = sorted({state.cell.shots for state in own}, key=lambda count: count or inf)
        rows = []
        for cells in group(own, lambda s: s.cell.entry).values():
            largest_first = sorted(cells, key=lambda s: not s.cell.keeps_model)
            for setting in REGULAR_SETTINGS[: 1 + any(s.cell.space for s in cells)]:
                columns = ([s for s in cells if s.cell.shots == count] for count in shots)
                scores = [_score(Row(column, setting)) for column in columns]
                rows.append((Row(largest_first, setting), scores))
        if all(score.text == "–" for _, scores in rows for score in scores):
            continue  # No domain has test images.
        measure = "Accuracy on the sources" if blind else "Accuracy on the target"
        yield ShotsCurves(f"{dataset}, {backbone}", measure, [str(n or "all") for n in shots], rows)


def few_shot_tables(states: Sequence[CellState]) -> Iterator[Block]:
    for curves in shots_curves(states):
        firsts = [row.states[0] for row, _ in curves.rows]
        ranked = titled_rows(firsts, [scores for _, scores in curves.rows])
        lines = [[row.title, *line[1:]] for (row, _), line in zip(curves.rows, ranked, strict=True)]
        lines = separate_by_target_use([state.cell for state in firsts], lines)
        yield Heading(2, f"{curves.measure} (%) with few images: {curves.place}")
        yield Table(["Method", *curves.shots], lines, f"{curves.measure} in percent. {LEGEND}")
        yield Paragraph(f"{LEGEND} The rest of this report is about the last column.")


def _score(row: Row) -> Score:
    if row.setting == "tuned" and not any(state.cell.space for state in row.states):
        return Score("–")
    if unfinished := [state for state in row.states if not state.refits(row.setting)]:
        return missing_score(unfinished[0])
    by_seed = pd.DataFrame(
        {
            seed: summarise(state.cell, refit.accuracy).get("ID" if state.cell.blind else "OD")
            for seed, refit in state.refits(row.setting).items()
        }
        for state in row.states
    ).astype(float)
    if by_seed.empty or by_seed.isna().any(axis=None):
        return Score("–")
    return score_of(by_seed.mean(), row.states[0].cell.seeded)
