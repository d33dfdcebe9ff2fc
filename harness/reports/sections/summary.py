"""The summary table and its legend, shown first in the report and last in the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from harness.reports.blocks import Heading, Paragraph, Table
from harness.reports.frames import cells_of, per_cell
from harness.reports.overview.columns import columns_of
from harness.reports.overview.rows import rows_of
from harness.reports.overview.scores import PLACE, scores_frame, summary_rows
from harness.reports.overview.table import Overview
from harness.reports.published import published_rows
from harness.reports.tables import named_data
from harness.search.recommendation import Recommendation
from harness.spec.cell import SEES_TARGET, Cell
from harness.spec.table_layout import Layout

BY_TARGET, BY_BENCHMARK = Layout(columns="targets"), Layout(columns="means")


@dataclass(frozen=True)
class Summary:
    heading: Heading
    table: Table
    legend: Paragraph


def shown_refits(refits: pd.DataFrame) -> pd.DataFrame:
    """Select the candidates scored on a target or, if there are none, every regular cell."""
    scored = refits[refits.keeps_model & ~refits.blind]
    return scored[scored.is_candidate] if scored.is_candidate.any() else scored


def has_one_benchmark(refits: pd.DataFrame) -> bool:
    """Whether the summary has one data set and backbone, and so a column for each target."""
    return len(shown_refits(refits)[["dataset", "backbone"]].drop_duplicates()) == 1


def overview_of(
    refits: pd.DataFrame, layout: Layout, recommendations: Sequence[Recommendation] = ()
) -> Overview:
    shown = shown_refits(refits)
    scores, cells = scores_frame({"": summary_rows(shown, recommendations)}), per_cell(shown)
    columns = columns_of(scores, layout)
    by_place = dict(zip(map(tuple, cells[PLACE[1:]].to_numpy()), cells.cell, strict=True))
    quoted = published_rows([[by_place[place[1:]] for place in c.places] for c in columns])
    return Overview(columns, rows_of(scores, columns, layout, quoted), layout)


def summary(refits: pd.DataFrame, recommendations: Sequence[Recommendation] = ()) -> Summary | None:
    """Tabulate methods by target, or by data set and backbone if there are several of those."""
    if not (cells := cells_of(shown_refits(refits))):
        return None
    layout = BY_TARGET if has_one_benchmark(refits) else BY_BENCHMARK
    overview = overview_of(refits, layout, recommendations)
    legend = " ".join([*overview.legend, *_meanings(cells)])
    return Summary(_heading(cells), overview.table, Paragraph(legend))


def _heading(cells: Sequence[Cell]) -> Heading:
    datasets = dict.fromkeys(cell.dataset for cell in cells)
    backbones = dict.fromkeys(cell.backbone for cell in cells)
    where = [*datasets, *(backbones if len(backbones) == 1 else ())]
    where += dict.fromkeys(f"{cell.shots}-shot" for cell in cells if cell.shots)
    return Heading(2, f"Accuracy on the target (%): {named_data(*where)}")


def _meanings(cells: Sequence[Cell]) -> Iterator[str]:
    if meanings := {cell.plain_title: cell.description for cell in cells if cell.description}:
        yield "; ".join(f"{title}: {meaning}" for title, meaning in meanings.items()) + "."
    if any(cell.sees_target for cell in cells):
        yield f"In the rest of the report, {SEES_TARGET} marks a method that sees target images."
