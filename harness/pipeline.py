"""One sweep from start to finish. A stage does only what its store lacks, so this resumes too."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from filelock import FileLock, Timeout

from harness import terminal
from harness.cluster import Cluster
from harness.cluster.hardware import settle_compute
from harness.embeddings.arrays import Block
from harness.embeddings.checkpoints import Checkpoint, is_here
from harness.errors import InputError, Problems
from harness.images.collection import ImageSet
from harness.ledger import Ledger
from harness.plan import Part, all_cells
from harness.preparation import Preparation, backbones, find_images, find_weights, needs
from harness.receipt import Receipt
from harness.reports import write_report
from harness.reports.thumbnails import keep_thumbnails
from harness.storage import Workdir
from harness.tracking.tracker import Tracker
from harness.trials.schedule import Schedule
from harness.trials.standing import Standing
from harness.trials.worker import Worker


def run_sweep(
    name: str, parts: Sequence[Part], workdir: Workdir, cluster: Cluster
) -> list[Standing]:
    terminal.show_plan(name, all_cells(parts))
    preparation, options = prepare(name, parts), parts[0].file

    with _only_run(name, workdir):
        ledger = Ledger(workdir.ledger)
        with (
            terminal.diverted(workdir.log(name)) as console,
            terminal.Bars(console) as bars,
            cluster,
        ):
            cluster.tell = bars.warn
            compute = settle_compute(cluster, options, workdir.manifest(name))
            cells = preparation.embed(compute, cluster, bars.counter, bars.warn)
            manifest = preparation.record(cells, workdir)
            tracker, receipt = Tracker(manifest, workdir), Receipt(manifest, workdir)
            schedule = Schedule(cells, ledger, [bars.stages(cells), tracker.show])
            if not (published := schedule.finished and receipt.holds()):
                with tracker:
                    if not schedule.finished:
                        share = options.trials_per_gpu if compute.device == "cuda" else None
                        _run_trials(schedule, preparation.blocks, cluster, share)
        standings = list(schedule.standings.values())
        if not published:
            keep_thumbnails(standings, preparation.members, workdir.thumbnails)
            write_report(manifest, standings, workdir)
            if not tracker.failure:
                receipt.write()

    terminal.show_results(manifest, standings)
    terminal.say(
        "",
        f"Ran {schedule.jobs_run:,} trials and refits; the rest were shared or in the ledger.",
        f"Tables  {workdir.report(name) / 'tables.md'}",
        f"MLflow  mlflow ui --backend-store-uri {shlex.quote(tracker.uri)}",
        f"Log     {workdir.log(name)}",
    )
    if tracker.failure:
        terminal.warn(f"MLflow is behind ({tracker.failure}). Run the sweep again to fill it in.")
    return standings


def prepare(name: str, parts: Sequence[Part]) -> Preparation:
    """Check what is here before fetching any data, and all the data before fetching weights."""
    problems, wanted, models = Problems(), needs(parts), backbones(parts)
    weights: dict[str, Checkpoint] = {}
    for label, backbone in models.items():
        weights |= find_weights({label: backbone}, problems) if is_here(backbone) else {}
    offers = {dataset: need.announce() for dataset, need in wanted.items()}
    terminal.say(*(line for lines in offers.values() for line in lines))
    images: dict[str, ImageSet] = {}
    for fetched in (False, True):
        own = [part for part in parts if bool(offers[part.dataset.name]) == fetched]
        for dataset in dict.fromkeys(part.dataset.name for part in own):
            with terminal.Bars() as bars:
                wanted[dataset].meet(bars.counter)
        images |= find_images(own, problems)
        problems.raise_if_any()
    weights |= find_weights({k: v for k, v in models.items() if k not in weights}, problems)
    problems.raise_if_any()
    return Preparation(name, parts, {dataset: images[dataset] for dataset in wanted}, weights)


def _run_trials(
    schedule: Schedule, blocks: Mapping[str, Block], cluster: Cluster, share: int | None
) -> None:
    from harness.cluster.tuning import run_agenda

    run_agenda(cluster, schedule, partial(Worker, blocks), share)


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
