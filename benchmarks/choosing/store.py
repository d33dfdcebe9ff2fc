"""The candidates, and their stored predictions. A prediction that is missing is computed."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path

import torch
from safetensors.torch import load, save
from torch import Tensor

from benchmarks.choosing.problems import Problem
from harness.store.digests import digest
from harness.store.files import write_atomically
from landa import Method
from landa.calibration import best_temperature, log_probabilities

Labelled = tuple[Tensor, Tensor]  # probabilities, (images, classes), and labels


@dataclass(frozen=True)
class Predictions:
    """One candidate's probabilities in one problem."""

    target: Labelled
    held_out: dict[str, Labelled]  # by source; empty if there is only one
    validation: dict[str, Labelled]

    @property
    def unseen(self) -> Labelled:
        """The source images on which a sweep calibrates."""
        return joined(self.held_out or self.validation)

    @cached_property
    def temperature(self) -> float:
        return best_temperature(*self.unseen)


def joined(parts: Mapping[str, Labelled]) -> Labelled:
    probabilities, labels = zip(*parts.values(), strict=True)
    return torch.cat(probabilities), torch.cat(labels)


@dataclass(frozen=True)
class Store:
    folder: Path

    def predictions(self, method: Method, problem: Problem) -> Predictions:
        held_out = {}
        for fold in problem.held_out():
            y = fold.source(fold.target).y
            held_out[fold.target] = self.on_target(method, fold)[0][: len(y)], y
        validated = self._fit(method, problem, validating=True)
        validation = {
            name: (validated[name], problem.source(name).y[problem.validation(name)])
            for name in problem.sources
        }
        return Predictions(self.on_target(method, problem), held_out, validation)

    def on_target(self, method: Method, problem: Problem) -> Labelled:
        return self._fit(method, problem)[problem.target], problem.domain(problem.target).y

    def seconds(self, method: Method, problem: Problem) -> float:
        return self._fit(method, problem)["/seconds"].item()

    def _fit(self, method: Method, problem: Problem, validating: bool = False) -> dict[str, Tensor]:
        """Return a fit's probabilities on the validation images, or else on the other domains."""
        target = problem.target if method.reads_prompts else None
        fit = (type(method).__name__, method.version, asdict(method), problem.sources, target)
        path = self.folder / problem.path.stem / digest(*fit, problem.size, validating)
        if not path.exists():
            write_atomically(path, save(_predict(method, problem, validating)))
        return _load(path)


@cache
def _load(path: Path) -> dict[str, Tensor]:
    arrays = load(path.read_bytes())
    return {k: v if k == "/seconds" else v.float().softmax(dim=1) for k, v in arrays.items()}


def _predict(method: Method, problem: Problem, validating: bool) -> dict[str, Tensor]:
    start = time.process_time()
    fit = method.fit(problem.task(validating), seed=0)
    seconds = torch.tensor(time.process_time() - start)
    images = {name: problem.domain(name).x for name in problem.names if name not in problem.sources}
    if validating:
        images = {
            name: problem.source(name).x[problem.validation(name)] for name in problem.sources
        }
    with torch.no_grad():
        found = {name: fit.for_domain(name).predict_proba(x) for name, x in images.items()}
    return {name: log_probabilities(p).half() for name, p in found.items()} | {"/seconds": seconds}
