"""The table that a report opens with and the terminal ends with, and its legend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.reports import published
from harness.reports.blocks import Block, Heading, Paragraph, Table
from harness.reports.comparisons import place_of
from harness.reports.tables import (
    APART,
    HONEST,
    Score,
    absent,
    group,
    mean_on_target,
    place_names,
    set_apart,
    titled,
)
from harness.schema.manifest import SEES_TARGET, Setting
from harness.trials.standing import Standing
from landa import METHODS

MEASURE = "Accuracy on the target in percent, as the mean ± the standard deviation over seeds."


@dataclass(frozen=True)
class Row:
    """One method in one setting, over all of its scenarios and backbones."""

    standings: Sequence[Standing]
    setting: Setting

    @property
    def title(self) -> str:
        cell = self.standings[0].cell
        if self.setting == "default":
            return cell.title
        mark = f" {SEES_TARGET}" * cell.sees_target
        return f"{cell.title.removesuffix(mark)}, tuned{mark}"

    def score(self, column: Sequence[Standing]) -> Score:
        """The mean over the column's scenarios. There is none if the row lacks any of them."""
        places = {place_of(standing.cell) for standing in column}
        own = [standing for standing in self.standings if place_of(standing.cell) in places]
        if len(own) < len(places):
            return Score("–")
        if score := mean_on_target(own, self.setting):
            return score
        return absent(next(s for s in own if not s.refits(self.setting)))


def shown_cells(standings: Sequence[Standing]) -> list[Standing]:
    """The methods that are scored on a target. In an ablation, which has none, its rows."""
    scored = [s for s in standings if s.cell.keeps_model and not s.cell.blind]
    return [s for s in scored if s.cell.is_contender] or scored


def rows_of(standings: Sequence[Standing]) -> list[Row]:
    """Each method on its defaults and, if it was searched, tuned."""
    rows = []
    for own in group(standings, lambda s: s.cell.label).values():
        searched = any(standing.cell.space for standing in own)
        for setting in HONEST if searched else HONEST[:1]:
            rows.append(Row([s for s in own if setting in s.cell.settings], setting))
    return rows


def summary_table(standings: Sequence[Standing]) -> Table | None:
    """Methods by target or, where there are several backbones or data sets, by those."""
    if not (shown := shown_cells(standings)):
        return None
    groups = group(shown, lambda s: (s.cell.dataset, s.cell.backbone))
    if len(groups) > 1:
        header, columns = list(place_names(groups).values()), list(groups.values())
    else:
        targets = group(shown, lambda s: f"→ {s.cell.target}")
        header, columns = list(targets), list(targets.values())
    if len(columns) > 1:
        header, columns = [*header, "Mean"], [*columns, shown]
    rows = rows_of(shown)
    scores = [[row.score(column) for column in columns] for row in rows]
    ranked = titled([row.standings[0] for row in rows], scores)
    lines = [[row.title, *line[1:]] for row, line in zip(rows, ranked, strict=True)]
    lines += published.published_rows([[s.cell for s in column] for column in columns])
    return Table(["Method", *header], set_apart(lines), MEASURE)


def summary_heading(standings: Sequence[Standing]) -> Heading:
    shown = shown_cells(standings)
    datasets = dict.fromkeys(s.cell.dataset for s in shown)
    backbones = dict.fromkeys(s.cell.backbone for s in shown)
    where = [*datasets, *(backbones if len(backbones) == 1 else ())]
    return Heading(2, f"Accuracy on the target (%): {', '.join(where)}")


def summary(standings: Sequence[Standing]) -> Iterator[Block]:
    if table := summary_table(standings):
        yield from (summary_heading(standings), table)
        yield summary_legend(standings, table)


def summary_legend(standings: Sequence[Standing], table: Table) -> Paragraph:
    return Paragraph(" ".join(_legend(shown_cells(standings), table)))


def _legend(shown: Sequence[Standing], table: Table) -> Iterator[str]:
    cells = [standing.cell for standing in shown]
    columns = len(table.header) - 1 - (table.header[-1] == "Mean")
    averaged = " A column is the mean over its scenarios." * (
        len(set(map(place_of, cells))) > columns
    )
    yield f"± is the standard deviation over seeds, and the best is in bold.{averaged}"
    meanings = {
        cell.title.removesuffix(f" {SEES_TARGET}"): METHODS[cell.method].description
        for cell in cells
        if cell.label == cell.method and cell.method in METHODS
    }
    if meanings:
        yield "; ".join(f"{title}: {meaning}" for title, meaning in meanings.items()) + "."
    if any(cell.sees_target for cell in cells):
        yield APART
    if any(row[0] == published.TITLE for row in table.rows):
        yield published.LEGEND
