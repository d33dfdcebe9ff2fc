"""Running a sweep from start to finish."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError
from harness.execution.backend import Backend
from harness.execution.hardware import choose_compute
from harness.pipeline.display import Display
from harness.pipeline.embedding import Prepared, prepare
from harness.pipeline.kept import with_kept_cells
from harness.pipeline.manifest import build_manifest, save_records, with_earlier_versions
from harness.pipeline.rerun import Reruns
from harness.pipeline.resources import find_resources
from harness.pipeline.trials import Trials, run_trials
from harness.pipeline.up_to_date import mark_up_to_date
from harness.reports.statistics.comparisons import Findings, compare_methods
from harness.reports.thumbnails import save_thumbnails
from harness.reports.writing import write_report
from harness.spec.cell import CellPlan
from harness.spec.manifest import save_manifest
from harness.spec.plan import Plan
from harness.store.files import file_lock
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir


@dataclass(frozen=True)
class SweepRun:
    """The result of `run_sweep`."""

    prepared: Prepared
    trials: Trials
    findings: Findings
    earlier_report: Path | None  # the copy of the report that this run replaced


def run_sweep(
    plan: Plan,
    workdir: Workdir,
    backend: Backend,
    display: Display,
    log_to_mlflow: bool = True,
    rerun: Collection[CellPlan] = (),
    time_budget: float | None = None,
) -> SweepRun:
    """Run the stages after planning, and write the report.

    Each stage skips finished work, so this also resumes an interrupted sweep. The cells in `rerun`
    run again even if they are finished. `time_budget` limits the search, in seconds.
    """

    def refuse() -> None:
        raise InputError(f"{plan.name} is already running in {workdir.root}; wait for it to end")

    resources = find_resources(plan, display)
    display.planned(plan.name, resources.chosen)
    lock, earlier_report = file_lock(workdir.run(plan.name) / "lock", on_busy=refuse), None
    with lock, display.running(workdir.status(plan.name)):
        with display.computing(workdir.log(plan.name), backend):
            compute = choose_compute(backend, plan.options, workdir.manifest(plan.name))
            ledger = Ledger(workdir.ledger)
            again = {cell.identity for cell in rerun if plan.is_chosen(cell)}
            prepared = prepare(resources, compute, backend, display, Reruns(workdir, ledger, again))
            manifest = with_earlier_versions(build_manifest(prepared), workdir)
            manifest = with_kept_cells(manifest, prepared, workdir, ledger)
            save_records(prepared, manifest, workdir)
            trials = run_trials(
                prepared,
                manifest,
                workdir,
                ledger,
                backend,
                display,
                log_to_mlflow,
                time_budget,
            )
        if any(state.cell.trial_limit for state in trials.states):
            cells = tuple(state.cell for state in trials.states)
            manifest = manifest.model_copy(update={"cells": cells})
            save_manifest(manifest, workdir.manifest(plan.name))
        findings = compare_methods(manifest, trials.states)
        if not trials.outputs_up_to_date:
            save_thumbnails(trials.chosen, prepared.members, workdir.thumbnails)
            earlier_report = write_report(findings, workdir)
            if log_to_mlflow and not trials.mlflow_failure:
                mark_up_to_date(manifest, workdir)
    return SweepRun(prepared, trials, findings, earlier_report)
