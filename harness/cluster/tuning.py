"""One Tune run for a whole sweep, fed by a searcher that serves every study."""

import logging
import os
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import ray
from ray import tune

from harness.cluster import Cluster, explain
from harness.cluster.nodes import NodeWatcher
from harness.cluster.searcher import JobQueue, QueueSearcher

MOST_IN_FLIGHT = 10_000

_SETTINGS = {
    # The ledger is the record: Tune need not log, nor take snapshots to resume from.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}


class _Collector(tune.Callback):
    """Takes each result out of Tune's hands, which would keep it until the run ends.

    Tune wraps or swallows what is raised while it handles an event, so the searcher hears of each
    one at the end of the step.
    """

    def __init__(self, searcher: QueueSearcher, watcher: NodeWatcher) -> None:
        self._searcher, self._watcher = searcher, watcher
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
        self._watcher.nodes()
        if self._watcher.is_elastic:
            self._watcher.want_more(self._searcher.is_held_back)

    def __getstate__(self) -> dict[str, Any]:
        return {}  # as the searcher's


class _NewestFirst(tune.schedulers.FIFOScheduler):
    """A worker that comes free goes to the trial that has just been suggested.

    Given to an older one, it would end the worker that is starting for that trial, and with short
    trials no further worker would ever come up.
    """

    def __init__(self) -> None:
        super().__init__()
        self._pending: list[Any] = []

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self._pending.append(trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        self._pending = [trial for trial in self._pending if trial.status == "PENDING"]
        return self._pending[-1] if self._pending else None

    def __getstate__(self) -> dict[str, Any]:
        return {}  # as the searcher's


class Trial(tune.Trainable):
    """A worker. It outlives its trials, since importing torch costs more than many of them."""

    def setup(self, config: Any, shared: Any = None) -> None:
        self._shared = shared

    @cached_property
    def _work(self) -> Callable[[str], str]:
        # Not in setup, so that an actor is soon up: Tune may end one that is still starting.
        build: Callable[[], Callable[[str], str]] = ray.get(self._shared[0])
        return build()

    def reset_config(self, new_config: Any) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        return {"result": self._work(self.config["job"]), "done": True}


def run_queue(
    cluster: Cluster,
    queue: JobQueue,
    build: Callable[[], Callable[[str], str]],
    trials_per_gpu: int | None,
) -> None:
    """Run `build()(job)` for every job, each on one core and, if given, a share of a GPU."""
    watcher = NodeWatcher(cluster, gpu=bool(trials_per_gpu))

    def limit() -> int:
        slots = sum(
            min(node.cpus, node.gpus * trials_per_gpu) if trials_per_gpu else node.cpus
            for node in watcher.nodes()
        )
        return max(1, min(slots, cluster.workers or slots))

    # Ray counts in ten-thousandths: round down, so that the shares fit in one GPU.
    resources = {"cpu": 1, "gpu": 10_000 // trials_per_gpu / 10_000 if trials_per_gpu else 0}
    os.environ.update(_SETTINGS)
    # It would list every trial as lacking the result file that is switched off above.
    logging.getLogger("ray.tune.analysis.experiment_analysis").setLevel(logging.ERROR)
    searcher = QueueSearcher(queue, limit, cluster.tell)
    with (
        watcher,
        tempfile.TemporaryDirectory(prefix="landa-tune", ignore_cleanup_errors=True) as scratch,
    ):
        watcher.wait()
        tune.Tuner(
            tune.with_resources(tune.with_parameters(Trial, shared=[ray.put(build)]), resources),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=_NewestFirst(),
                num_samples=-1,
                max_concurrent_trials=MOST_IN_FLIGHT,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: str(trial.trial_id),
            ),
            run_config=tune.RunConfig(
                name="sweep",
                storage_path=scratch,
                verbose=0,
                callbacks=[_Collector(searcher, watcher)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
