"""Measure how the driver's time for one trial grows with the length of a cell's search.

    python -m benchmarks.long_search

The ledger starts with random finished trials. The next ones train nothing and run in this process.
The time is the processor's, and covers sampling, scheduling and the ledger.
"""

import random
import time

import optuna

from benchmarks.harnessed import build_cells, scratch
from benchmarks.overhead import fake_worker
from benchmarks.synthetic import OFFICE_HOME, World
from harness.search.jobs import search_job
from harness.search.progress import read_state, suggestion_key
from harness.search.schedule import Schedule
from harness.spec.cell import Cell
from harness.store.fits import WeightStore
from harness.store.ledger import Ledger, Result, Suggestion

WARM_UP, TIMED = 5, 20  # trials


def fill(ledger: Ledger, cell: Cell, trials: int) -> None:
    """Put `trials` finished trials of the cell's search in the ledger's memory."""
    study, rng = read_state(cell, ledger).study, random.Random(0)
    for number in range(trials):
        sampled = {
            name: rng.choice(has) if isinstance(has, list) else rng.uniform(has["low"], has["high"])
            for name, has in cell.space.items()
            if number
        }
        job, key = search_job(cell, cell.defaults | sampled).key, suggestion_key(study, number)
        ledger.suggestions[key] = Suggestion(key=key, sampled=sampled, job=job)
        ledger.results[job] = Result(key=job, started=0, seconds=0, accuracy={"": rng.random()})


def seconds_per_trial(trials: int) -> float:
    scenario = {"sources": ["clipart", "product", "real_world"], "target": "art"}
    world = World(dict.fromkeys(OFFICE_HOME, 10), 2)
    cells, _ = build_cells(world, scenarios=[scenario], methods=["landa"], trials=trials + 50)
    with scratch() as folder:
        fill(ledger := Ledger(folder / "ledger.jsonl"), cells[0], trials)
        schedule, work = Schedule(cells, ledger, [], WeightStore(folder)), fake_worker(0)
        clocks: list[float] = []
        while len(clocks) <= WARM_UP + TIMED and (job := schedule.take()):
            schedule.deliver(job, work(job))
            clocks.append(time.process_time())
    return (clocks[-1] - clocks[WARM_UP]) / TIMED


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    costs = {trials: seconds_per_trial(trials) for trials in (200, 2000)}
    for trials, cost in costs.items():
        print(f"After {trials:,} trials: {cost:.3f} s per trial")
    print(f"{costs[2000] / costs[200]:.1f}× the time with ten times the trials")


if __name__ == "__main__":
    main()
