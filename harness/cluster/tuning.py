"""One Tune run for a whole sweep, fed by a searcher that serves every study."""

import logging
import os
import tempfile
from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import ray
from ray import tune

from harness.cluster import Cluster
from harness.errors import InputError

RETRIES = 3  # of a trial whose worker is lost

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
    def __init__(self, agenda: Agenda) -> None:
        super().__init__()
        self._agenda = agenda
        self._jobs: dict[str, str] = {}

    def suggest(self, trial_id: str) -> Any:
        if (job := self._agenda.take()) is None:
            return self.FINISHED if self._agenda.finished else None
        self._jobs[trial_id] = job
        return {"job": job}

    def settle(self, trial_id: str, result: str | None) -> None:
        self._agenda.deliver(self._jobs.pop(trial_id), result)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if trial_id in self._jobs:
            self.settle(trial_id, None)

    def __getstate__(self) -> dict[str, Any]:
        # Tune's closing snapshot pickles the searcher. Nothing is ever restored from it.
        return {}


class _Collector(tune.Callback):
    """Takes each result out of Tune's hands, which would keep it until the run ends."""

    def __init__(self, searcher: AgendaSearcher) -> None:
        self._searcher = searcher

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        self._searcher.settle(trial.trial_id, result.pop("result"))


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
    slots = sum(
        min(node.cpus, node.gpus * trials_per_gpu) if trials_per_gpu else node.cpus
        for node in cluster.nodes()
    )
    if not slots:
        raise InputError(
            f"no node of the Ray cluster offers a {'GPU' if trials_per_gpu else 'CPU'}"
        )
    # Ray counts in ten-thousandths: round down, so that the shares fit in one GPU.
    resources = {"cpu": 1, "gpu": 10_000 // trials_per_gpu / 10_000 if trials_per_gpu else 0}
    os.environ.update(_SETTINGS)
    # It would list every trial as lacking the result file that is switched off above.
    logging.getLogger("ray.tune.analysis.experiment_analysis").setLevel(logging.ERROR)
    searcher = AgendaSearcher(agenda)
    with tempfile.TemporaryDirectory(prefix="landa-tune", ignore_cleanup_errors=True) as scratch:
        tune.Tuner(
            tune.with_resources(tune.with_parameters(Trial, shared=[ray.put(build)]), resources),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                num_samples=-1,
                max_concurrent_trials=cluster.workers or slots,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: str(trial.trial_id),
            ),
            run_config=tune.RunConfig(
                name="sweep",
                storage_path=scratch,
                verbose=0,
                callbacks=[_Collector(searcher)],
                failure_config=tune.FailureConfig(max_failures=RETRIES),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
