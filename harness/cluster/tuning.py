"""Run all of a sweep's jobs in a single Tune run."""

import logging
import os
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import ray
from ray import tune

from harness.cluster import Cluster, summarise_traceback
from harness.cluster.nodes import NodeWatcher
from harness.cluster.searcher import JobQueue, QueueSearcher

MAX_CONCURRENT_TRIALS = 10_000

_SETTINGS = {
    # Results are stored in the ledger, so Tune needs neither logs nor snapshots to resume from.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}


class _Collector(tune.Callback):
    """Passes each result to the searcher, and removes it from Tune, which would keep it in memory.

    Tune wraps or swallows exceptions raised while it handles an event, so events are queued and
    passed to the searcher at the end of each step.
    """

    def __init__(self, searcher: QueueSearcher, watcher: NodeWatcher) -> None:
        self._searcher, self._watcher = searcher, watcher
        self._events: list[Callable[[], None]] = []

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        self._events.append(
            partial(self._searcher.record_result, trial.trial_id, result.pop("result"))
        )

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        # Skip the file's first line, which is a header.
        trace = Path(trial.error_file).read_text(errors="replace").partition("\n")[2]
        self._events.append(
            partial(self._searcher.record_failure, trial.trial_id, summarise_traceback(trace))
        )

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        while self._events:
            self._events.pop(0)()
        self._watcher.nodes()
        if self._watcher.is_elastic:
            self._watcher.request_more(self._searcher.has_backlog)

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune's final snapshot is never restored


class _NewestFirst(tune.schedulers.FIFOScheduler):
    """A scheduler that gives a free worker to the most recently suggested trial.

    Giving it to an older trial would make Tune kill the worker that is starting for that trial.
    With short trials, no additional worker would ever finish starting.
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
        return {}  # Tune's final snapshot is never restored


class Trial(tune.Trainable):
    """A Tune worker, reused because importing torch takes longer than many trials do."""

    def setup(self, config: Any, shared: Any = None) -> None:
        self._shared = shared

    @cached_property
    def _work(self) -> Callable[[str], str]:
        # Built lazily so that `setup` returns quickly: Tune may kill an actor that is starting.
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
    """Run `build()(job)` for every job, on one core and, with `trials_per_gpu`, part of a GPU."""
    watcher = NodeWatcher(cluster, gpu=bool(trials_per_gpu))

    def limit() -> int:
        slots = sum(
            min(node.cpus, node.gpus * trials_per_gpu) if trials_per_gpu else node.cpus
            for node in watcher.nodes()
        )
        return max(1, min(slots, cluster.workers or slots))

    # Ray counts resources in units of 1/10,000. Round down so that the shares fit in one GPU.
    resources = {"cpu": 1, "gpu": 10_000 // trials_per_gpu / 10_000 if trials_per_gpu else 0}
    os.environ.update(_SETTINGS)
    # This logger would warn that every trial lacks a result file, which `_SETTINGS` turns off.
    logging.getLogger("ray.tune.analysis.experiment_analysis").setLevel(logging.ERROR)
    searcher = QueueSearcher(queue, limit, cluster.notify)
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
                max_concurrent_trials=MAX_CONCURRENT_TRIALS,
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
