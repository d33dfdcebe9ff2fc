"""Compare the cost and the winners of the full search with those of the grouped, pruned search.

    python -m benchmarks.search pacs_rn50.npz [--shots K] [--targets N] [--methods NAME ...]

The file holds embeddings, as `dataset.embeddings` reads them. Each domain in turn is the target,
which gives each search another seed. Only the searches run, in this process and on one thread, so
no test image is read. The two searches take turns, and their times are the processor's.
"""

import argparse
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

import optuna

from harness.embeddings.arrays import Block
from harness.execution.ray import RayBackend
from harness.execution.worker import Worker
from harness.pipeline.display import Display
from harness.pipeline.embedding import prepare
from harness.pipeline.plan import make_plan
from harness.pipeline.resources import find_resources
from harness.search.schedule import Schedule
from harness.spec.cell import Cell, Compute
from harness.spec.loading import Sweep
from harness.spec.sweep_file import SweepFile
from harness.store.ledger import Ledger

SEARCHES = {"full": {}, "short": {"sampler": "grouped", "pruner": "halving"}}


def load_cells(
    arguments: argparse.Namespace, search: str
) -> tuple[list[Cell], Mapping[str, Block]]:
    keys = {
        "selection": "held_out_source",
        "name": "benchmark",
        "dataset": {"name": "benchmark", "embeddings": arguments.embeddings.resolve()},
        "methods": arguments.methods,
        "shots": arguments.shots,
        "figures": False,
        "calibrate": False,
    }
    plan = make_plan(Sweep("benchmark", {Path(): SweepFile(**keys | SEARCHES[search])}))
    compute, display = Compute(device="cpu", precision="float32"), Display()
    prepared = prepare(find_resources(plan, display), compute, RayBackend(), display)
    cells = [cell.model_copy(update={"seeds": ()}) for cell in prepared.cells]  # No refits.
    return cells[: arguments.targets * len(arguments.methods)], prepared.blocks


def race(cells: Sequence[Cell], work: Worker) -> list[tuple[float, float, float]]:
    """Search each cell, and return its core-seconds, its winner's score and its first trial's."""
    with tempfile.TemporaryDirectory() as folder:
        schedules = [Schedule([c], Ledger(Path(folder, str(n))), []) for n, c in enumerate(cells)]
        seconds = dict.fromkeys(schedules, 0.0)
        while unfinished := [schedule for schedule in schedules if not schedule.finished]:
            schedule = min(unfinished, key=lambda one: one.jobs_run)
            start, job = time.process_time(), schedule.take()
            assert job
            schedule.deliver(job, work(job))
            seconds[schedule] += time.process_time() - start
    states = [schedule.states[0] for schedule in schedules]
    return [
        (spent, (state.winner and state.winner.score) or 0, state.search[0].score or 0)
        for spent, state in zip(seconds.values(), states, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("embeddings", type=Path)
    parser.add_argument("--shots", type=int, help="training images for each class and source")
    parser.add_argument("--targets", type=int, default=4, help="how many domains are targets")
    parser.add_argument("--methods", nargs="+", default=["linear_probe", "lads", "landa"])
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    (full_cells, blocks), (short_cells, _) = (load_cells(arguments, name) for name in SEARCHES)
    work, rows = Worker(blocks), []
    for cells in zip(full_cells, short_cells, strict=True):
        (full_s, full, default), (short_s, short, _) = race(cells, work)
        rows.append((full_s, short_s, short - full))
        print(
            f"{cells[0].target:14} {cells[0].label:14} full {full_s:5.0f} s, short {short_s:4.0f} s"
            f" | defaults {default:.2f}, full {full:.2f}, short {short:.2f}",
            flush=True,
        )
    full_times, short_times, differences = zip(*rows, strict=True)
    print(f"The short search takes {sum(short_times) / sum(full_times):.2f} of the core-seconds.")
    print(f"Its winners' selection scores differ by {fmean(differences):+.2f} on average.")


if __name__ == "__main__":
    main()
