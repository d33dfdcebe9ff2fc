"""Driving the harness's stages from a test."""

import random
from types import SimpleNamespace

import yaml

from harness import pipeline
from harness.ledger import Ledger
from harness.models.export import Exporter
from harness.plan import all_cells, plan_sweep
from harness.reports import write_report
from harness.schema.loading import load_sweep
from harness.schema.manifest import Compute
from harness.storage import Workdir
from harness.trials.fits import Fits
from harness.trials.schedule import Schedule
from harness.trials.worker import Worker

CPU = Compute(device="cpu", precision="float32")
SHORT = {"params": {"epochs": 3, "batch_size": 48, "probe_epochs": 2}}
SMALL = {
    "name": "small",
    "dataset": {"name": "digits"},
    "scenarios": [{"sources": ["handwritten", "printed", "coloured"], "target": "outlined"}],
    "backbones": ["tiny-digits"],
    "methods": {"zero_shot_generic": {}, "linear_probe": {}, "landa": SHORT},
    "trials": 8,
    "seeds": [0, 1],
    "figures": False,
}


def write_sweep(folder, **keys):
    path = folder / "sweep.yaml"
    path.write_text(yaml.safe_dump(SMALL | keys, sort_keys=False))
    return path


def plan(path, *assignments):
    return all_cells(plan_sweep(load_sweep(str(path), assignments)))


def prepare(path):
    sweep = load_sweep(str(path))
    return pipeline.prepare(sweep.name, plan_sweep(sweep))


def embed(preparation, cluster):
    cells = preparation.embed(CPU, cluster, lambda title: lambda done, total: None, print)
    return cells, preparation.blocks


def drain(cells, blocks, ledger, workers=1, seed=0, work=None, limit=None):
    """Run a schedule in this process, with `workers` jobs in flight that end in a random order."""
    schedule, work = Schedule(cells, ledger, []), work or Worker(blocks)
    running, order = [], random.Random(seed)
    while not schedule.finished and schedule.jobs_run != limit:
        while len(running) < workers and (job := schedule.take()):
            running.append(job)
        job = running.pop(order.randrange(len(running)))
        schedule.deliver(job, work(job))
    return schedule


def run_here(path, cluster, *assignments):
    """A whole sweep with its models and report, but with no Tune and no MLflow."""
    sweep, workdir = load_sweep(str(path), assignments), Workdir(path.parent)
    preparation = pipeline.prepare(sweep.name, plan_sweep(sweep))
    cells, blocks = embed(preparation, cluster)
    manifest, work = preparation.record(cells, workdir), Worker(blocks)
    exporter = Exporter(manifest, workdir, preparation.origins)
    schedule = Schedule(cells, Ledger(workdir.ledger), [exporter.show], Fits(workdir.fits))
    while job := schedule.take():
        schedule.deliver(job, work(job))
    standings = list(schedule.standings.values())
    write_report(manifest, standings, workdir)
    tables = (workdir.report(sweep.name) / "tables.md").read_text()
    return SimpleNamespace(
        cells={standing.cell.label: standing for standing in standings},
        models={s.cell.label: workdir.model(sweep.name, s.cell.slug) for s in standings},
        tables=tables,
        # The command that the report gives for using its recommended model.
        use=next((line.strip() for line in tables.splitlines() if line.startswith("    ")), None),
        report=workdir.report(sweep.name),
        left_over=exporter.left_over(standings),
        schedule=schedule,
        preparation=preparation,
    )
