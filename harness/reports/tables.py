"""Accuracy tables: the mean ± standard deviation over seeds, with each column's best in bold."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import pandas as pd

from harness.reports.blocks import Bold, Divider, Table
from harness.reports.frames import cells_of, first_cell, group
from harness.reports.statistics.scores import NO_SCORE, Measure, Score, mean_score, scenario_scores
from harness.spec.cell import SEES_TARGET, CellPlan, Setting
from harness.spec.sweep_file import PRECOMPUTED
from landa import METHODS

Names = TypeVar("Names", bound=tuple[str, ...])
SEES_TARGET_LEGEND = (
    f"{SEES_TARGET} marks a method that trains on unlabelled images of the target: an easier task."
)
WITH_TARGET_IMAGES = "With unlabelled target images"
SETTING_TITLES: dict[Setting, str] = {
    "default": "Published settings",
    "tuned": "Tuned settings",
    "oracle": "Oracle (selected on the target)",
}
CHANGED_TITLE = "Default settings with the sweep file's changes"
UNPUBLISHED_TITLE = "Default settings"
SCENARIO_CAPTION = (
    "Accuracy in percent, as the mean ± the standard deviation over seeds. ID (in-domain) columns "
    "are the sources, OD (out-of-domain) is the target, and EXT (extended domain) is "
    "(mean ID + OD) / 2."
)
MEAN_CAPTION = "In percent, as the mean ± the standard deviation over seeds."


def setting_title(setting: Setting, cells: Iterable[CellPlan]) -> str:
    """The heading for the results of `cells`. It says "Published" only where that is true."""
    untuned = list(cells) if setting == "default" else []
    if any(cell.fixed for cell in untuned):
        return CHANGED_TITLE
    if not all(METHODS[cell.method].as_published for cell in untuned if cell.method in METHODS):
        return UNPUBLISHED_TITLE
    return SETTING_TITLES[setting]


def joined(words: Sequence[str], conjunction: str = "and") -> str:
    """Join words as in a sentence: "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def named_data(*names: str) -> str:
    """Join the names of a data set, a backbone and the like. An unnamed backbone is left out."""
    return ", ".join(name for name in names if name != PRECOMPUTED)


def file_words(cell: CellPlan, with_scenario: bool = False) -> list[str]:
    """Name a table's file after a cell's data set and backbone, and perhaps its scenario."""
    words = [name for name in (cell.dataset, cell.backbone) if name != PRECOMPUTED]
    return words + ["".join(name[:1] for name in cell.sources), cell.target] * with_scenario


def by_data_and_backbone(refits: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Group refits under headings that name their data set and backbone."""
    return {
        named_data(*names): own for names, own in group(refits, ["dataset", "backbone"]).items()
    }


def place_names(places: Iterable[Names]) -> dict[Names, str]:
    """Label each tuple by its last item, preceded by any other items that vary between tuples."""
    places = list(dict.fromkeys(places))
    columns = list(zip(*places, strict=True))
    varying = [*(len(set(names)) > 1 for names in columns[:-1]), True]
    return {p: ", ".join(n for n, varies in zip(p, varying, strict=True) if varies) for p in places}


def signed(points: float) -> str:
    return f"{points:+z.2f}".replace("-", "−")


def scenario_header(sources: Sequence[str], target: str) -> list[str]:
    return ["Method", *(f"{source} (ID)" for source in sources), f"{target} (OD)", "EXT"]


def scenario_table(refits: pd.DataFrame) -> Table:
    """Tabulate one scenario's refits in one setting, with a column for each domain."""
    cells = cells_of(refits)
    sources, target = cells[0].sources, cells[0].target
    scores = [scenario_scores(own, sources) for own in group(refits, "cell_id").values()]
    rows = separate_by_target_use(cells, titled_rows(cells, scores))
    name = [refits.setting.iloc[0], *file_words(cells[0], with_scenario=True)]
    return Table(scenario_header(sources, target), rows, SCENARIO_CAPTION, name)


def titled_rows(
    cells: Sequence[CellPlan], scores: Sequence[Sequence[Score]], titles: Sequence[str] = ()
) -> list[list[str]]:
    """Start each row with its title, by default its cell's, and mark each column's best in bold.

    Controls are never marked. Methods that train on target images are ranked separately.
    """
    pairs = list(zip(cells, scores, strict=True))
    rows = []
    for (cell, own), title in zip(pairs, titles or [cell.title for cell in cells], strict=True):
        comparable = [
            row for c, row in pairs if not c.control and c.sees_target == cell.sees_target
        ]
        rows.append([title])
        for column, score in enumerate(own):
            top = max(row[column].mean or 0.0 for row in (own, *comparable))
            best = score.mean == top and not cell.control and len(comparable) > cell.sees_target
            rows[-1].append(Bold(score.text) if best else score.text)
    return rows


def separate_by_target_use(cells: Sequence[CellPlan], rows: Sequence[list[str]]) -> list[list[str]]:
    """Move the rows of methods that train on target images to the end, under a divider row."""
    pairs = list(zip(cells, rows, strict=True))
    target_rows = [row for cell, row in pairs if cell.sees_target]
    divider = [[Divider(WITH_TARGET_IMAGES), *[""] * (len(row) - 1)] for row in target_rows[:1]]
    return [*(row for cell, row in pairs if not cell.sees_target), *divider, *target_rows]


def by_scenario_table(refits: pd.DataFrame, measure: Measure = "accuracy") -> Table | None:
    """Tabulate methods by target, with the mean. If a target repeats, use scenarios by methods."""
    refits = refits[refits.compared & ~refits.blind]
    if not (scenarios := group(refits, "scenario")):
        return None
    cells, scores = [], []
    for method in group(refits, "method").values():
        own = {name: mean_score(one, measure) for name, one in group(method, "scenario").items()}
        mean = mean_score(method, measure, cases=len(scenarios))
        mean = NO_SCORE if mean.mean is None else mean
        cells.append(first_cell(method))
        scores.append([*(own.get(name, NO_SCORE) for name in scenarios), mean])
    rows, name = (
        titled_rows(cells, scores),
        [measure, refits.setting.iloc[0], *file_words(cells[0])],
    )
    if refits.target.nunique() < len(scenarios):
        table = Table(["Method", *scenarios, "Mean"], rows, MEAN_CAPTION, name)
        return table.transposed("Scenario")
    header = ["Method", *(f"→ {target}" for target in refits.target.unique()), "Mean"]
    return Table(header, separate_by_target_use(cells, rows), MEAN_CAPTION, name)
