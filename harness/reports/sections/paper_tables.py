"""Reproduce the LanDA paper's numbered tables, with each of our results above the published one."""

from collections.abc import Iterator, Sequence

from harness.paper import ROW_NAMES, Panel, panels
from harness.reports.blocks import Block, Heading, Paragraph, Table
from harness.reports.tables import (
    SCENARIO_CAPTION,
    group,
    scenario_header,
    scenario_scores,
    separate_by_target_use,
    signed,
    titled_rows,
)
from harness.search.progress import CellState
from harness.spec.cell import Cell, Setting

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


def paper_tables(states: Sequence[CellState], setting: Setting) -> Iterator[Block]:
    with_setting = [state for state in states if setting in state.cell.settings]
    placed = group(with_setting, lambda state: id(panel_of(state.cell)))
    if not (filled := [panel for panel in panels() if id(panel) in placed]):
        return
    yield Paragraph(LEGEND)
    for number in dict.fromkeys(panel.table for panel in filled):
        yield Heading(3, f"Table {number}")
        for panel in (panel for panel in filled if panel.table == number):
            for backbone, cells in group(placed[id(panel)], lambda s: s.cell.backbone).items():
                scenario = f"{'+'.join(panel.sources)} → {panel.target}"
                yield Heading(4, f"{panel.dataset}, {backbone}: {scenario}")
                yield _beside_published(panel, cells, setting)
                rows = {_row_name(state.cell) for state in cells} & panel.rows.keys()
                if any(map(panel.has_inconsistent_ext, rows)):
                    yield Paragraph(CONTRADICTION)


def _beside_published(panel: Panel, states: Sequence[CellState], setting: Setting) -> Table:
    scores = [scenario_scores(state, setting, panel.sources) for state in states]
    rows, owners = [], []  # `owners` has the cell that each row belongs to
    for state, row, ours in zip(states, titled_rows(states, scores), scores, strict=True):
        rows.append(row)
        owners.append(state.cell)
        if (title := _row_name(state.cell)) not in panel.rows:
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
        owners += [state.cell] * 2
    header = scenario_header(panel.sources, panel.target)
    return Table(header, separate_by_target_use(owners, rows), SCENARIO_CAPTION)
