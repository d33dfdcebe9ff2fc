"""Run the jobs that are not in the ledger, and export their results."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from harness.execution.isolation import IsolatedWorker
from harness.execution.ray import Cluster
from harness.execution.worker import Worker
from harness.export.earlier import adopt_checksums
from harness.export.tracking.tracker import Tracker
from harness.pipeline.display import Display
from harness.pipeline.embedding import Prepared
from harness.pipeline.export import export
from harness.search.jobs import Job
from harness.search.progress import CellState, read_state
from harness.search.schedule import Schedule
from harness.search.slow_jobs import slow_job_warning
from harness.spec.manifest import Manifest
from harness.store.fits import WeightStore
from harness.store.ledger import Ledger, describe_damage
from harness.store.workdir import Workdir

# A worker's memory is estimated from the peaks that benchmarks/memory.py measures.
WORKER_BYTES = 1_000_000_000
COPIES_OF_ARRAYS = 4


@dataclass(frozen=True)
class WorkerNeeds:
    """What one worker needs, besides a core."""

    trials_per_gpu: int | None  # None on a CPU
    memory: int  # an estimate, in bytes


# A function that runs all jobs of a schedule, given a factory of workers.
Executor = Callable[[Cluster, Schedule, Callable[[], Worker], WorkerNeeds], None]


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


def run_on_tune(
    cluster: Cluster, schedule: Schedule, build: Callable[[], Worker], needs: WorkerNeeds
) -> None:
    """Run the schedule's jobs with Ray Tune. This is the default `Executor`."""
    from harness.execution.ray.tuning import run_queue  # Ray is slow to import.

    def watch(job: str, seconds: float) -> str | None:
        return slow_job_warning(schedule.states.values(), Job.model_validate_json(job).key, seconds)

    isolated = partial(IsolatedWorker, build)
    run_queue(cluster, schedule, isolated, needs.trials_per_gpu, needs.memory, watch)


def run_trials(
    prepared: Prepared,
    manifest: Manifest,
    workdir: Workdir,
    ledger: Ledger,
    cluster: Cluster,
    display: Display,
    execute: Executor = run_on_tune,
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
            execute(cluster, schedule, build, _worker_needs(prepared))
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
