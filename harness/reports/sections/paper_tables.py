"""Reproduce the LanDA paper's numbered tables, with each of our results above the published one."""

from collections.abc import Iterator
from statistics import fmean

import pandas as pd

from harness.paper import ROW_NAMES, Panel, panels
from harness.reports.blocks import Block, Heading, Paragraph, Table
from harness.reports.frames import cells_of, first_cell, group
from harness.reports.statistics.agreement import Agreement, agreements
from harness.reports.statistics.scores import method_rows, row_title, scenario_scores
from harness.reports.tables import (
    SCENARIO_CAPTION,
    file_words,
    scenario_header,
    separate_by_target_use,
    signed,
    titled_rows,
)
from harness.spec.cell import Cell

MARK = "†"
CONTRADICTION = f"{MARK} As printed in the paper, but inconsistent with the rest of that row."
LEGEND = (
    "Under each of our rows are the single-run results published in the LanDA paper, the "
    "difference (ours minus theirs), and whether that is within the sampling error. The error, in "
    "brackets, is the 95% margin from the test images and the seeds. It allows for the paper's "
    "split of Office-Home being unknown."
)
AGREEMENT = (
    "A figure agrees if it is within the 95% margin of the test images and the seeds, so up to one "
    "in twenty would differ by chance. Figures of one domain share their images, and tend to "
    "differ together. The last column is ours minus the published accuracy, in points."
)


def panel_of(cell: Cell) -> Panel | None:
    """Find the paper's panel with the cell's data set, backbone, scenario and protocol, if any."""
    if not cell.standard_data or cell.whole_target:
        return None
    place = (cell.dataset, cell.paper_backbone, set(cell.sources), cell.target)
    found = [p for p in panels() if (p.dataset, p.backbone, set(p.sources), p.target) == place]
    # The ablation has the same scenario as Table 1, so prefer the panel that lists this method.
    return min(found, key=lambda panel: _row_name(cell) not in panel.rows, default=None)


def _row_name(cell: Cell) -> str:
    """The paper's name for a built-in method. Any other entry is matched by its key."""
    return ROW_NAMES.get(cell.label, "") if cell.label == cell.method else cell.label


def agreement_section(refits: pd.DataFrame) -> Iterator[Block]:
    """Count, for each method, the paper's figures with which the sweep agrees."""
    rows, compared = [], refits[refits.keeps_model]
    for method in method_rows(compared):
        if found := list(filter(None, map(_agreements, group(method, "cell_id").values()))):
            figures = [figure for own in found for figure in own]
            count = f"{sum(figure.holds for figure in figures)} of {len(figures)}"
            rows.append([row_title(method), count, signed(fmean(f[-2].difference for f in found))])
    if rows:
        header = ["Method", "Figures that agree", "Mean difference on the targets"]
        yield Heading(2, "Agreement with the LanDA paper")
        yield from (Table(header, rows, AGREEMENT, ["agreement"]), Paragraph(AGREEMENT))


def _agreements(refits: pd.DataFrame) -> list[Agreement]:
    panel, row = panel_of(cell := first_cell(refits)), _row_name(cell)
    return agreements(refits, panel, row) if panel and row in panel.rows else []


def paper_tables(refits: pd.DataFrame) -> Iterator[Block]:
    """Yield the tables in which the paper has these refits, which are all of one setting."""
    placed = group(refits, refits.cell.map(lambda cell: id(panel_of(cell))))
    if not (filled := [panel for panel in panels() if id(panel) in placed]):
        return
    yield Paragraph(LEGEND)
    for number in dict.fromkeys(panel.table for panel in filled):
        yield Heading(3, f"Table {number}")
        for panel in (panel for panel in filled if panel.table == number):
            for backbone, own in group(placed[id(panel)], "backbone").items():
                scenario = f"{'+'.join(panel.sources)} → {panel.target}"
                yield Heading(4, f"{panel.dataset}, {backbone}: {scenario}")
                name = (
                    f"paper{number}",
                    own.setting.iloc[0],
                    *file_words(first_cell(own), True)[1:],
                )
                yield _beside_published(panel, own).named(*name)
                rows = set(map(_row_name, own.cell)) & panel.rows.keys()
                if any(map(panel.has_inconsistent_ext, rows)):
                    yield Paragraph(CONTRADICTION)


def _beside_published(panel: Panel, refits: pd.DataFrame) -> Table:
    cells = cells_of(refits)
    by_cell = list(group(refits, "cell_id").values())
    scores = [scenario_scores(own, panel.sources) for own in by_cell]
    rows, owners = [], []  # `owners` has the cell that each row belongs to
    for cell, row, own in zip(cells, titled_rows(cells, scores), by_cell, strict=True):
        below = _published_rows(panel, own) if _row_name(cell) in panel.rows else []
        rows += [row, *below]
        owners += [cell] * (1 + len(below))
    header = scenario_header(panel.sources, panel.target)
    return Table(header, separate_by_target_use(owners, rows), SCENARIO_CAPTION)


def _published_rows(panel: Panel, refits: pd.DataFrame) -> list[list[str]]:
    title, columns = _row_name(first_cell(refits)), (*panel.sources, panel.target, "EXT")
    rows = [["↳ published", *(f"{panel.rows[title][name]:.2f}" for name in columns)]]
    if found := _agreements(refits):
        rows += [
            ["↳ difference", *(signed(one.difference) for one in found)],
            ["↳ agrees", *(f"{'yes' if one.holds else 'no'} (±{one.margin:.2f})" for one in found)],
        ]
    for row in rows if panel.has_inconsistent_ext(title) else ():
        row[-1] += MARK
    return rows
