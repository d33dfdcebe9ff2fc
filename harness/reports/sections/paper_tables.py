"""Reproduce the LanDA paper's numbered tables, with each of our results above the published one."""

from collections.abc import Iterator

import pandas as pd

from harness.paper import ROW_NAMES, Panel, panels
from harness.reports.blocks import Block, Heading, Paragraph, Table
from harness.reports.frames import cells_of, first_cell, group
from harness.reports.statistics.scores import scenario_scores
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
    "Under each of our rows are the single-run results published in the LanDA paper, and the "
    "difference (ours minus theirs). The paper's split of Office-Home is unknown, and results on "
    "two different splits differ by 1 to 2 points per domain."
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
    scores = [scenario_scores(own, panel.sources) for own in group(refits, "cell_id").values()]
    rows, owners = [], []  # `owners` has the cell that each row belongs to
    for cell, row, ours in zip(cells, titled_rows(cells, scores), scores, strict=True):
        rows.append(row)
        owners.append(cell)
        if (title := _row_name(cell)) not in panel.rows:
            continue
        printed = [panel.rows[title][name] for name in (*panel.sources, panel.target, "EXT")]
        published = [f"{figure:.2f}" for figure in printed]
        differences = [
            "–" if score.mean is None else signed(score.mean - figure)
            for score, figure in zip(ours, printed, strict=True)
        ]
        if panel.has_inconsistent_ext(title):
            published[-1] += MARK
            differences[-1] += MARK
        rows += [["↳ published", *published], ["↳ difference", *differences]]
        owners += [cell] * 2
    header = scenario_header(panel.sources, panel.target)
    return Table(header, separate_by_target_use(owners, rows), SCENARIO_CAPTION)
