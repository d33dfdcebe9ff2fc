"""Assemble the report: the summary table, the verdict, the recommended model, then the detail."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness.reports.blocks import Block, Bullets, Heading, Note, Paragraph, Picture
from harness.reports.sections import analyses, curves
from harness.reports.sections.calibration import calibration_section
from harness.reports.sections.decision import (
    recommend_by_selection_score,
    recommend_by_test_accuracy,
)
from harness.reports.sections.evidence import gains_by_scenario, overall_gains
from harness.reports.sections.few_shot import few_shot_tables
from harness.reports.sections.mistakes import mistakes
from harness.reports.sections.paper_tables import panel_of, paper_tables
from harness.reports.sections.search import describe_budget, search_section
from harness.reports.sections.summary import summary
from harness.reports.sections.training import training_table, training_warnings
from harness.reports.sections.verdict import verdict, verdict_caveats
from harness.reports.statistics.comparisons import Findings, Gains
from harness.reports.tables import (
    REGULAR_SETTINGS,
    SCENARIO_CAPTION,
    SEES_TARGET_LEGEND,
    Measure,
    group,
    joined,
    overview_table,
    scenario_table,
    sections,
    setting_title,
)
from harness.search.progress import CellState
from harness.search.selection import RULES
from harness.spec.cell import Setting
from harness.spec.manifest import Manifest
from harness.store.versions import main_versions
from harness.store.workdir import Workdir

MEASURES: dict[Measure, str] = {
    "accuracy": "Accuracy on each target",
    "balanced": "Class-balanced accuracy on each target",
}
LEGEND = (
    f"{SCENARIO_CAPTION} The standard deviation does not include the sampling error of the test "
    "set. The best method's mean is in bold."
)


def document(findings: Findings, workdir: Workdir) -> Iterator[Block]:
    manifest, states, gains = findings.manifest, findings.main_states, findings.gains
    opening, pictures, closing = _figures(manifest, states, gains, workdir.thumbnails)
    yield Heading(1, manifest.name)
    yield from map(Note, (*manifest.notes, *describe_left_out(manifest)))
    yield from map(Note, describe_budget(findings.states))
    if first := summary(states):
        yield from (first.heading, first.table, first.legend)
    yield from _few_shot_section(findings.states)
    if sentences := verdict(states, gains):
        yield from (Heading(2, "Verdict"), Paragraph(" ".join(sentences)))
    yield from recommend_by_test_accuracy(manifest, states, workdir, relative=True)
    yield from recommend_by_selection_score(manifest, states, workdir, relative=True)
    yield from opening
    if warnings := [*verdict_caveats(gains), *training_warnings(states)]:
        yield from (Heading(2, "Warnings"), Bullets(warnings))
    if gaps := describe_gaps(findings.states):
        yield from (Heading(2, "Incomplete cells"), Bullets(gaps))
    yield from mistakes(manifest, states)
    yield from overall_gains(gains)
    for setting in REGULAR_SETTINGS:
        yield from _setting_section(states, setting)
    yield from curves.sensitivity(states)
    yield from analyses.oracle(states)
    yield from search_section(findings.states)
    yield from calibration_section(states)
    yield from training_table(states)
    yield from analyses.weights_and_bound(states)
    if pictures:
        yield Heading(2, "Figures")
        yield from pictures
    protocol = [*manifest.data, *_protocol(manifest, findings.states)]
    yield from (Heading(2, "Data and protocol"), Bullets(protocol))
    yield from gains_by_scenario(gains)
    yield from closing


def _figures(
    manifest: Manifest,
    states: Sequence[CellState],
    gains: Mapping[Setting, Gains],
    thumbnails: Path,
) -> tuple[list[Picture], list[Picture], list[Picture]]:
    if not (drawn := [state for state in states if state.cell.figures]):
        return [], [], []
    from harness.reports.figures import figures  # matplotlib is slow to import

    return figures(manifest, drawn, gains, thumbnails)


def _few_shot_section(states: Sequence[CellState]) -> Iterator[Block]:
    yield from few_shot_tables(states)
    if any(state.cell.fewer_shots and state.cell.figures for state in states):
        from harness.reports.figures import styled  # matplotlib is slow to import
        from harness.reports.figures.shots import accuracy_by_shots

        with styled():
            pictures = list(accuracy_by_shots(states))
        yield from pictures


def describe_left_out(manifest: Manifest) -> list[str]:
    total = len(manifest.cells) + manifest.left_out
    return [
        f"This report has {len(manifest.cells):,} of the sweep's {total:,} cells. To get the "
        "others, run the sweep without --only."
    ] * bool(manifest.left_out)


def describe_gaps(states: Sequence[CellState]) -> list[str]:
    """Describe each failed or unfinished cell, and each missing panel of a figure, in one line."""
    cells = [
        f"{s.cell.name}: {s.failure or 'not finished; run the sweep again'}"
        for s in states
        if s.failure or not s.finished
    ]
    panels = [
        f"{s.cell.name}: the figures lack “{view.title}”, whose fit failed: {job.result.error}"
        for s in states
        for view, job in zip(s.cell.views, s.views, strict=True)
        if job.result and job.result.error
    ]
    return cells + panels


def _setting_section(states: Sequence[CellState], setting: Setting) -> Iterator[Block]:
    if not (found := sections(states, setting)):
        return
    own = [state for cells in found.values() for state in cells]
    remarks = _default_notes(own) if setting == "default" else _search_notes(own)
    yield Heading(2, setting_title(setting, (state.cell for state in own)))
    yield Paragraph(LEGEND)
    yield Bullets(list(dict.fromkeys([*remarks, *_control_notes(own), *_target_image_notes(own)])))
    yield from paper_tables(own, setting)
    for title, cells in found.items():
        yield Heading(3, title)
        for measure, heading in MEASURES.items():
            if overview := overview_table(cells, setting, measure):
                yield from (Heading(4, heading), overview)
        not_in_paper = (state for state in cells if not panel_of(state.cell))
        for scenario, rows in group(not_in_paper, lambda s: s.cell.scenario).items():
            yield from (Heading(4, scenario), scenario_table(rows, setting))


def _default_notes(states: Sequence[CellState]) -> Iterator[str]:
    yield (
        "No search was run. The parameters have the papers' values, or this project's defaults "
        "where a paper gives none."
    )
    for cell in (s.cell for s in states if s.cell.fixed and not s.cell.control):
        values = ", ".join(f"{name} = {value}" for name, value in cell.fixed.items())
        yield f"On {cell.dataset} the sweep file changes {cell.title}: {values}."


def _search_notes(states: Sequence[CellState]) -> Iterator[str]:
    for cell in (state.cell for state in states if state.cell.space):
        rule = RULES[cell.rule].summary
        most = "up to " * any(state.cell.trial_limit for state in states)
        yield f"The best of {most}{cell.trials} trials by {rule}, refitted with every seed."
    seen = any(s.cell.sees_target and s.cell.rule == "source_validation" for s in states)
    what = "label" if seen else "image"
    yield f"No {what} of the target is used for selection. The winners are in winners.yaml."
    for state in (state for state in states if not state.cell.control):
        cell = state.cell
        if cell.unseen:
            yield (
                "Where the selection rule fits on a single source (the scenario has "
                f"{len(cell.sources)}), {cell.title} keeps the defaults of the parameters that "
                f"have no effect with one source: {', '.join(cell.unseen)}."
            )
        if errors := [t.result.error for t in state.search if t.result and t.result.error]:
            yield f"{cell.name}: {len(errors)} of its trials failed. First error: {errors[0]}"


def _control_notes(states: Sequence[CellState]) -> Iterator[str]:
    for cell in (state.cell for state in states):
        if control := cell.control:
            changes = [f"{name} = {value}" for name, value in control.changed.items()]
            changes += [f"the target's prompt is “{control.prompt}”"] if control.prompt else []
            yield (
                f"“{cell.title}” is a control. It has {control.of}'s parameters, except that "
                f"{joined(changes)}."
            )


def _target_image_notes(states: Sequence[CellState]) -> Iterator[str]:
    for cell in (state.cell for state in states if state.cell.sees_target):
        scored = " It is also scored on these images." if cell.whole_target else ""
        yield (
            f"{SEES_TARGET_LEGEND} It is ranked separately, and receives the images of the "
            f"target's training part.{scored}"
        )


def _protocol(manifest: Manifest, states: Sequence[CellState]) -> Iterator[str]:
    for dataset, whole, seeds in dict.fromkeys(
        (c.dataset, None if c.blind else c.whole_target, c.seeds) for c in manifest.cells
    ):
        scored = "all of the target's images" if whole else "the target's test part"
        outside = (
            "a target without images has no OD" if whole is None else f"OD is scored on {scored}"
        )
        yield f"On {dataset}, {outside}. Seeds: {', '.join(map(str, seeds))}."
    for dataset, shots in dict.fromkeys(
        (c.dataset, c.shots) for c in manifest.cells if c.keeps_model
    ):
        if shots:
            yield (
                f"On {dataset}, the methods train on up to {shots} images of each class in each "
                "source. Each seed draws other images, and every method gets the same ones."
            )
    yield from _environment(manifest, states)


def _environment(manifest: Manifest, states: Sequence[CellState]) -> Iterator[str]:
    """Name the hardware, and the libraries with which the results were computed."""

    def listed(versions: Mapping[str, str]) -> str:
        return ", ".join(f"{name} {version}" for name, version in versions.items())

    results = {e.key: e.result for s in states for e in s.entries if e.result and e.succeeded}
    compute, recorded = manifest.cells[0].compute, [r.versions for r in results.values()]
    libraries = f", with {listed(main_versions(recorded))}" * any(recorded)
    yield f"Run on {compute.device.upper()} in {compute.precision}{libraries}."
    if count := recorded.count({}):
        last = f" That release last ran this sweep with {listed(manifest.versions)}."
        yield (
            f"{count:,} of the {len(recorded):,} results come from an earlier release, which did "
            f"not record each result's libraries.{last * bool(manifest.versions)}"
        )
