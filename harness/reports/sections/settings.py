"""The detailed tables of the untuned and of the tuned results, with notes on how they were made."""

from collections.abc import Iterator, Sequence

import pandas as pd

from harness.reports.blocks import Block, Bullets, Heading, Paragraph
from harness.reports.frames import cells_of, first_cell, group, per_cell
from harness.reports.sections.paper_tables import panel_of, paper_tables
from harness.reports.sections.summary import has_one_benchmark
from harness.reports.statistics.scores import Measure
from harness.reports.tables import (
    SCENARIO_CAPTION,
    SEES_TARGET_LEGEND,
    by_data_and_backbone,
    by_scenario_table,
    joined,
    scenario_table,
    setting_title,
)
from harness.search.selection import RULES
from harness.spec.cell import VALIDATING, Cell, Setting

MEASURES: dict[Measure, str] = {
    "accuracy": "Accuracy on each target",
    "balanced": "Class-balanced accuracy on each target",
}
LEGEND = (
    f"{SCENARIO_CAPTION} The standard deviation does not include the sampling error of the test "
    "set. The best method's mean is in bold."
)


def setting_section(
    refits: pd.DataFrame, trials: pd.DataFrame, setting: Setting
) -> Iterator[Block]:
    is_by_target = has_one_benchmark(refits)
    refits = refits[(refits.setting == setting) & ~refits.is_point]
    if not (cells := cells_of(refits)):
        return
    remarks = _default_notes(cells) if setting == "default" else _search_notes(refits, trials)
    notes = [*remarks, *_control_notes(cells), *_target_image_notes(cells)]
    yield Heading(2, setting_title(setting, cells))
    yield from (Paragraph(LEGEND), Bullets(list(dict.fromkeys(notes))))
    yield from paper_tables(refits)
    for title, own in by_data_and_backbone(refits).items():
        yield Heading(3, title)
        # The summary table has these accuracies already, if it has a column for each scenario.
        is_in_summary = is_by_target and own.scenario.nunique() == own.target.nunique()
        for measure, heading in list(MEASURES.items())[is_in_summary:]:
            if table := by_scenario_table(own, measure):
                yield from (Heading(4, heading), table)
        not_in_paper = own[own.cell.map(panel_of).isna()]
        for scenario, rows in group(not_in_paper, "scenario").items():
            yield from (Heading(4, scenario), scenario_table(rows))


def _default_notes(cells: Sequence[Cell]) -> Iterator[str]:
    yield (
        "No search was run. The parameters have the papers' values, or this project's defaults "
        "where a paper gives none."
    )
    for cell in (cell for cell in cells if cell.fixed and not cell.control):
        values = ", ".join(f"{name} = {value}" for name, value in cell.fixed.items())
        yield f"On {cell.dataset} the sweep file changes {cell.title}: {values}."


def _search_notes(refits: pd.DataFrame, trials: pd.DataFrame) -> Iterator[str]:
    cells, most = per_cell(refits), "up to " if refits.out_of_time.any() else ""
    for cell in cells.cell[cells.has_space]:
        rule = RULES[cell.rule].summary
        refit = "found anew for each seed" if cell.repetitions > 1 else "refitted with every seed"
        yield f"The winner of {most}{cell.trials} trials by {rule}, {refit}."
    seen = any(cell.rule in VALIDATING for cell in cells.cell[cells.sees_target])
    what = "label" if seen else "image"
    yield f"No {what} of the target is used for selection. The winners are in winners.yaml."
    for cell in cells.cell:
        if cell.unseen and not cell.control:
            yield (
                "Where the selection rule fits on a single source (the scenario has "
                f"{len(cell.sources)}), {cell.title} keeps the defaults of the parameters that "
                f"have no effect with one source: {', '.join(cell.unseen)}."
            )
    failed = trials[(trials.state == "failed") & trials.cell_id.isin(refits.search_id)]
    for own in group(failed, "cell_id").values():
        error = own.result.iloc[0].error
        yield f"{first_cell(own).name}: {len(own)} of its trials failed. First error: {error}"


def _control_notes(cells: Sequence[Cell]) -> Iterator[str]:
    for cell in cells:
        if control := cell.control:
            changes = [f"{name} = {value}" for name, value in control.changed.items()]
            changes += [f"the target's prompt is “{control.prompt}”"] if control.prompt else []
            yield (
                f"“{cell.title}” is a control. It has {control.of}'s parameters, except that "
                f"{joined(changes)}."
            )


def _target_image_notes(cells: Sequence[Cell]) -> Iterator[str]:
    for cell in (cell for cell in cells if cell.sees_target):
        scored = " It is also scored on these images." if cell.whole_target else ""
        yield (
            f"{SEES_TARGET_LEGEND} It is ranked separately, and receives the images of the "
            f"target's training part.{scored}"
        )
