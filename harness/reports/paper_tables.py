"""The paper's tables under their numbers, with our figure above each published one."""

from collections.abc import Iterator, Sequence

from harness.paper import Panel, panels
from harness.reports.blocks import Block, Heading, Paragraph, Table
from harness.reports.tables import (
    SCENARIO_CAPTION,
    group,
    scenario_header,
    scenario_scores,
    set_apart,
    signed,
    titled,
)
from harness.schema.cell import Cell, Setting
from harness.trials.progress import CellState

MARK = "†"
CONTRADICTION = f"{MARK} As printed in the paper, but not what the rest of that row gives."
LEGEND = (
    "Under each of our rows are the figures that the LanDA paper published, from one run, and "
    "ours minus those. The paper's split of Office-Home is unknown, and two splits differ by 1 to "
    "2 points a domain."
)


def panel_of(cell: Cell) -> Panel | None:
    """Where the paper has the cell's data set, backbone and scenario, scored in the same way."""
    if not cell.standard_data or cell.whole_target:
        return None
    place = (cell.dataset, cell.paper_backbone, set(cell.sources), cell.target)
    found = [p for p in panels() if (p.dataset, p.backbone, set(p.sources), p.target) == place]
    # The ablation shares its scenario with Table 1.
    return min(found, key=lambda panel: cell.title not in panel.rows, default=None)


def paper_tables(states: Sequence[CellState], setting: Setting) -> Iterator[Block]:
    having = [state for state in states if setting in state.cell.settings]
    placed = group(having, lambda state: id(panel_of(state.cell)))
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
                rows = {state.cell.title for state in cells} & panel.rows.keys()
                if any(map(panel.contradicts, rows)):
                    yield Paragraph(CONTRADICTION)


def _beside_published(panel: Panel, states: Sequence[CellState], setting: Setting) -> Table:
    scores = [scenario_scores(state, setting, panel.sources) for state in states]
    rows, owners = [], []  # `owners` has the cell that each row belongs to
    for state, row, ours in zip(states, titled(states, scores), scores, strict=True):
        rows.append(row)
        owners.append(state.cell)
        if (title := state.cell.title) not in panel.rows:
            continue
        printed = [panel.rows[title][name] for name in (*panel.sources, panel.target, "EXT")]
        published = [f"{figure:.2f}" for figure in printed]
        differences = [
            "–" if score.mean is None else signed(score.mean - figure)
            for score, figure in zip(ours, printed, strict=True)
        ]
        if panel.contradicts(title):
            published[-1] += MARK
            differences[-1] += MARK
        rows += [["↳ published", *published], ["↳ difference", *differences]]
        owners += [state.cell] * 2
    header = scenario_header(panel.sources, panel.target)
    return Table(header, set_apart(owners, rows), SCENARIO_CAPTION)
