"""Run the jobs that are not in the ledger, and export their results."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from harness.execution.backend import Backend, WorkerNeeds
from harness.execution.worker import Worker
from harness.export.earlier import adopt_checksums
from harness.export.tracking.tracker import Tracker
from harness.pipeline.display import Display
from harness.pipeline.embedding import Prepared
from harness.pipeline.export import export
from harness.search.progress import CellState, read_state
from harness.search.schedule import Schedule
from harness.spec.manifest import Manifest
from harness.store.fits import WeightStore
from harness.store.ledger import Ledger, describe_damage
from harness.store.workdir import Workdir

# A worker's memory is estimated from the peaks that benchmarks/memory.py measures.
WORKER_BYTES = 1_000_000_000
COPIES_OF_ARRAYS = 4


@dataclass(frozen=True)
class Trials:
    """The result of `run_trials`: each cell's state, and the status of the outputs."""

    states: list[CellState]  # of every cell in the manifest
    chosen: list[CellState]  # of those that this run was asked for
    jobs_run: int
    outputs_up_to_date: bool  # True if the report and MLflow already had every result
    mlflow_uri: str
    mlflow_failure: str | None
    changed_models: list[str]  # the cells whose model predicts differently after being refitted
    old_models: list[str]  # the model folders that belong to no current result


def run_trials(
    prepared: Prepared,
    manifest: Manifest,
    workdir: Workdir,
    ledger: Ledger,
    backend: Backend,
    display: Display,
    log_to_mlflow: bool = True,
    time_budget: float | None = None,
) -> Trials:
    plan = prepared.resources.plan
    cells, timeout = list(filter(plan.is_chosen, manifest.cells)), plan.options.trial_timeout
    tracker = Tracker(manifest, workdir)
    listeners = [display.cell_listener(cells), tracker.update]
    adopt_checksums(workdir, manifest.name)
    fits = WeightStore(workdir.fits)
    schedule = Schedule(cells, ledger, listeners, fits, plan.methods, timeout, time_budget)
    if ledger.damaged_lines and not schedule.finished:
        display.warn(f"{describe_damage(ledger)} Any result that is missing is computed again.")
    if not schedule.finished:
        with tracker if log_to_mlflow else nullcontext():
            build = partial(Worker, prepared.blocks, plan.user_methods)
            backend.run(schedule, build, _worker_needs(prepared))
    chosen = {state.cell.identity: state for state in schedule.states.values()}
    if len(chosen) < len(manifest.cells):
        ledger = Ledger(workdir.ledger)  # The schedule's has forgotten the failures.
    states = [chosen.get(cell.identity) or read_state(cell, ledger) for cell in manifest.cells]
    exported = export(
        states, prepared, manifest, workdir, display, tracker if log_to_mlflow else None
    )
    return Trials(
        states,
        list(chosen.values()),
        schedule.jobs_run,
        exported.up_to_date,
        tracker.uri,
        tracker.failure,
        schedule.changed_models,
        exported.old_models,
    )


def _worker_needs(prepared: Prepared) -> WorkerNeeds:
    groups = prepared.embedded.values()
    largest = max(sum(a.nbytes for b in g.blocks.values() for a in b.values()) for g in groups)
    device = prepared.cells[0].compute.device
    per_gpu = prepared.resources.plan.options.trials_per_gpu if device == "cuda" else None
    return WorkerNeeds(per_gpu, worker_memory(largest, device))


def worker_memory(arrays: int, device: str) -> int:
    """Estimate a worker's bytes, given those of its arrays. On CUDA they are copied to the GPU."""
    return 2 * WORKER_BYTES if device == "cuda" else WORKER_BYTES + COPIES_OF_ARRAYS * arrays
