"""Assemble the report's two pages: what it found, and the detail."""

from collections.abc import Iterator
from pathlib import Path

from harness.reports.blocks import Block, Bullets, Heading, Link, Note, Paragraph, Picture
from harness.reports.sections import analyses, curves
from harness.reports.sections.calibration import calibration_section
from harness.reports.sections.decision import hindsight_section, recommendation_sections
from harness.reports.sections.evidence import gains_by_scenario, overall_gains, search_gains
from harness.reports.sections.gaps import describe_budget, describe_gaps, describe_left_out
from harness.reports.sections.mistakes import mistakes
from harness.reports.sections.paper_tables import agreement_section, panel_of
from harness.reports.sections.protocol import protocol
from harness.reports.sections.search import search_section
from harness.reports.sections.settings import setting_section
from harness.reports.sections.summary import summary
from harness.reports.sections.training import training_table, training_warnings
from harness.reports.sections.verdict import verdict, verdict_caveats
from harness.reports.statistics.comparisons import Findings
from harness.reports.statistics.scores import REGULAR_SETTINGS
from harness.store.workdir import Workdir

DETAILS = "details.md"
MOST_GAPS = 5  # the incomplete cells that the first page lists


def headline(findings: Findings) -> Iterator[Block]:
    """The notes on a sweep, its summary table and its verdict."""
    manifest, refits = findings.manifest, findings.main_refits
    yield from map(Note, (*manifest.notes, *describe_left_out(manifest)))
    yield from map(Note, describe_budget(findings.refits))
    if first := summary(refits, findings.recommendations):
        yield from (first.heading, first.table, first.legend)
    yield from curves.few_shot_tables(findings.refits)
    if sentences := verdict(refits, findings.gains):
        yield from (Heading(2, "Verdict"), Paragraph(" ".join(sentences)))


def first_page(findings: Findings, workdir: Workdir) -> Iterator[Block]:
    """The headline, a figure of it, the recommended model and any warnings."""
    manifest, gains, refits = findings.manifest, findings.gains, findings.main_refits
    yield Heading(1, manifest.name)
    yield from headline(findings)
    yield from _opening_figures(findings)
    yield from agreement_section(refits)
    yield from recommendation_sections(findings, workdir, relative=True)
    gaps = describe_gaps(findings.refits)
    more = [f"The details list all {len(gaps):,} incomplete cells."] * (len(gaps) > MOST_GAPS)
    if warnings := [*verdict_caveats(gains), *training_warnings(refits), *gaps[:MOST_GAPS], *more]:
        yield from (Heading(2, "Warnings"), Bullets(warnings))
    in_paper = " the LanDA paper's tables," * any(map(panel_of, manifest.cells))
    yield Link(DETAILS, f"has{in_paper} each scenario's scores, the intervals and the protocol.")


def document(findings: Findings, workdir: Workdir) -> Iterator[Block]:
    """The second page, with all the detail."""
    manifest, gains = findings.manifest, findings.gains
    refits, trials = findings.main_refits, findings.main_trials
    opening, pictures, closing = _figures(findings, workdir.thumbnails)
    yield Heading(1, f"{manifest.name}: details")
    yield Link("tables.md", "has the main table and the verdict.")
    if len(gaps := describe_gaps(findings.refits)) > MOST_GAPS:
        yield from (Heading(2, "Incomplete cells"), Bullets(gaps))
    yield from overall_gains(gains)
    yield from search_gains(refits)
    yield from opening
    for setting in REGULAR_SETTINGS:
        yield from setting_section(refits, trials, setting)
    yield from hindsight_section(findings)
    yield from mistakes(manifest, findings.recommendations)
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


def _opening_figures(findings: Findings) -> list[Picture]:
    if not findings.refits.figures.any():
        return []
    from harness.reports.figures import opening_figures  # matplotlib is slow to import

    return opening_figures(findings)
