"""One Tune run for a whole sweep, fed by a searcher that serves every study."""

import heapq
import logging
import os
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

import ray
from ray import tune

from harness.cluster import RETRIES, Cluster, explain
from harness.cluster.supply import Supply
from harness.errors import InputError

MOST_LOST_IN_A_ROW = 5  # jobs: then it is the cluster that is at fault, and not the jobs
MOST_IN_FLIGHT = 10_000

_SETTINGS = {
    # The ledger is the record: Tune need not log, nor take snapshots to resume from.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}


class Agenda(Protocol):
    """Work that unfolds as results come in. Jobs and results travel as JSON."""

    @property
    def finished(self) -> bool: ...

    def take(self) -> str | None:
        """A job, or None while all that is left waits for a result."""

    def deliver(self, job: str, result: str | None) -> None:
        """Hand in a job's result, or None if its worker was lost every time."""


class AgendaSearcher(tune.search.Searcher):
    """Keeps as many jobs in flight as `limit` says, which moves as nodes come and go.

    It retries lost jobs itself. Tune counts a lost node twice, and then gives its trial up.
    """

    def __init__(
        self, agenda: Agenda, limit: Callable[[], int], tell: Callable[[str], None]
    ) -> None:
        super().__init__()
        self._agenda, self._limit, self._tell = agenda, limit, tell
        self._jobs: dict[str, str] = {}  # in flight, by trial
        self._failures: Counter[str] = Counter()
        self._retries: list[tuple[float, str]] = []  # a heap, by when each is due
        self._reasons: set[str] = set()  # for which jobs were given up
        self._given_up_in_a_row = 0

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        return True  # tells Tune that the searcher sees to it

    def suggest(self, trial_id: str) -> Any:
        if len(self._jobs) >= self._limit():
            return None
        due = self._retries and self._retries[0][0] < time.monotonic()
        if (job := heapq.heappop(self._retries)[1] if due else self._agenda.take()) is None:
            return self.FINISHED if self._agenda.finished else None
        self._jobs[trial_id] = job
        return {"job": job}

    def settle(self, trial_id: str, result: str) -> None:
        if job := self._jobs.pop(trial_id, None):
            self._given_up_in_a_row = 0
            self._agenda.deliver(job, result)

    def lose(self, trial_id: str, reason: str) -> None:
        if not (job := self._jobs.pop(trial_id, None)):
            return
        self._failures[job] += 1
        if self._failures[job] <= RETRIES:
            # Not at once: the GPU may still be crowded, or a dead node not yet known as dead.
            heapq.heappush(self._retries, (time.monotonic() + self._failures[job], job))
            return
        self._given_up_in_a_row += 1
        if self._given_up_in_a_row >= MOST_LOST_IN_A_ROW:
            raise InputError(f"the workers fail on every job ({reason})")
        if reason not in self._reasons:
            self._tell(f"A job failed {RETRIES + 1} times, and is left undone: {reason}")
            self._reasons.add(reason)
        self._agenda.deliver(job, None)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass  # the collector sees to it

    def __getstate__(self) -> dict[str, Any]:
        # Tune's closing snapshot pickles the searcher. Nothing is ever restored from it.
        return {}


class _Collector(tune.Callback):
    """Takes each result out of Tune's hands, which would keep it until the run ends.

    Tune wraps or swallows what is raised while it handles an event, so the searcher hears of each
    one at the end of the step.
    """

    def __init__(self, searcher: AgendaSearcher, supply: Supply) -> None:
        self._searcher, self._supply = searcher, supply
        self._news: list[Callable[[], None]] = []

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        self._news.append(partial(self._searcher.settle, trial.trial_id, result.pop("result")))

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        # The file has a heading, and then the error.
        trace = Path(trial.error_file).read_text(errors="replace").partition("\n")[2]
        self._news.append(partial(self._searcher.lose, trial.trial_id, explain(trace)))

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        while self._news:
            self._news.pop(0)()
        self._supply.nodes()

    def __getstate__(self) -> dict[str, Any]:
        return {}  # as the searcher's


class Trial(tune.Trainable):
    """A worker. It outlives its trials, since importing torch costs more than many of them."""

    def setup(self, config: Any, shared: Any = None) -> None:
        self._shared = shared

    @cached_property
    def _work(self) -> Callable[[str], str]:
        # Not in setup: Tune kills an actor that is still starting as soon as another comes free.
        build: Callable[[], Callable[[str], str]] = ray.get(self._shared[0])
        return build()

    def reset_config(self, new_config: Any) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        return {"result": self._work(self.config["job"]), "done": True}


def run_agenda(
    cluster: Cluster,
    agenda: Agenda,
    build: Callable[[], Callable[[str], str]],
    trials_per_gpu: int | None,
) -> None:
    """Run `build()(job)` for every job, each on one core and, if given, a share of a GPU."""
    supply = Supply(cluster, gpu=bool(trials_per_gpu))

    def limit() -> int:
        slots = sum(
            min(node.cpus, node.gpus * trials_per_gpu) if trials_per_gpu else node.cpus
            for node in supply.nodes()
        )
        # Trials that wait for room are what makes an autoscaler add nodes.
        return cluster.workers or max(1, 2 * slots if cluster.address else slots)

    # Ray counts in ten-thousandths: round down, so that the shares fit in one GPU.
    resources = {"cpu": 1, "gpu": 10_000 // trials_per_gpu / 10_000 if trials_per_gpu else 0}
    os.environ.update(_SETTINGS)
    # It would list every trial as lacking the result file that is switched off above.
    logging.getLogger("ray.tune.analysis.experiment_analysis").setLevel(logging.ERROR)
    searcher = AgendaSearcher(agenda, limit, cluster.tell)
    with (
        supply,
        tempfile.TemporaryDirectory(prefix="landa-tune", ignore_cleanup_errors=True) as scratch,
    ):
        supply.wait()
        tune.Tuner(
            tune.with_resources(tune.with_parameters(Trial, shared=[ray.put(build)]), resources),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                num_samples=-1,
                max_concurrent_trials=MOST_IN_FLIGHT,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: str(trial.trial_id),
            ),
            run_config=tune.RunConfig(
                name="sweep",
                storage_path=scratch,
                verbose=0,
                callbacks=[_Collector(searcher, supply)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
