"""Run the jobs that are not in the ledger, save the models and log to MLflow."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from harness.cluster import Cluster
from harness.models.export import Exporter
from harness.pipeline.display import Display
from harness.pipeline.embedding import Prepared
from harness.pipeline.up_to_date import is_up_to_date
from harness.schema.manifest import Manifest
from harness.store.fits import WeightStore
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir
from harness.tracking.tracker import Tracker
from harness.trials.progress import CellState
from harness.trials.schedule import Schedule
from harness.trials.worker import Worker

# A function that runs all jobs of a schedule. Its last two arguments are a factory of workers and
# the number of workers per GPU.
Executor = Callable[[Cluster, Schedule, Callable[[], Worker], int | None], None]


@dataclass(frozen=True)
class Trials:
    """The result of `run_trials`: each cell's state, and the status of the outputs."""

    states: list[CellState]
    jobs_run: int
    outputs_up_to_date: bool  # True if the report and MLflow already had every result
    mlflow_uri: str
    mlflow_failure: str | None
    changed_models: list[str]  # the cells whose model predicts differently after being refitted
    old_models: list[str]  # the model folders that belong to no current result


def run_on_tune(
    cluster: Cluster, schedule: Schedule, build: Callable[[], Worker], trials_per_gpu: int | None
) -> None:
    """Run the schedule's jobs with Ray Tune. This is the default `Executor`."""
    from harness.cluster.tuning import run_queue  # Ray is slow to import.

    run_queue(cluster, schedule, build, trials_per_gpu)


def run_trials(
    prepared: Prepared,
    manifest: Manifest,
    workdir: Workdir,
    cluster: Cluster,
    display: Display,
    execute: Executor = run_on_tune,
    log_to_mlflow: bool = True,
) -> Trials:
    plan, cells = prepared.resources.plan, manifest.cells
    origins = {key: (group.origin, group.d) for key, group in prepared.embedded.items()}
    exporter, tracker = Exporter(manifest, workdir, origins), Tracker(manifest, workdir)
    # The exporter comes before the tracker, which copies the model that the exporter writes.
    listeners = [display.cell_listener(cells), exporter.update, tracker.update]
    schedule = Schedule(
        cells, Ledger(workdir.ledger), listeners, WeightStore(workdir.fits), plan.methods
    )
    if not (up_to_date := schedule.finished and is_up_to_date(manifest, workdir)):
        with tracker if log_to_mlflow else nullcontext():
            if not schedule.finished:
                on_gpu = cells[0].compute.device == "cuda"
                build = partial(Worker, prepared.blocks, plan.user_methods)
                execute(cluster, schedule, build, plan.options.trials_per_gpu if on_gpu else None)
    states = list(schedule.states.values())
    return Trials(
        states,
        schedule.jobs_run,
        up_to_date,
        tracker.uri,
        tracker.failure,
        schedule.changed_models,
        exporter.stale_folders(states),
    )
