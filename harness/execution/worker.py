"""Run one job: fit its method, and score the fit."""

import os
import time
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cache
from statistics import fmean
from typing import Any, TypeVar

import torch
from safetensors.torch import load, save
from torch import Tensor

from harness.embeddings.arrays import Block
from harness.embeddings.checkpoints import TextLoader
from harness.embeddings.encoder import use_full_float32
from harness.execution.block_cache import BlockCache
from harness.execution.calibrating import (
    Scored,
    calibrate,
    dump_samples,
    errors_by_temperature,
    percent_correct,
    sample_probabilities,
)
from harness.execution.machine_errors import is_machine_error
from harness.execution.projections import project
from harness.labels import pack
from harness.search.jobs import Job
from harness.search.pruning import should_stop
from harness.search.selection import RULES, KnownTarget
from harness.spec.user_methods import UserMethod, built_in_edits
from harness.spec.variants import build_method
from harness.store.fits import Outcome
from harness.store.versions import installed_versions
from landa import METHODS, Classifier, Method, Source, Target, Task, Words, weights
from landa.classifier import checked_predictions
from landa.method import SecondStage
from landa.training.convergence import PHASES, mean_curves
from landa.training.reference_probe import reference_probe

T = TypeVar("T")
FirstStages = dict[int, SecondStage]  # the trained first stages of a group of trials, by fold


