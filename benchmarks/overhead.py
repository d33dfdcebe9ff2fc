"""What the harness costs a trial, and how busy it keeps its workers.

    python -m benchmarks.overhead

The trials fit nothing, and return as much as a LanDA trial of 50 epochs does.
"""

import random
import time
from collections.abc import Callable
from functools import partial

from benchmarks.harnessed import lay_out, run, scratch
from benchmarks.synthetic import OFFICE_HOME, World
from harness.cluster import Cluster
from harness.store.ledger import Result
from harness.trials.jobs import Job

TRIALS = 20  # a cell


def pretend(seconds: float) -> Callable[[str], str]:
    def work(job_json: str) -> str:
        job, started = Job.model_validate_json(job_json), time.time()
        while time.time() < started + seconds:  # not asleep: the driver must share the cores
            pass
        draw = random.Random(job.key)
        scores = {domain: draw.uniform(50, 100) for domain in job.test or job.sources}
        curves = {f"term {n}": [draw.random() for _ in range(50)] for n in range(5)}
        found = {"accuracy": scores, "balanced": scores, "curves": curves}
        spent = time.time() - started
        return Result(key=job.key, started=started, seconds=spent, **found).model_dump_json()

    return work


def measure(cluster: Cluster, studies: int, seconds: float) -> tuple[int, float, float]:
    """The jobs; the seconds from the first to MLflow's last run; and the workers' busy share."""
    methods = {f"m{n}": {"method": "landa", "params": {"epochs": 50 + n}} for n in range(studies)}
    scenario = {"sources": ["clipart", "product", "real_world"], "target": "art"}
    world = World(dict.fromkeys(OFFICE_HOME, 10), 2)
    cells, _ = lay_out(world, scenarios=[scenario], methods=methods, trials=TRIALS, seeds=[0])
    with scratch() as folder:
        schedule, ended = run(cells, partial(pretend, seconds), cluster, folder)
    results = {e.key: e.result for s in schedule.states.values() for e in s.entries if e.result}
    first = min(result.started for result in results.values())
    last = max(result.started + result.seconds for result in results.values())
    room = (last - first) * sum(node.cpus for node in cluster.nodes())
    return len(results), ended - first, sum(result.seconds for result in results.values()) / room


def main() -> None:
    with Cluster() as cluster:
        costs = []
        for studies in (10, 100):
            jobs, seconds, _ = measure(cluster, studies, 0)
            costs.append(seconds / jobs)
            print(f"{studies * TRIALS:5} trials: {costs[-1]:.3f} s a job")
        print(f"{costs[1] / costs[0]:.2f}× as much at ten times the trials")
        jobs, _, busy = measure(cluster, 2 * sum(node.cpus for node in cluster.nodes()), 2)
        print(f"Workers busy, over {jobs} jobs of 2 s: {busy:.1%}")


if __name__ == "__main__":
    main()
