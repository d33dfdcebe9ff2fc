"""Run one job on a Ray worker."""

import re
import time
import traceback
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import lru_cache
from statistics import fmean
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from harness.embeddings.arrays import Block
from harness.labels import pack
from harness.planning.user_methods import UserMethod, method_classes
from harness.planning.variants import build_method
from harness.store.fits import Outcome
from harness.trials.jobs import Job
from harness.trials.projections import project
from harness.trials.selection import RULES, KnownTarget
from landa import METHODS, Method, Source, Target, Task, weights
from landa.training.convergence import PHASES

CACHED_BLOCKS = 32  # enough for the arrays of about two backbones
T = TypeVar("T")


class Worker:
    """Runs jobs, and caches their arrays on the device between jobs."""

    def __init__(
        self, blocks: Mapping[str, Block], user_methods: Sequence[UserMethod] = ()
    ) -> None:
        torch.set_num_threads(1)
        self._user_methods = user_methods  # their files stay on disk while they are referenced
        self._methods = method_classes(user_methods)

        @lru_cache(CACHED_BLOCKS)
        def tensors(name: str, device: str) -> dict[str, Tensor]:
            return {key: torch.tensor(array, device=device) for key, array in blocks[name].items()}

        self._tensors = tensors

    def __call__(self, job_json: str) -> str:
        job = Job.model_validate_json(job_json)
        started, clock = time.time(), time.perf_counter()
        try:
            # Validate inside the `try`: a method may return invalid curves or diagnostics.
            found = Outcome(key=job.key, started=started, seconds=0, **self.run(job))
        except Exception as error:
            if _is_machine_error(error):
                raise  # The job is retried, and nothing is recorded.
            traceback.print_exc()
            reason = f"{type(error).__name__}: {error}"
            found = Outcome(key=job.key, started=started, seconds=0, error=reason)
        return found.model_copy(update={"seconds": time.perf_counter() - clock}).model_dump_json()

    def run(self, job: Job) -> dict[str, Any]:
        """Run the job and return the fields of its outcome. The method's exceptions propagate."""
        return (self._search if job.rule else self._view if job.view else self._refit)(job)

    def _search(self, job: Job) -> dict[str, Any]:
        assert job.rule
        method = self._method(job)
        validation = [self._read(job, job.train[name])["validation"] for name in job.sources]
        known: KnownTarget = self._target(job)
        if known and job.peek:
            labelled = self._read(job, job.peek)
            known = Source(known.name, labelled["x"], labelled["y"], known.text)
        accuracy, fits = {}, []
        for fold in RULES[job.rule].folds(self._sources(job), validation, known):
            fits.append(fit := method.fit(self._task(job, fold.sources, fold.target), job.seed))
            for domain in fold.scored:
                predicted = fit.for_domain(domain.name).predict(domain.x)
                accuracy[domain.name] = _accuracy(predicted, domain.y)
        curves = {
            n: np.mean([fit.curves[n] for fit in fits], axis=0).tolist() for n in fits[0].curves
        }
        steps = {
            name: fmean(fit.diagnostics[name] for fit in fits)
            for name in (phase.steps for phase in PHASES)
            if all(name in fit.diagnostics for fit in fits)
        }
        return {"accuracy": accuracy, "curves": curves, "diagnostics": steps}

    def _refit(self, job: Job) -> dict[str, Any]:
        fit = self._method(job).fit(self._full_task(job), job.seed)
        accuracy, balanced, predictions = {}, {}, {}
        for domain, name in job.test.items():
            test = self._read(job, name)
            predicted = fit.for_domain(domain).predict(test["x"])
            accuracy[domain] = _accuracy(predicted, test["y"])
            balanced[domain] = _balanced_accuracy(predicted, test["y"])
            predictions[domain] = pack(predicted.cpu().numpy())
        found: dict[str, Any] = {
            "accuracy": accuracy,
            "balanced": balanced,
            "predictions": predictions,
        }
        if job.target in job.test:
            test = self._read(job, job.test[job.target])
            found["convergence"] = {
                step: _accuracy(early.predict(test["x"]), test["y"])
                for step, early in fit.snapshots.items()
            }
        try:
            found["weights"] = weights.dumps(fit) if job.keep else None
        except ValueError as error:
            found["unsaved"] = str(error)
        return found | {"curves": fit.curves, "diagnostics": fit.diagnostics}

    def _view(self, job: Job) -> dict[str, Any]:
        method = None if job.view == "raw" else self._method(job)
        test = {domain: self._read(job, name) for domain, name in job.test.items()}
        return {"projection": project(method, self._full_task(job), test, job.seed)}

    def _method(self, job: Job) -> Method:
        return build_method(self._methods[job.method], job.params)

    def _full_task(self, job: Job) -> Task:
        target = self._target(job)
        assert target
        return self._task(job, self._sources(job), target)

    def _sources(self, job: Job) -> tuple[Source, ...]:
        train = {name: self._read(job, job.train.get(name)) for name in job.sources}
        return tuple(
            Source(name, images["x"], images["y"], self._text(job, name))
            for name, images in train.items()
        )

    def _target(self, job: Job) -> Target | None:
        return Target(job.target, self._text(job, job.target)) if job.target else None

    def _task(self, job: Job, sources: tuple[Source, ...], target: Target) -> Task:
        class_text = self._read(job, job.class_text)["x"]
        prompt_text = {
            prompt: self._read(job, name)["x"] for prompt, name in job.prompt_text.items()
        }
        unlabelled = generated = None
        if self._methods[job.method].sees_target:
            x = self._read(job, job.unlabelled or job.train[target.name])["x"]
            # Reorder the rows: a held-out source is sorted by class, which would leak its labels.
            unlabelled = x[x[:, 0].argsort(stable=True)]
        if name := job.generated.get(target.name):
            generated = self._read(job, name)["x"], self._read(job, name)["y"]
        precision = getattr(torch, job.compute.precision)
        task = Task(sources, target, class_text, prompt_text, precision, unlabelled, generated)
        return _copy_for_user_method(job, task)  # folds must not share modified tensors

    def _read(self, job: Job, name: str | None) -> dict[str, Tensor]:
        """Load a block's tensors. For an input that the method does not use, they are empty."""
        empty = {"x": torch.empty(0, 0), "y": torch.empty(0, dtype=torch.int64)}
        return (
            _copy_for_user_method(job, self._tensors(name, job.compute.device)) if name else empty
        )

    def _text(self, job: Job, domain: str) -> Tensor:
        if name := job.text.get(domain):
            return self._read(job, name)["x"]
        return self._read(job, job.class_text)["x"][:, :0]


def _copy_for_user_method(job: Job, shared: T) -> T:
    """Copy `shared` for a user-defined method, which might modify it in place.

    Built-in methods need no copy, because tests check that they leave their inputs unchanged.
    """
    return shared if job.method in METHODS else deepcopy(shared)


def _is_machine_error(error: Exception) -> bool:
    """Whether the machine caused this error, not the method.

    Out-of-memory errors on a CPU and in CUDA's libraries have no common type, so match the message.
    """
    kinds = (ModuleNotFoundError, MemoryError, torch.OutOfMemoryError, torch.AcceleratorError)
    pattern = r"allocate memory|not enough memory|out of memory|ALLOC_FAILED"
    return isinstance(error, kinds) or bool(re.search(pattern, str(error)))


def _accuracy(predicted: Tensor, y: Tensor) -> float:
    return 100 * int((predicted == y).sum()) / len(y)


def _balanced_accuracy(predicted: Tensor, y: Tensor) -> float:
    """The mean recall of the classes that occur in `y`."""
    counts = y.bincount()
    correct = y[predicted == y].bincount(minlength=len(counts))
    return 100 * (correct.double() / counts)[counts > 0].mean().item()
