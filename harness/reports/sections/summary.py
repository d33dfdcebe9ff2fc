"""The summary table and its legend, shown first in the report and last in the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.reports.blocks import Heading, Paragraph, Table
from harness.reports.sections import published
from harness.reports.statistics.comparisons import place_of
from harness.reports.tables import (
    REGULAR_SETTINGS,
    SEES_TARGET_LEGEND,
    Score,
    group,
    mean_on_target,
    missing_score,
    place_names,
    separate_by_target_use,
    titled_rows,
)
from harness.search.progress import CellState
from harness.spec.cell import Cell, Setting

MEASURE = "Accuracy on the target in percent, as the mean ± the standard deviation over seeds."


@dataclass(frozen=True)
class Row:
    """One method in one setting, over all of its scenarios and backbones."""

    states: Sequence[CellState]
    setting: Setting

    @property
    def title(self) -> str:
        cell = self.states[0].cell
        return cell.title if self.setting == "default" else cell.title_with("tuned")

    def score(self, column: Sequence[CellState]) -> Score:
        """The mean over the column's scenarios, or a placeholder if the row lacks any of them."""
        places = {place_of(state.cell) for state in column}
        own = [state for state in self.states if place_of(state.cell) in places]
        if len(own) < len(places):
            return Score("–")
        if score := mean_on_target(own, self.setting):
            return score
        return missing_score(next(s for s in own if not s.refits(self.setting)))


def shown_cells(states: Sequence[CellState]) -> list[CellState]:
    """Select the candidates scored on a target or, if there are none, every regular cell."""
    scored = [s for s in states if s.cell.keeps_model and not s.cell.blind]
    return [s for s in scored if s.cell.is_candidate] or scored


def rows_of(states: Sequence[CellState]) -> list[Row]:
    """Make a row for each method with its defaults, and a tuned row if it was searched."""
    rows = []
    for own in group(states, lambda s: s.cell.label).values():
        searched = any(state.cell.space for state in own)
        for setting in REGULAR_SETTINGS if searched else REGULAR_SETTINGS[:1]:
            rows.append(Row([s for s in own if setting in s.cell.settings], setting))
    return rows


@dataclass(frozen=True)
class Summary:
    heading: Heading
    table: Table
    legend: Paragraph


def summary(states: Sequence[CellState]) -> Summary | None:
    """Tabulate methods by target, or by data set and backbone if there are several of those."""
    if not (shown := shown_cells(states)):
        return None
    groups = group(shown, lambda s: (s.cell.dataset, s.cell.backbone))
    if len(groups) > 1:
        header, columns = list(place_names(groups).values()), list(groups.values())
    else:
        targets = group(shown, lambda s: f"→ {s.cell.target}")
        header, columns = list(targets), list(targets.values())
    averaged = len({place_of(state.cell) for state in shown}) > len(columns)
    if len(columns) > 1:
        header, columns = [*header, "Mean"], [*columns, shown]
    rows = rows_of(shown)
    scores = [[row.score(column) for column in columns] for row in rows]
    ranked = titled_rows([row.states[0] for row in rows], scores)
    lines = [[row.title, *line[1:]] for row, line in zip(rows, ranked, strict=True)]
    quoted = published.published_rows([[s.cell for s in column] for column in columns])
    lines = separate_by_target_use([row.states[0].cell for row in rows], lines, quoted)
    cells = [state.cell for state in shown]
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
