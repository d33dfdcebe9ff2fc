"""Running a sweep from start to finish."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError, abridge
from harness.execution.backend import Backend
from harness.execution.hardware import choose_compute, describe, for_embedding
from harness.export.tracking.tracker import Tracker
from harness.pipeline.display import Display
from harness.pipeline.embedding import Prepared, prepare
from harness.pipeline.export import Exported, export, export_report
from harness.pipeline.kept import cells_to_report
from harness.pipeline.manifest import build_manifest, save_records
from harness.pipeline.recommending import recommend
from harness.pipeline.rerun import Reruns
from harness.pipeline.resources import find_resources
from harness.pipeline.trials import Trials, run_trials
from harness.reports.statistics.comparisons import Findings, compare_methods
from harness.reports.thumbnails import save_thumbnails
from harness.reports.writing import write_report
from harness.spec.cell import CellPlan
from harness.spec.manifest import previous_manifest, save_manifest
from harness.spec.plan import Plan
from harness.store.files import file_lock
from harness.store.fits import WeightStore
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir


@dataclass(frozen=True)
class SweepRun:
    """The result of `run_sweep`."""

    prepared: Prepared
    trials: Trials
    exported: Exported
    findings: Findings
    earlier_report: Path | None  # the copy of the report that this run replaced

    @property
    def warnings(self) -> Iterator[str]:
        """What is amiss with the outputs other than the report."""
        if failure := self.exported.mlflow_failure:
            is_chosen = bool(os.environ.get("MLFLOW_TRACKING_URI"))
            first = "Check MLFLOW_TRACKING_URI, or unset it to use mlflow.db. " * is_chosen
            yield f"MLflow is out of date ({failure}). {first}Run the sweep again to update it."
        if changed := abridge(self.trials.changed_models):
            yield (
                "These models were refitted, and their predictions differ from the tables: "
                f"{changed}."
            )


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
        # The terminal's display also shuts the backend down, to keep Ray's messages in the log.
        with display.computing(workdir.log(plan.name), backend):
            previous = previous_manifest(workdir.manifest(plan.name))
            compute = choose_compute(backend, plan.options, previous)
            embedding = for_embedding(backend, plan.options, compute)
            display.say(describe(backend, compute, embedding))
            ledger = Ledger(workdir.ledger)
            again = {cell.identity for cell in rerun if plan.is_chosen(cell)}
            reruns = Reruns(workdir, ledger, again)
            prepared = prepare(resources, compute, backend, display, reruns, embedding)

            cells = cells_to_report(prepared, previous, workdir, ledger)
            manifest = build_manifest(prepared, previous, cells)
            save_records(prepared, manifest, workdir)

            tracker = Tracker(manifest, workdir) if log_to_mlflow else None
            trials = run_trials(
                prepared, manifest, workdir, ledger, backend, display, tracker, time_budget
            )
            if trials.limits != manifest.trial_limits:
                manifest = manifest.model_copy(update={"trial_limits": trials.limits})
                save_manifest(manifest, workdir.manifest(plan.name))
            recommended = recommend(
                trials.states, prepared.blocks, ledger, WeightStore(workdir.fits)
            )
            exported = export(
                trials.states, recommended, prepared, manifest, workdir, display, tracker
            )

        findings = compare_methods(manifest, trials.states, recommended)
        if not exported.up_to_date:
            save_thumbnails(trials.chosen, prepared.members, workdir.thumbnails)
            earlier_report = write_report(findings, workdir)
            exported = export_report(exported, findings, workdir, tracker) if tracker else exported
    return SweepRun(prepared, trials, exported, findings, earlier_report)
