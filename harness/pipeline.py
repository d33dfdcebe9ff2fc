"""One sweep from start to finish. A stage does only what its store lacks, so this resumes too."""

import shlex
from collections.abc import Sequence
from functools import partial

from harness import own_methods, terminal
from harness.cluster import Cluster
from harness.cluster.hardware import settle_compute
from harness.embeddings.checkpoints import Checkpoint, is_here
from harness.errors import InputError, Problems, abridge
from harness.finding import backbones, find_generated, find_images, find_weights, needs
from harness.images.collection import ImageSet
from harness.ledger import Ledger
from harness.models.export import Exporter
from harness.plan import Part, left_out
from harness.preparation import Preparation
from harness.receipt import Receipt
from harness.reports import write_report
from harness.reports.thumbnails import keep_thumbnails
from harness.storage import Workdir, holding
from harness.tracking.tracker import Tracker
from harness.trials.fits import Fits
from harness.trials.schedule import Schedule
from harness.trials.standing import Standing
from harness.trials.worker import Worker


def run_sweep(
    name: str, parts: Sequence[Part], workdir: Workdir, cluster: Cluster
) -> list[Standing]:
    terminal.show_plan(name, parts)
    preparation, options = prepare(name, parts), parts[0].file

    def refuse() -> None:
        raise InputError(f"{name} is already running in {workdir.root}; wait for it to end")

    with holding(workdir.run(name) / "lock", if_taken=refuse):
        ledger = Ledger(workdir.ledger)
        with terminal.attending(workdir.log(name), cluster) as (_, bars):
            compute = settle_compute(cluster, options, workdir.manifest(name))
            cells = preparation.embed(compute, cluster, bars.counter, bars.warn)
            manifest = preparation.record(cells, workdir)
            tracker, receipt = Tracker(manifest, workdir), Receipt(manifest, workdir)
            # A model is written before MLflow is told of it.
            exporter = Exporter(manifest, workdir, preparation.origins)
            listeners = [bars.stages(cells), exporter.show, tracker.show]
            schedule = Schedule(cells, ledger, listeners, Fits(workdir.fits))
            if not (published := schedule.finished and receipt.holds()):
                with tracker:
                    if not schedule.finished:
                        from harness.cluster.tuning import run_agenda  # Ray is slow to import

                        code = own_methods.shipment(cell.method for cell in cells)
                        share = options.trials_per_gpu if compute.device == "cuda" else None
                        run_agenda(
                            cluster, schedule, partial(Worker, preparation.blocks, code), share
                        )
        standings = list(schedule.standings.values())
        if not published:
            keep_thumbnails(standings, preparation.members, workdir.thumbnails)
            write_report(manifest, standings, workdir)
            if not tracker.failure:
                receipt.write()

    terminal.say(
        "",
        f"Ran {schedule.jobs_run:,} trials and refits; the rest were shared or in the ledger.",
        f"Tables  {workdir.report(name) / 'tables.md'}",
        f"Models  {workdir.model(name, '')}",
        f"MLflow  mlflow ui --backend-store-uri {shlex.quote(tracker.uri)}",
        f"Log     {workdir.log(name)}",
    )
    if tracker.failure:
        terminal.warn(f"MLflow is behind ({tracker.failure}). Run the sweep again to fill it in.")
    if changed := abridge(schedule.unfaithful):
        terminal.warn(
            f"These models were fitted again, and do not predict as the tables say: {changed}."
        )
    if old := abridge(exporter.left_over(standings)):
        terminal.warn(f"These models are from earlier runs, and not in the tables: {old}.")
    terminal.show_results(manifest, standings, workdir)
    return standings


def prepare(name: str, parts: Sequence[Part]) -> Preparation:
    """Check what is here before fetching any data, and all the data before fetching weights."""
    problems, models = Problems(), backbones(parts)
    weights: dict[str, Checkpoint] = {}
    for label, backbone in models.items():
        weights |= find_weights({label: backbone}, problems) if is_here(backbone) else {}
    images = gather_images(parts, problems)
    generated = find_generated(parts, images, problems)
    problems.raise_if_any()
    weights |= find_weights({k: v for k, v in models.items() if k not in weights}, problems)
    problems.raise_if_any()
    return Preparation(name, parts, images, weights, generated)


def gather_images(parts: Sequence[Part], problems: Problems | None = None) -> dict[str, ImageSet]:
    """Each data set, by name, fetched if need be. `problems` are raised together with its own."""
    problems, wanted = problems or Problems(), needs(parts)
    if not wanted:
        raise InputError(*left_out(parts))
    offers = {dataset: need.announce() for dataset, need in wanted.items()}
    terminal.say(*(line for lines in offers.values() for line in lines))
    images: dict[str, ImageSet] = {}
    for fetched in (False, True):
        own = [part for part in parts if part.cells and bool(offers[part.dataset.name]) == fetched]
        for dataset in dict.fromkeys(part.dataset.name for part in own):
            with terminal.Bars() as bars:
                wanted[dataset].meet(bars.counter)
        images |= find_images(own, problems)
        problems.raise_if_any()
    return {dataset: images[dataset] for dataset in wanted}
