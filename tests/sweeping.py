"""Small sweeps for tests, run through the harness's own stages."""

import random
import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import yaml
from synthetic import World

from harness.execution.local import LocalBackend
from harness.execution.worker import Worker
from harness.pipeline.display import Display
from harness.pipeline.embedding import prepare
from harness.pipeline.plan import make_plan
from harness.pipeline.resources import find_resources
from harness.pipeline.run import run_sweep
from harness.search.schedule import Schedule
from harness.spec.cell import Compute
from harness.spec.filters import choose_cells
from harness.spec.loading import load_sweep
from harness.store.workdir import Workdir

CPU = Compute(device="cpu", precision="float32")
# A sweep's workers never train before they fork, but the process of the tests does.
forks_this_process = pytest.mark.skipif(
    torch.cuda.is_available(), reason="beside a GPU, a process that has trained cannot be forked"
)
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
    "calibrate": False,
}


def write_sweep(folder, **keys):
    path = folder / "sweep.yaml"
    path.write_text(yaml.safe_dump(SMALL | keys, sort_keys=False))
    return path


def plan(path, *assignments):
    return make_plan(load_sweep(str(path), assignments)).cells


def resources_of(path, display=None):
    return find_resources(make_plan(load_sweep(str(path))), display or Display())


def prepared_from(resources, cluster):
    return prepare(resources, CPU, cluster, Display())


def embed(resources, cluster):
    prepared = prepared_from(resources, cluster)
    return prepared.cells, prepared.blocks


def run_schedule(cells, blocks, ledger, workers=1, seed=0, work=None, limit=None):
    """Run a schedule in this process, simulating `workers` parallel jobs that finish in any order.

    The order is random, and is set by `seed`.
    """
    schedule, work = Schedule(cells, ledger, []), work or Worker(blocks)
    running, order = [], random.Random(seed)
    while not schedule.finished and schedule.jobs_run != limit:
        while len(running) < workers and (job := schedule.take()):
            running.append(job)
        job = running.pop(order.randrange(len(running)))
        schedule.deliver(job, work(job))
    return schedule


class InProcess(LocalBackend):
    """A backend that runs the jobs in this process too, where a test can patch and watch them."""

    def run(self, schedule, build, needs):
        work = build()
        while job := schedule.take():
            schedule.deliver(job, work(job))


def both_pages(report):
    """The text of the report in this folder, without the column of times, which never repeats."""
    text = "\n".join((report / page).read_text("utf-8") for page in ("tables.md", "details.md"))
    timed = r"(?m)^\|.* Time \(s\) \|\n(\|.*\n)+"
    return re.sub(timed, lambda table: re.sub(r"[^|\n]*\|\n", "\n", table[0]), text)


def run_in_process(path, *assignments, rerun=(), only=(), time_budget=None):
    """Call `run_sweep` in float32 on the CPU, with jobs run in this process and without MLflow."""
    sweep = load_sweep(str(path), ("device=cpu", "precision=float32", *assignments))
    workdir = Workdir(path.parent)
    planned = make_plan(sweep)
    if only:
        planned = planned.narrowed(choose_cells(planned.cells, only, "--only"))
    options = {
        "time_budget": time_budget,
        "log_to_mlflow": False,
        "rerun": choose_cells(planned.cells, rerun, "--rerun"),
    }
    run = run_sweep(planned, workdir, InProcess(), Display(), **options)
    states = run.trials.states
    tables = both_pages(workdir.report(sweep.name))
    return SimpleNamespace(
        cells={state.cell.label: state for state in states},
        models={state.cell.label: workdir.model(sweep.name, state.cell) for state in states},
        tables=tables,
        # The command that the report gives for using its recommended model.
        use=next((line.strip() for line in tables.splitlines() if line.startswith("    ")), None),
        report=workdir.report(sweep.name),
        trials=run.trials,
        exported=run.exported,
        findings=run.findings,
        prepared=run.prepared,
    )


def write_embedded_sweep(folder, **keys):
    """Write a sweep on synthetic embeddings, which needs neither a backbone nor Ray."""
    world = World(noise=3)
    arrays = {"class_text": world.text(), "a photo of a {}": world.text()}
    for domain in ("a", "b", "target"):
        x, y = world.images(domain, 60)
        arrays |= {f"{domain}_x": x, f"{domain}_y": y, f"{domain}_text": world.text(domain)}
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "embeddings.npz", **arrays)
    sweep = {
        "name": "small",
        "dataset": {"name": "synthetic", "embeddings": "embeddings.npz"},
        "scenarios": [{"sources": ["a", "b"], "target": "target"}],
        "methods": ["gda"],
        "trials": 1,
        "seeds": [0],
        "figures": False,
        "calibrate": False,
        "device": "cpu",
        "precision": "float32",
    }
    (path := folder / "sweep.yaml").write_text(yaml.safe_dump(sweep | keys, sort_keys=False))
    return path


OWN_METHOD = """
from dataclasses import dataclass
import os, random, signal, subprocess, sys, time
import numpy as np, torch
import landa
{top}

@dataclass(frozen=True, kw_only=True)
class Mine(landa.Gda):
    def fit(self, task, seed):
        {body}
        return super().fit(task, seed)
"""


def write_method(path, body="pass", top=""):
    """Write a user's method that runs `body` and then fits GDA, and return its sweep entry."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(OWN_METHOD.format(top=top, body=body))
    return {"method": f"{path}:Mine"}
