"""One sweep from start to finish. A stage does only what its store lacks, so this resumes too."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from filelock import FileLock, Timeout

from harness import terminal
from harness.cluster import Cluster
from harness.cluster.hardware import resolve_compute
from harness.errors import InputError, Problems
from harness.images import record
from harness.ledger import Ledger
from harness.plan import Part, all_cells
from harness.preparation import Preparation, find_images, find_weights
from harness.reports import write_report
from harness.storage import Workdir
from harness.tracking.tracker import Tracker
from harness.trials.schedule import Schedule
from harness.trials.standing import Standing
from harness.trials.worker import Worker


def dry_run(name: str, parts: Sequence[Part]) -> None:
    """List the cells and check the images. Downloads no weights and starts no Ray."""
    terminal.show_plan(name, all_cells(parts), each_cell=True)
    problems = Problems()
    for found in find_images(parts, problems).values():
        terminal.say(*record.describe(found), *record.warnings(found))
    problems.raise_if_any()


def run_sweep(
    name: str, parts: Sequence[Part], workdir: Workdir, cluster: Cluster
) -> list[Standing]:
    terminal.show_plan(name, all_cells(parts), each_cell=False)
    problems = Problems()
    images = find_images(parts, problems)
    problems.raise_if_any()  # before gigabytes of weights are fetched
    preparation = Preparation(name, parts, images, find_weights(parts, problems))
    problems.raise_if_any()
    options = parts[0].file

    with _only_run(name, workdir):
        ledger = Ledger(workdir.ledger)
        with terminal.bars(workdir.log(name)) as bars, cluster:
            compute = resolve_compute(cluster, options.device, options.precision)
            cells, blocks = preparation.embed(compute, cluster, bars.counter)
            manifest = preparation.record(cells, workdir)
            move_bars = bars.stages(cells)
            with Tracker(manifest, workdir) as tracker:
                schedule = Schedule(cells, ledger, [move_bars, tracker.show])
                if not schedule.finished:
                    from harness.cluster.tuning import run_agenda

                    share = options.trials_per_gpu if compute.device == "cuda" else None
                    run_agenda(cluster, schedule, partial(Worker, blocks), share)
        standings = list(schedule.standings.values())
        write_report(manifest, standings, workdir.report(name))

    terminal.show_results(manifest, standings)
    terminal.say(
        "",
        f"Ran {schedule.jobs_run:,} trials and refits; the rest were shared or in the ledger.",
        f"Tables  {workdir.report(name) / 'tables.md'}",
        f"MLflow  mlflow ui --backend-store-uri {tracker.uri}",
        f"Log     {workdir.log(name)}",
    )
    if tracker.failure:
        behind = f"MLflow is behind ({tracker.failure}). Run the sweep again to fill it in."
        terminal.say(behind, style="yellow")
    return standings


@contextmanager
def _only_run(name: str, workdir: Workdir) -> Iterator[None]:
    workdir.run(name).mkdir(parents=True, exist_ok=True)
    lock = FileLock(workdir.run(name) / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{name} is already running in {workdir.root}; wait for it to end"
        ) from None
    try:
        yield
    finally:
        lock.release()
