"""Measure the harness's overhead per trial, and the utilisation of its workers.

    python -m benchmarks.overhead

The trials train nothing, but return as much data as a LanDA trial of 50 epochs.
"""

import random
import time
from collections.abc import Callable
from functools import partial

from benchmarks.harnessed import build_cells, run, scratch
from benchmarks.synthetic import OFFICE_HOME, World
from harness.execution.ray import RayBackend
from harness.search.jobs import Job
from harness.store.ledger import Result

TRIALS = 20  # per cell


def fake_worker(seconds: float) -> Callable[[str], str]:
    """Return a worker that uses the CPU for `seconds` per job and reports random results."""

    def work(job_json: str) -> str:
        job, started = Job.model_validate_json(job_json), time.time()
        # Busy-wait instead of sleeping, so that the driver has to compete for the cores.
        while time.time() < started + seconds:
            pass
        rng = random.Random(job.key)
        scores = {domain: rng.uniform(50, 100) for domain in job.test or job.sources}
        curves = {f"term {n}": [rng.random() for _ in range(50)] for n in range(5)}
        metrics = {"accuracy": scores, "balanced": scores, "curves": curves}
        spent = time.time() - started
        return Result(key=job.key, started=started, seconds=spent, **metrics).model_dump_json()

    return work


def measure(cluster: RayBackend, studies: int, seconds: float) -> tuple[int, float, float]:
    """Run a sweep of fake jobs, and return the job count, wall time and worker utilisation.

    The wall time runs from the start of the first job until MLflow has logged the last run.
    """
    methods = {f"m{n}": {"method": "landa", "params": {"epochs": 50 + n}} for n in range(studies)}
    scenario = {"sources": ["clipart", "product", "real_world"], "target": "art"}
    world = World(dict.fromkeys(OFFICE_HOME, 10), 2)
    cells, _ = build_cells(world, scenarios=[scenario], methods=methods, trials=TRIALS, seeds=[0])
    with scratch() as folder:
        schedule, ended = run(cells, partial(fake_worker, seconds), cluster, folder)
    results = {e.key: e.result for s in schedule.states.values() for e in s.entries if e.result}
    first = min(result.started for result in results.values())
    last = max(result.started + result.seconds for result in results.values())
    cpu_seconds = (last - first) * sum(node.cpus for node in cluster.nodes())
    return (
        len(results),
        ended - first,
        sum(result.seconds for result in results.values()) / cpu_seconds,
    )


def main() -> None:
    with RayBackend() as cluster:
        costs = []
        for studies in (10, 100):
            jobs, seconds, _ = measure(cluster, studies, 0)
            costs.append(seconds / jobs)
            print(f"{studies * TRIALS:5} trials: {costs[-1]:.3f} s per job")
        print(f"{costs[1] / costs[0]:.2f}× the time per job with ten times the trials")
        jobs, _, busy = measure(cluster, 2 * sum(node.cpus for node in cluster.nodes()), 2)
        print(f"Workers busy, over {jobs} jobs of 2 s: {busy:.1%}")


if __name__ == "__main__":
    main()
