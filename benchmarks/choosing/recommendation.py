"""Judge rules that recommend a model, by its target accuracy minus that of the best candidate.

The candidates are the methods on their defaults. Each rule is given all of them, those that `init`
writes, and the paper's. The comparison is always with the best of the methods that it was given.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from benchmarks.choosing.candidates import FAST, SLOW, methods
from benchmarks.choosing.problems import problems
from benchmarks.choosing.store import Predictions, Store
from benchmarks.choosing.tables import columns_of, summary, with_left_out_sets
from benchmarks.held_out import accuracy
from landa import METHODS, PAPER_METHODS
from landa.averaging import average
from landa.calibration import (
    best_temperature,
    calibration_error,
    log_probabilities,
    with_temperature,
)

SWEEPS = {
    "all methods": FAST + SLOW,
    "init": (
        *("zero_shot_ensemble", "zero_shot_adapted", "linear_probe"),
        *("wise_ft", "text_kernel", "landa"),
    ),
    "the paper": PAPER_METHODS,
}
Candidates = Mapping[str, Predictions]
Rule = Callable[[Candidates], Tensor]  # returns scores on the target, (images, classes)


def _calibrated(candidates: Candidates) -> Tensor:
    own = [with_temperature(one.target[0], one.temperature) for one in candidates.values()]
    return torch.stack(own)


def _likelihoods(candidates: Candidates) -> Tensor:
    """Each candidate's probability of each unseen source image's label, (candidates, images)."""
    calibrated = ((with_temperature(c.unseen[0], c.temperature), c) for c in candidates.values())
    return torch.stack([p.gather(1, one.unseen[1][:, None])[:, 0] for p, one in calibrated])


def by_log_loss(candidates: Candidates, sharpness: float) -> Tensor:
    weights = (sharpness * log_probabilities(_likelihoods(candidates)).mean(dim=1)).softmax(dim=0)
    return torch.tensordot(weights, _calibrated(candidates), 1)


def stacked(candidates: Candidates) -> Tensor:
    """Weights of greatest likelihood, by EM, with a tenth of the weight spread evenly."""
    likelihoods = _likelihoods(candidates).clamp_min(1e-30)
    weights = even = torch.full((len(candidates),), 1 / len(candidates))
    for _ in range(60):
        shares = weights[:, None] * likelihoods
        weights = (shares / shares.sum(dim=0)).mean(dim=1).lerp(even, 0.1)
    return torch.tensordot(weights, _calibrated(candidates), 1)


def recommended(candidates: Candidates) -> Tensor:
    """The sweep's own rule, with the temperature of the average."""
    own = list(candidates.values())
    temperatures = [one.temperature for one in own]
    unseen = average([one.unseen[0] for one in own], temperatures)
    temperature = best_temperature(unseen, own[0].unseen[1])
    return with_temperature(average([one.target[0] for one in own], temperatures), temperature)


RULES: dict[str, Rule] = {
    "the best accuracy": lambda c: max(c.values(), key=lambda one: accuracy(*one.unseen)).target[0],
    "the lowest log-loss": partial(by_log_loss, sharpness=1e6),
    "the average, uncalibrated": lambda c: torch.stack([one.target[0] for one in c.values()]).mean(
        0
    ),
    "the average of log-probabilities": lambda c: log_probabilities(_calibrated(c)).mean(dim=0),
    **{f"weights exp(-{k} log-loss)": partial(by_log_loss, sharpness=k) for k in (2, 10)},
    "stacking": stacked,
    "recommended": recommended,
}


def _rows(store: Store, paths: Sequence[Path]) -> Iterator[dict[str, Any]]:
    for problem in (problem for path in paths for problem in problems(path)):
        found = {name: store.predictions(METHODS[name](), problem) for name in methods(problem)}
        y = problem.domain(problem.target).y
        for sweep, names in SWEEPS.items():
            candidates = {name: found[name] for name in names if name in found}
            chosen = {rule: choose(candidates) for rule, choose in RULES.items()}
            fast = {name: one for name, one in candidates.items() if name in FAST}
            chosen |= dict(zip((f"always {name}" for name in fast), _calibrated(fast), strict=True))
            best = max(accuracy(*one.target) for one in candidates.values())
            for rule, scores in chosen.items():
                is_calibrated = rule == "recommended" or rule.startswith("always")
                error = calibration_error(scores, y) if is_calibrated else None
                outcome = {"points": accuracy(scores, y) - best, "calibration error": error}
                yield columns_of(problem) | {"sweep": sweep, "rule": rule} | outcome


def main(folder: Path, *paths: Path) -> None:
    torch.set_num_threads(1)
    tables = {}
    for sweep, rows in pd.DataFrame(_rows(Store(folder), paths)).groupby("sweep", sort=False):
        errors = rows.pivot_table("calibration error", "rule", "set").mean(axis=1).round(2)
        table = summary(with_left_out_sets(rows, rows.rule.unique()))
        tables[sweep] = table.join(errors.rename("calibration error"))
    pd.concat(tables, names=["sweep"]).to_csv(sys.stdout)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
