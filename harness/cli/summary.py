"""The summaries that are printed before and after a sweep."""

from pathlib import Path

from harness.cli.terminal import say, show, warn
from harness.errors import abridge
from harness.export.tracking.address import is_server, ui_command
from harness.pipeline.run import SweepRun
from harness.reports.blocks import Heading, Paragraph
from harness.reports.sections.curves import few_shot_tables
from harness.reports.sections.decision import recommendation_sections
from harness.reports.sections.gaps import describe_budget, describe_gaps, describe_left_out
from harness.reports.sections.summary import summary
from harness.reports.sections.training import training_warnings
from harness.reports.sections.verdict import verdict, verdict_caveats
from harness.reports.statistics.comparisons import Findings
from harness.search.tally import tally
from harness.store.workdir import Workdir


def show_run(run: SweepRun, workdir: Workdir) -> None:
    """Print the paths of the outputs, any warnings about them, and the results."""
    name, trials = run.findings.manifest.name, run.trials
    counts = tally(trials.chosen)
    others = " The others were finished before, or share a result." * (
        trials.jobs_run < counts.done
    )
    say(
        "",
        f"{counts}. Ran {trials.jobs_run:,} of them now.{others}",
        f"Tables  {workdir.report(name) / 'tables.md'}",
        *describe_earlier(run.earlier_report),
        f"Models  {workdir.models(name)}",
        *_describe_mlflow(str(run.exported.mlflow_uri), run.exported.mlflow_link),
        f"Log     {workdir.log(name)}",
    )
    warn(*run.warnings)
    if old := abridge(run.exported.old_models):
        say(f"These models of earlier runs are kept, but are not in the tables: {old}.")
    show_results(run.findings, workdir)


def _describe_mlflow(uri: str, link: str | None) -> list[str]:
    if is_server(uri):
        return [f"MLflow  {link or uri}"]
    return [f"MLflow  {ui_command(uri)}", *[f"        and then open {link}"] * bool(link)]


def describe_earlier(folder: Path | None) -> list[str]:
    """Say where the report that was replaced has been kept, if there was one."""
    return [f"        The earlier report is kept in {folder}"] if folder else []


def show_results(findings: Findings, workdir: Workdir) -> None:
    """Print the start of the report, with the summary table last so that it stays on screen."""
    manifest, refits, gains = findings.manifest, findings.main_refits, findings.gains
    warn(*manifest.notes, *describe_left_out(manifest), *describe_budget(findings.refits))
    warn(*verdict_caveats(gains), *training_warnings(refits))
    say(*describe_gaps(findings.refits), style="red")
    if sentences := verdict(refits, gains):
        show([Heading(2, "Verdict"), Paragraph(" ".join(sentences))])
    show(recommendation_sections(findings, workdir))
    show(few_shot_tables(findings.refits))
    if opening := summary(refits, findings.recommendations):
        show([opening.heading, opening.legend, opening.table])