class Worker:
    """Runs jobs, and caches their arrays on the device between jobs."""

    def __init__(
        self,
        blocks: Mapping[str, Block],
        user_methods: Sequence[UserMethod] = (),
        text_loaders: Mapping[str, TextLoader] | None = None,
    ) -> None:
        torch.set_num_threads(1)
        self._user_methods = {method.name: method for method in user_methods}
        for method in user_methods:
            method.unpack()
        self._versions = installed_versions()
        # Read the files now, since they may be edited after they have been imported.
        self._edits = {name: built_in_edits(name) for name in (*METHODS, *self._user_methods)}
        self._tensors = BlockCache(blocks)
        self._text_encoder = cache(lambda name: (text_loaders or {})[name]())
        self._probe: tuple[object, Classifier] | None = None  # the last one, with what it read
        self._pretrained: dict[str, bytes] = {}  # those computed for the current group of jobs
        self._clock = 0.0  # when the current job started, plus any time that is not counted

    def preload(self, job: Job) -> bool:
        """Load the job's text encoder, on the CPU. Return whether it was not loaded before."""
        loaded = self._text_encoder.cache_info().currsize
        if job.words:
            with suppress(Exception):  # The job then fails in the same way, and records why.
                self._text_encoder(job.words.encoder)
        return self._text_encoder.cache_info().currsize > loaded

    def __call__(self, job_json: str) -> str:
        job = Job.model_validate_json(job_json)
        if (job.version, job.edits) != (self._class(job).version, self._edits[job.method]):
            raise RuntimeError(
                "this worker has other code than the driver; install the same landa on every "
                "node, and do not edit it while a sweep runs"
            )
        stages: FirstStages | None = {} if job.others else None
        # A group's trials share their pretraining too.
        given = {"pretrained": job.pretrained, "pretraining_error": job.pretraining_error}
        self._pretrained = {}
        self._tensors.start_job()
        start_device(job.compute.device)
        first, *others = (
            self._outcome(j.model_copy(update=given), stages) for j in job.with_others
        )
        torch.cuda.empty_cache()  # for the workers that share the GPU; without one, it does nothing
        more = {"others": tuple(others), "pretrained": self._pretrained.get(job.pretraining or "")}
        return first.model_copy(update=more).model_dump_json()

    def _outcome(self, job: Job, stages: FirstStages | None) -> Outcome:
        started, self._clock = time.time(), time.perf_counter()
        try:
            # Validate inside the `try`: a method may return invalid curves or diagnostics.
            found = Outcome(key=job.key, started=started, seconds=0, **self.run(job, stages))
        except (Exception, SystemExit) as error:
            if is_machine_error(error):
                raise  # The job is retried, and nothing is recorded.
            traceback.print_exc()
            reason = f"{type(error).__name__}: {error}"
            found = Outcome(key=job.key, started=started, seconds=0, error=reason)
        seconds = time.perf_counter() - self._clock
        return found.model_copy(update={"seconds": seconds, "versions": self._versions})

    def run(self, job: Job, stages: FirstStages | None = None) -> dict[str, Any]:
        """Run the job and return the fields of its outcome. The method's exceptions propagate.

        A trial takes its first stages from `stages`, and adds those that it has to train.
        """
        if own := self._user_methods.get(job.method):
            os.environ.update(own.environment)  # for a job that runs without importing it again
        if job.compute.device == "cuda":
            use_full_float32()
        if job.rule:
            return self._search(job, stages)
        return self._view(job) if job.view else self._refit(job)

    def _search(self, job: Job, stages: FirstStages | None) -> dict[str, Any]:
        assert job.rule
        method = self._method(job)
        validation = [self._read(job, job.train[name])["validation"] for name in job.sources]
        known: KnownTarget = self._target(job)
        if known and job.peek:
            labelled = self._read(job, job.peek)
            known = Source(known.name, labelled["x"], labelled["y"], known.text)
        accuracy: dict[str, float] = {}
        fits, held_out, correct = list[Classifier](), list[Scored](), []
        for index, fold in enumerate(RULES[job.rule].folds(self._sources(job), validation, known)):
            task = self._task(job, fold.sources, fold.target)
            if stages is not None and index not in stages:
                stages[index] = method.first_stage(task, job.seed)
            fit = stages[index](method) if stages else method.fit(task, job.seed)
            scored = {d.name: self._score(job, fit, d, not fold.is_extra) for d in fold.scored}
            correct.append(torch.cat([one.predicted == one.y for one in scored.values()]))
            if not fold.is_extra:
                accuracy |= {
                    name: percent_correct(one.predicted, one.y) for name, one in scored.items()
                }
                held_out += scored.values()
                fits.append(fit)
            if should_stop(accuracy, job.thresholds):
                return {"accuracy": accuracy, "pruned": True}
        steps = {
            name: fmean(fit.diagnostics[name] for fit in fits)
            for name in (phase.steps for phase in PHASES)
            if all(name in fit.diagnostics for fit in fits)
        }
        pooled = 100 * torch.cat(correct).double().mean().item()
        return {
            "accuracy": accuracy,
            "correct": [pack(fold.cpu().numpy()) for fold in correct],
            "score": pooled if job.rule == "cautious" else None,
            "curves": mean_curves([fit.curves for fit in fits]),
            "diagnostics": steps,
            "calibration": calibrate(held_out),
            "weights": dump_samples(held_out) if job.keep else None,
        }

    def _score(self, job: Job, fit: Classifier, domain: Source, calibrates: bool) -> Scored:
        own = fit.for_domain(domain.name)
        predicted = self._predict(job, own, domain.x)
        if not calibrates:
            return Scored(domain.y, predicted, None)
        sample = sample_probabilities(own, domain.x, domain.y, self._classes(job))
        return Scored(domain.y, predicted, sample)

    def _refit(self, job: Job) -> dict[str, Any]:
        fit = self._method(job).fit(self._full_task(job), job.seed)
        accuracy, balanced, predictions = {}, {}, {}
        for domain, name in job.test.items():
            test = self._read(job, name)
            predicted = self._predict(job, fit.for_domain(domain), test["x"])
            accuracy[domain] = percent_correct(predicted, test["y"])
            balanced[domain] = _balanced_accuracy(predicted, test["y"])
            predictions[domain] = pack(predicted.cpu().numpy())
        found: dict[str, Any] = {
            "accuracy": accuracy,
            "balanced": balanced,
            "predictions": predictions,
        }
        if job.target and job.target in job.test:
            test, own = self._read(job, job.test[job.target]), fit.for_domain(job.target)
            if sample := sample_probabilities(own, test["x"], test["y"], self._classes(job)):
                found["calibration_errors"] = errors_by_temperature(*sample)
            found["convergence"] = {
                step: percent_correct(self._predict(job, early, test["x"]), test["y"])
                for step, early in fit.snapshots.items()
            }
        try:
            found["weights"] = weights.dumps(fit) if job.keep else None
        except ValueError as error:
            found["unsaved"] = str(error)
        diagnostics = {**fit.diagnostics, **self._against_probe(job, fit, accuracy)}
        return found | {"curves": fit.curves, "diagnostics": diagnostics}

    def _against_probe(
        self, job: Job, fit: Classifier, accuracy: Mapping[str, float]
    ) -> dict[str, float]:
        """Compare a fit that took steps with a converged probe, on its sources' test images."""
        kind, tested = self._class(job), [name for name in job.sources if name in job.test]
        took_steps = any(phase.steps in fit.diagnostics for phase in PHASES)
        if not (took_steps and tested and kind.reads_images) or kind.reads_pixels:
            return {}
        if self._probe is None or self._probe[0] != (job.train, job.compute):
            paused = time.perf_counter()
            self._probe = (job.train, job.compute), reference_probe(self._full_task(job))
            self._clock += time.perf_counter() - paused  # The method's time does not count this.
        tests = [self._read(job, job.test[name]) for name in tested]
        x, y = (torch.cat([test[key] for test in tests]) for key in "xy")
        sizes = [len(test["y"]) for test in tests]
        return {
            "source_accuracy": fmean([accuracy[name] for name in tested], sizes),
            "converged_accuracy": percent_correct(self._probe[1].predict(x), y),
            "source_images": len(y),
        }

    def _view(self, job: Job) -> dict[str, Any]:
        method = None if job.view == "raw" else self._method(job)
        test = {domain: self._read(job, name) for domain, name in job.test.items()}
        return {"projection": project(method, self._full_task(job), test, job.seed)}

    def _class(self, job: Job) -> type[Method]:
        """Return the job's method. A user's code is imported only for that user's jobs."""
        return METHODS.get(job.method) or self._user_methods[job.method].kind

    def _method(self, job: Job) -> Method:
        return build_method(self._class(job), job.params)

    def _predict(self, job: Job, classifier: Classifier, x: Tensor) -> Tensor:
        return checked_predictions(classifier, x, self._classes(job))

    def _classes(self, job: Job) -> int:
        return len(self._tensors(job.class_text, job.compute.device)["x"])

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
        if self._class(job).sees_target:
            is_held_out = target.name in job.sources
            x = self._read(job, job.train[target.name] if is_held_out else job.unlabelled)["x"]
            # Reorder the rows: a held-out source is sorted by class, which would leak its labels.
            unlabelled = sorted_by_content(x)
        if name := job.generated.get(target.name):
            generated = self._read(job, name)["x"], self._read(job, name)["y"]
        precision = getattr(torch, job.compute.precision)
        arrays = (class_text, prompt_text, precision, unlabelled, generated)
        task = Task(sources, target, *arrays, job.logit_scale, analyse=not job.rule)
        if job.words:
            encoder = self._text_encoder(job.words.encoder).to(job.compute.device)
            domains = [target.name, *(source.name for source in sources)]
            prompts = {name: own for name, own in job.words.prompts.items() if name in domains}
            task = replace(task, words=Words(job.words.classes, encoder, prompts))
        if job.pretraining:
            task = replace(task, pretrained=self._pretrain(job, job.pretraining, task))
        return _copy_for_user_method(job, task)  # folds must not share modified tensors

    def _pretrain(self, job: Job, key: str, task: Task) -> Tensor:
        """Return the result of the method's `pretrain`, and compute it if no job has yet."""
        if job.pretraining_error:
            raise RuntimeError(f"the job that was to pretrain failed: {job.pretraining_error}")
        if not job.pretrained and key not in self._pretrained:
            found = self._method(job).pretrained(task, job.seed)
            self._pretrained[key] = save({"x": found.detach().cpu().contiguous()})
        return load(job.pretrained or self._pretrained[key])["x"].to(job.compute.device)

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


@cache
def start_device(device: str) -> None:
    """Start CUDA and cuBLAS, which takes seconds, so that no job's time includes that."""
    ones = torch.ones(8, 8, device=device)
    (ones @ ones).sum().item()


def sorted_by_content(x: Tensor) -> Tensor:
    """Sort rows by their first value. Pixels often tie on that, so all values break ties."""
    x = x[(x @ torch.arange(x.shape[1], device=x.device).sin()).argsort(stable=True)]
    return x[x[:, 0].argsort(stable=True)]


def _copy_for_user_method(job: Job, shared: T) -> T:
    """Copy `shared` for a user-defined method, which might modify it in place.

    Built-in methods need no copy, because tests check that they leave their inputs unchanged.
    """
    return shared if job.method in METHODS else deepcopy(shared)


def _balanced_accuracy(predicted: Tensor, y: Tensor) -> float:
    """The mean recall of the classes that occur in `y`."""
    counts = y.bincount()
    correct = y[predicted == y].bincount(minlength=len(counts))
    return 100 * (correct.double() / counts)[counts > 0].mean().item()
