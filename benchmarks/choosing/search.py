"""Judge rules that choose a search's winner, by its target accuracy minus that of the defaults.

Each search is judged from the method's own defaults, and from poor ones: three of its random trials
in turn take their place. On the digits, the probe also starts from too few steps.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from benchmarks.choosing.candidates import searches, trials
from benchmarks.choosing.store import Labelled, Predictions, Store, joined
from benchmarks.choosing.tables import columns_of, summary, with_left_out_sets
from benchmarks.held_out import accuracy
from harness.search.winner import Correct, beats_defaults, is_clearly_better
from landa import LinearProbe
from landa.averaging import average
from landa.calibration import best_temperature, log_probabilities, with_temperature

POOR_STARTS = (1, 2, 3)
HINDSIGHT = "the best trial on the target"


@dataclass(frozen=True)
class Trial:
    found: Predictions

    @cached_property
    def folds(self) -> list[Labelled]:
        return [*self.found.held_out.values(), joined(self.found.validation)]

    @cached_property
    def correct(self) -> Correct:
        return [(p.argmax(dim=1) == y).long().numpy() for p, y in self.folds]

    @cached_property
    def score(self) -> float:
        return sum(fold.sum() for fold in self.correct) / sum(map(len, self.correct))

    @cached_property
    def log_loss(self) -> float:
        calibrated = ((with_temperature(p, best_temperature(p, y)), y) for p, y in self.folds)
        return fmean(-log_probabilities(p).gather(1, y[:, None]).mean() for p, y in calibrated)

    def mean_accuracy(self, held_out: bool) -> float:
        parts = (held_out and self.found.held_out) or self.found.validation
        return fmean(accuracy(*part) for part in parts.values())


Rule = Callable[[Sequence[Trial]], Tensor]  # returns the probabilities on the target


def best_by(score: Callable[[Trial], float]) -> Rule:
    return lambda own: max(own, key=score).found.target[0]


def cautious(own: Sequence[Trial], **options: float) -> Tensor:
    defaults, sources = own[0].correct, len(own[0].found.validation)
    return _best_of(own, lambda trial: beats_defaults(trial.correct, defaults, sources, **options))


def without_validation_test(own: Sequence[Trial]) -> Tensor:
    return _best_of(own, lambda trial: is_clearly_better(trial.correct, own[0].correct))


def _best_of(own: Sequence[Trial], may_win: Callable[[Trial], bool]) -> Tensor:
    return best_by(lambda trial: trial.score)([own[0], *filter(may_win, own)])


def averaged(own: Sequence[Trial], best: int, with_defaults: bool) -> Tensor:
    chosen = sorted(own, key=lambda trial: -trial.score)[:best] + [own[0]] * with_defaults
    temperatures = [trial.found.temperature for trial in chosen]
    return average([trial.found.target[0] for trial in chosen], temperatures)


RULES: dict[str, Rule] = {
    "held_out_source": best_by(lambda trial: trial.mean_accuracy(held_out=True)),
    "source_validation": best_by(lambda trial: trial.mean_accuracy(held_out=False)),
    "both, by accuracy": best_by(lambda trial: trial.score),
    "both, by calibrated log-loss": best_by(lambda trial: -trial.log_loss),
    "the average of the best three": partial(averaged, best=3, with_defaults=False),
    "the average of the best and the defaults": partial(averaged, best=1, with_defaults=True),
    **{f"cautious, p < {p}": partial(cautious, level=p) for p in (0.05, 0.01, 0.0001)},
    "cautious": cautious,
    "cautious, without the test on the validation fold": without_validation_test,
    HINDSIGHT: best_by(lambda trial: accuracy(*trial.found.target)),
}


def _rows(store: Store, paths: Sequence[Path]) -> Iterator[dict[str, Any]]:
    for name, problem in searches(paths):
        methods = trials(name, problem.path)
        own = [Trial(store.predictions(method, problem)) for method in methods]
        starts = [("own defaults", own)]
        starts += [("poor defaults", own[n:] + own[:n]) for n in POOR_STARTS]
        if (name, problem.path.stem) == ("linear_probe", "digits"):
            hasty = LinearProbe(probe_epoch_steps=32)
            starts.append(("too few steps", [Trial(store.predictions(hasty, problem)), *own[1:]]))
        for start, ordered in starts:
            defaults, y = ordered[0].found.target
            case = columns_of(problem) | {"method": name, "start": start}
            for rule, choose in RULES.items():
                points = accuracy(choose(ordered), y) - accuracy(defaults, y)
                yield case | {"rule": rule, "points": points}


def main(folder: Path, *paths: Path) -> None:
    torch.set_num_threads(1)
    rows = pd.DataFrame(_rows(Store(folder), paths))
    real, others = rows[rows.start == "own defaults"], rows[rows.start != "own defaults"]
    tables = {
        "own defaults": summary(with_left_out_sets(real, RULES.keys() - {HINDSIGHT}), "method")
    }
    tables |= {str(start): summary(own, "method") for start, own in others.groupby("start")}
    pd.concat(tables, names=["start"]).to_csv(sys.stdout)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
