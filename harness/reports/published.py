"""PromptStyler's published accuracy, as an extra row of an overview where the protocols match."""

from collections.abc import Sequence
from statistics import fmean

from harness.paper import promptstyler
from harness.reports.overview.rows import Row, quoted_score
from harness.spec.cell import Cell

SOURCE = "arXiv 2307.15199, for the same images and backbone"


def published_rows(columns: Sequence[Sequence[Cell]]) -> list[Row]:
    """Return the row, or no rows if no column has a published value.

    Each item of `columns` lists the cells that one column averages.
    """
    figures = [_figure(cells) for cells in columns]
    if all(figure is None for figure in figures):
        return []
    scores = [quoted_score(figure, 1) for figure in figures]
    return [Row(promptstyler.METHOD, promptstyler.METHOD, "text", scores, source=SOURCE)]


def _figure(cells: Sequence[Cell]) -> float | None:
    places = list({(c.dataset, c.backbone, c.scenario): c for c in cells}.values())
    tables = [promptstyler.published(cell.dataset, cell.paper_backbone) for cell in places]
    pairs = list(zip(places, tables, strict=True))
    if not all(c.standard_data and c.whole_target and c.target in table for c, table in pairs):
        return None
    one_table = all(table == tables[0] for table in tables)
    if one_table and sorted([promptstyler.MEAN, *(c.target for c in places)]) == sorted(tables[0]):
        return tables[0][promptstyler.MEAN]  # the paper's own mean, computed before rounding
    return fmean(table[cell.target] for cell, table in pairs)
