"""The summary table and its legend, shown first in the report and last in the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from harness.reports import published
from harness.reports.blocks import Heading, Paragraph, Table
from harness.reports.frames import cells_of, first_cell, group
from harness.reports.statistics.scores import mean_score, method_rows, row_title
from harness.reports.tables import (
    SEES_TARGET_LEGEND,
    place_names,
    separate_by_target_use,
    titled_rows,
)
from harness.spec.cell import Cell

MEASURE = "Accuracy on the target in percent, as the mean ± the standard deviation over seeds."


@dataclass(frozen=True)
class Summary:
    heading: Heading
    table: Table
    legend: Paragraph


def shown_refits(refits: pd.DataFrame) -> pd.DataFrame:
    """Select the candidates scored on a target or, if there are none, every regular cell."""
    scored = refits[refits.keeps_model & ~refits.blind]
    return scored[scored.is_candidate] if scored.is_candidate.any() else scored


def summary(refits: pd.DataFrame) -> Summary | None:
    """Tabulate methods by target, or by data set and backbone if there are several of those."""
    if (shown := shown_refits(refits)).empty:
        return None
    groups = group(shown, ["dataset", "backbone"])
    if len(groups) > 1:
        header, columns = list(place_names(groups).values()), list(groups.values())
    else:
        targets = group(shown, "target")
        header, columns = [f"→ {target}" for target in targets], list(targets.values())
    averaged = shown.place.nunique() > len(columns)
    if len(columns) > 1:
        header, columns = [*header, "Mean"], [*columns, shown]
    rows, places = method_rows(shown), [set(column.place) for column in columns]
    scores = [[mean_score(row[row.place.isin(p)], cases=len(p)) for p in places] for row in rows]
    firsts, cells = list(map(first_cell, rows)), cells_of(shown)
    quoted = published.published_rows(list(map(cells_of, columns)))
    lines = titled_rows(firsts, scores, list(map(row_title, rows)))
    lines = separate_by_target_use(firsts, lines, quoted)
    legend = [*_legend(cells, averaged), *([published.LEGEND] if quoted else [])]
    table = Table(["Method", *header], lines, MEASURE)
    return Summary(_heading(cells), table, Paragraph(" ".join(legend)))


def _heading(cells: Sequence[Cell]) -> Heading:
    datasets = dict.fromkeys(cell.dataset for cell in cells)
    backbones = dict.fromkeys(cell.backbone for cell in cells)
    where = [*datasets, *(backbones if len(backbones) == 1 else ())]
    where += dict.fromkeys(f"{cell.shots}-shot" for cell in cells if cell.shots)
    return Heading(2, f"Accuracy on the target (%): {', '.join(where)}")


def _legend(cells: Sequence[Cell], averaged: bool) -> Iterator[str]:
    yield "± is the standard deviation over seeds, and the best is in bold."
    if averaged:
        yield "A column is the mean over its scenarios."
    if meanings := {cell.plain_title: cell.description for cell in cells if cell.description}:
        yield "; ".join(f"{title}: {meaning}" for title, meaning in meanings.items()) + "."
    if any(cell.sees_target for cell in cells):
        yield SEES_TARGET_LEGEND
