"""What the terminal shows before and after a sweep."""

import shlex

from harness.cli.terminal import say, show, warn
from harness.errors import abridge
from harness.pipeline.run import SweepRun
from harness.planning.plan import Plan
from harness.reports.blocks import Heading, Paragraph
from harness.reports.comparisons import Findings
from harness.reports.decision import decisions, recommendations
from harness.reports.document import describe_gaps
from harness.reports.summary import summary
from harness.reports.training import training_warnings
from harness.reports.verdict import verdict, verdict_caveats
from harness.store.workdir import Workdir


def show_plan(plan: Plan) -> None:
    trials = sum(cell.own_trials for cell in plan.cells)
    refits = sum(len(cell.seeds) * len(cell.settings) for cell in plan.cells)
    counts = f"{len(plan.cells):,} cells, {trials:,} search trials, {refits:,} refits"
    say(f"{plan.name}: {counts}", style="bold")
    warn(*plan.warnings)


def show_run(run: SweepRun, workdir: Workdir) -> None:
    """Where the outputs are, what went wrong with them, and the results."""
    name, trials = run.findings.manifest.name, run.trials
    say(
        "",
        f"Ran {trials.jobs_run:,} trials and refits; the rest were shared or in the ledger.",
        f"Tables  {workdir.report(name) / 'tables.md'}",
        f"Models  {workdir.models(name)}",
        f"MLflow  mlflow ui --backend-store-uri {shlex.quote(trials.mlflow_uri)}",
        f"Log     {workdir.log(name)}",
    )
    if trials.mlflow_failure:
        warn(f"MLflow is behind ({trials.mlflow_failure}). Run the sweep again to fill it in.")
    if changed := abridge(trials.changed_models):
        warn(f"These models were fitted again, and do not predict as the tables say: {changed}.")
    if old := abridge(trials.old_models):
        warn(f"These models are from earlier runs, and not in the tables: {old}.")
    show_results(run.findings, workdir)


def show_results(findings: Findings, workdir: Workdir) -> None:
    """The opening of the report, in an order that leaves its table on the screen."""
    manifest, states, gains = findings.manifest, findings.states, findings.gains
    warn(*manifest.notes, *verdict_caveats(gains), *training_warnings(states))
    say(*describe_gaps(states), style="red")
    if sentences := verdict(states, gains):
        show([Heading(2, "Verdict"), Paragraph(" ".join(sentences))])
    show(recommendations(manifest, states, workdir))
    show(decisions(manifest, states, workdir))
    if opening := summary(states):
        show([opening.heading, opening.legend, opening.table])
