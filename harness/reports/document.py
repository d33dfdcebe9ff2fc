"""Assemble the report: the summary table, the verdict, the recommended model, then the detail."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from harness.reports.blocks import Block, Bullets, Heading, Note, Paragraph, Picture
from harness.reports.sections import analyses, curves
from harness.reports.sections.calibration import calibration_section
from harness.reports.sections.decision import recommendation_sections
from harness.reports.sections.evidence import gains_by_scenario, overall_gains
from harness.reports.sections.gaps import describe_budget, describe_gaps, describe_left_out
from harness.reports.sections.mistakes import mistakes
from harness.reports.sections.protocol import protocol
from harness.reports.sections.search import search_section
from harness.reports.sections.settings import setting_section
from harness.reports.sections.summary import summary
from harness.reports.sections.training import training_table, training_warnings
from harness.reports.sections.verdict import verdict, verdict_caveats
from harness.reports.statistics.comparisons import Findings
from harness.reports.statistics.scores import REGULAR_SETTINGS
from harness.store.workdir import Workdir


def document(findings: Findings, workdir: Workdir) -> Iterator[Block]:
    manifest, gains = findings.manifest, findings.gains
    refits, trials = findings.main_refits, findings.main_trials
    opening, pictures, closing = _figures(findings, workdir.thumbnails)
    yield Heading(1, manifest.name)
    yield from map(Note, (*manifest.notes, *describe_left_out(manifest)))
    yield from map(Note, describe_budget(findings.refits))
    if first := summary(refits):
        yield from (first.heading, first.table, first.legend)
    yield from curves.few_shot_tables(findings.refits)
    yield from _few_shot_figure(findings.refits)
    if sentences := verdict(refits, gains):
        yield from (Heading(2, "Verdict"), Paragraph(" ".join(sentences)))
    yield from recommendation_sections(findings, workdir, relative=True)
    yield from opening
    if warnings := [*verdict_caveats(gains), *training_warnings(refits)]:
        yield from (Heading(2, "Warnings"), Bullets(warnings))
    if gaps := describe_gaps(findings.refits):
        yield from (Heading(2, "Incomplete cells"), Bullets(gaps))
    yield from mistakes(manifest, findings.recommendations)
    yield from overall_gains(gains)
    for setting in REGULAR_SETTINGS:
        yield from setting_section(refits, trials, setting)
    yield from curves.sensitivity(refits)
    yield from analyses.oracle(refits)
    yield from search_section(findings.trials, refits)
    yield from calibration_section(refits, findings.recommendations)
    yield from training_table(refits)
    yield from analyses.weights_and_bound(refits)
    if pictures:
        yield Heading(2, "Figures")
        yield from pictures
    yield from (Heading(2, "Data and protocol"), Bullets(list(protocol(manifest, findings.refits))))
    yield from gains_by_scenario(gains)
    yield from closing


def _figures(
    findings: Findings, thumbnails: Path
) -> tuple[list[Picture], list[Picture], list[Picture]]:
    if not findings.main_refits.figures.any():
        return [], [], []
    from harness.reports.figures import figures  # matplotlib is slow to import

    return figures(findings, thumbnails)


def _few_shot_figure(refits: pd.DataFrame) -> list[Picture]:
    if not (refits.has_fewer_shots & refits.figures).any():
        return []
    from harness.reports.figures import styled  # matplotlib is slow to import
    from harness.reports.figures.shots import accuracy_by_shots

    with styled():
        return list(accuracy_by_shots(refits))
