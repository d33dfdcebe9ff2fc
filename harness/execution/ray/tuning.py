"""Run all of a sweep's jobs in one Tune run, or in another if they do not fit on their GPUs."""

import logging
import math
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import ray
from ray import tune

from harness.capacity import free_memory
from harness.execution.ray import RayBackend
from harness.execution.ray.nodes import NodeWatcher
from harness.execution.ray.placement import trial_slots, trials_on_each_gpu
from harness.execution.ray.searcher import QueueSearcher
from harness.execution.retrying import JobQueue, Jobs, summarise_traceback

MAX_CONCURRENT_TRIALS = 10_000
OUT_OF_MEMORY = "lower --workers, or the method's batch_size"
FIRST_CHECK = 60.0  # seconds before a running job can be reported as slow
# Takes a job and the seconds for which it has run, and returns a warning if that is too long.
Watch = Callable[[str, float], str | None]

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
        reason = summarise_traceback(trace, OUT_OF_MEMORY)
        self._events.append(partial(self._searcher.record_failure, trial.trial_id, reason))

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        while self._events:
            self._events.pop(0)()
        self._watcher.nodes()
        if self._watcher.is_elastic:
            self._watcher.request_more(self._searcher.has_backlog)

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune's final snapshot is never restored


class _SlowJobWatcher(tune.Callback):
    """Asks `watch` about each job that has run for a while, and shows at most one warning of it."""

    def __init__(self, watch: Watch, notify: Callable[[str], None]) -> None:
        self._watch, self._notify = watch, notify
        self._running: dict[Any, tuple[float, float]] = {}  # by trial: its start and next check

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self._running[trial] = time.monotonic(), time.monotonic() + FIRST_CHECK

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        now = time.monotonic()
        for trial, (started, due) in list(self._running.items()):
            if trial.status != "RUNNING":
                del self._running[trial]
            elif now > due:
                if warning := self._watch(trial.config["job"], now - started):
                    self._notify(warning)
                self._running[trial] = started, math.inf if warning else now + (now - started) / 4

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


class TuneWorker(tune.Trainable):
    """A Tune worker, reused because importing torch takes longer than many trials do."""

    def setup(self, config: Any, shared: Any = None) -> None:
        self._shared = shared

    @cached_property
    def _work(self) -> Callable[[str], str]:
        # Built lazily so that `setup` returns quickly: Tune may kill an actor that is starting.
        build: Callable[[], Callable[[str], str]] = ray.get(self._shared[0])
        return build()

    def cleanup(self) -> None:
        # A worker's exit would otherwise wait for any process that it has started.
        for child in multiprocessing.active_children():
            child.kill()

    def reset_config(self, new_config: Any) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        return {"result": self._work(self.config["job"]), "done": True}


def run_queue(
    cluster: RayBackend,
    jobs: Jobs,
    build: Callable[[], Callable[[str], str]],
    trials_per_gpu: int | None,
    worker_memory: int = 0,
    watch: Watch = lambda job, seconds: None,
) -> None:
    """Run `build()(job)` for every job, on one core and, with `trials_per_gpu`, part of a GPU.

    On this machine, only as many workers run as have `worker_memory` bytes each, unless the user
    chose their number.
    """
    with (
        NodeWatcher(cluster, gpu=bool(trials_per_gpu)) as watcher,
        tempfile.TemporaryDirectory(prefix="landa-tune", ignore_cleanup_errors=True) as scratch,
    ):
        nodes, shared, most = watcher.wait(), ray.put(build), cluster.workers
        if worker_memory and not most and not cluster.address:
            most = _workers_that_fit(
                cluster, worker_memory, trial_slots(nodes, trials_per_gpu, None)
            )
        if (per_gpu := trials_per_gpu) and not watcher.is_elastic:  # or larger nodes might join
            per_gpu = trials_on_each_gpu(nodes, per_gpu, most)
        queue = JobQueue(jobs, cluster.notify)
        while True:
            limit = partial(_slots, watcher, per_gpu, most)
            searcher = QueueSearcher(queue, limit, shares_gpus=(per_gpu or 0) > 1)
            # Ray counts resources in units of 1/10,000. Round down, so that the shares fit.
            resources = {"cpu": 1, "gpu": 10_000 // per_gpu / 10_000 if per_gpu else 0}
            trainable = tune.with_parameters(TuneWorker, shared=[shared])
            callbacks = [_Collector(searcher, watcher), _SlowJobWatcher(watch, cluster.notify)]
            _tune(tune.with_resources(trainable, resources), searcher, callbacks, scratch)
            if not (per_gpu and searcher.is_crowded):
                return
            # A worker's share of a GPU is fixed, so another run has to start new workers.
            per_gpu //= 2
            cluster.notify(f"A GPU was full, so from now on each runs {per_gpu} at a time.")


def _slots(watcher: NodeWatcher, per_gpu: int | None, most: int | None) -> int:
    return trial_slots(watcher.nodes(), per_gpu, most)


def _workers_that_fit(cluster: RayBackend, worker_memory: int, slots: int) -> int:
    if (count := max(1, (free := free_memory()) // worker_memory)) < slots:
        cluster.notify(
            f"Running trials {count} at a time instead of {slots}: each needs about "
            f"{worker_memory / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. "
            "--workers overrides this."
        )
    return count


def _tune(
    trainable: Any, searcher: QueueSearcher, callbacks: list[tune.Callback], scratch: str
) -> None:
    os.environ.update(_SETTINGS)
    # This logger would warn that every trial lacks a result file, which `_SETTINGS` turns off.
    logging.getLogger("ray.tune.analysis.experiment_analysis").setLevel(logging.ERROR)
    tune.Tuner(
        trainable,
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
            callbacks=callbacks,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    ).fit()
