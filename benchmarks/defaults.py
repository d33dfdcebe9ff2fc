"""Choose the defaults that a method's paper leaves open, by held-out source on development data.

    python -m benchmarks.defaults METHOD OFFICE_CALTECH10_FOLDER [EMBEDDINGS.npz ...] > METHOD.csv

The changes in `STUDIES` are tried in order, each on top of those already adopted. A change is
adopted if it improves the mean accuracy over the data sets by at least MARGIN, loses at most MARGIN
on any, and causes no new undertraining warning. Files of embeddings add more data sets, on which
`WIDER_STUDIES` then revise those choices, and may lose twice as much on one set. The results are in
docs/defaults.md.
"""

import argparse
import csv
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from benchmarks.development import Fold, development_folds
from benchmarks.held_out import held_out_folds
from harness.data.built_in import CATALOG
from landa import METHODS, Method, Task
from landa.classifier import Curves
from landa.training.augmenters import Augmenters
from landa.training.augmenting import Augmenting, Objective
from landa.training.convergence import PHASES, still_falling, too_few_steps
from landa.training.probe import Probing

MARGIN = 0.5  # points of accuracy
Params = dict[str, Any]


@dataclass(frozen=True)
class Study:
    start: Params  # initial values of all studied parameters, independent of current defaults
    former: Params  # the changes to `start` that give version 1 of the method, if it is measured
    changes: Sequence[Params]
    # Departures from published values. They are measured on the final setting and never adopted.
    departures: Sequence[Params] = ()


PROBE = {
    "probe": "text",
    "probe_batch_size": "auto",
    "probe_epoch_steps": 32,
    "probe_scale": 100.0,
    "probe_epochs": 10,
    "probe_balanced": False,
}
PROBE_CHANGES: list[Params] = [
    {"probe_epoch_steps": 12},
    {"probe_epoch_steps": 128},
    {"probe_scale": 30.0},
    {"probe": "random"},
    {"probe_balanced": True},
    {"probe_epochs": 20},
]
CONVERGED: list[Params] = [{"probe": "converged", "probe_l2": l2} for l2 in (1e-5, 1e-4, 1e-3)]
# The probe from the LADS authors' code for Office-Home, without its best-epoch selection.
LADS_PROBE = {
    "probe": "random",
    "probe_lr": 0.005,
    "probe_epochs": 200,
    "probe_milestones": (),
    "probe_batch_size": 256,
    "probe_weight_decay": 0.05,
    "probe_balanced": True,
}
LAYER = {"batch_norm": True, "leak": 0.1, "balanced": True, "averaging": 0.998, "steps": 1000}
FORMER_LAYER = {"batch_norm": False, "leak": 0.0, "balanced": False, "averaging": 0.0}

STUDIES = {
    "linear_probe": Study(PROBE, {"probe_batch_size": 256}, PROBE_CHANGES, CONVERGED),
    "wise_ft": Study(
        PROBE, {"probe_batch_size": 256}, [c for c in PROBE_CHANGES if "probe" not in c]
    ),
    "gda": Study({"alpha": 1.0}, {}, [{"alpha": a} for a in (0.3, 0.1, 0.03, 3.0, 10.0, 30.0)]),
    "landa": Study(
        PROBE
        | {"logit_scale": 1.0, "zeta": 10.0, "reduction": "mean"}
        | {"normalise": True, "weighting": "paper"},
        {"batch_size": 256, "probe_batch_size": 256},
        [
            {"logit_scale": 10.0},
            {"logit_scale": 100.0},
            {"zeta": 1.0},
            {"reduction": "sum"},
            {"normalise": False},
            {"weighting": "inverse"},
            *PROBE_CHANGES,
        ],
        [*CONVERGED, {"prediction": "raw"}],
    ),
    "lads": Study(
        PROBE | {"pooled": False, "probe_l2": 1e-4},
        {"probe_batch_size": 256},
        [*PROBE_CHANGES, LADS_PROBE, *(c | {"probe_balanced": True} for c in CONVERGED)],
        [{"pooled": True}, {"batch_size": "auto", "epoch_steps": 12}],
    ),
    "stem": Study(
        LAYER
        | {"adversary": "flipped", "discriminator": "linear", "teacher_gradient": True}
        | {"mimic": 1.0, "vat_radius": 0.1},
        FORMER_LAYER
        | {"adversary": "minimax", "discriminator": "hidden", "teacher_gradient": False},
        [
            {"mimic": 0.1},
            {"batch_norm": False},
            {"teacher_gradient": False},
            {"adversary": "minimax"},
            {"discriminator": "hidden"},
            {"vat_radius": 0.3},
        ],
    ),
    "m3sda": Study(
        LAYER | {"lam": 0.5, "lr": 1e-4, "dropout": 0.5},
        FORMER_LAYER,
        [
            {"batch_norm": False},
            {"lam": 0.05},
            {"lam": 0.005},
            {"balanced": False},
            {"lr": 1e-3},
            {"dropout": 0.2},
        ],
    ),
}
# These start from the choices of `STUDIES`, which had only ten classes and well separated images.
LONGER_PROBE: list[Params] = [{"probe_epoch_steps": steps} for steps in (64, 128, 256)]
SMALL_SCALE = PROBE | {"probe_scale": 30.0}
WIDER_STUDIES = {
    "linear_probe": Study(SMALL_SCALE, {}, [*LONGER_PROBE, {"probe_scale": 100.0}]),
    "wise_ft": Study(PROBE, {}, LONGER_PROBE),
    "lads": Study(PROBE, {}, LONGER_PROBE),
    "landa": Study(SMALL_SCALE, {}, [*LONGER_PROBE, {"probe_scale": 100.0}]),
    "stem": Study(STUDIES["stem"].start, {}, [{"teacher_gradient": s} for s in (0.0, 0.3)]),
}


@dataclass(frozen=True)
class Outcome:
    scores: dict[str, float]  # the mean accuracy over the folds, by development set
    warnings: frozenset[str]

    def improves_on(self, other: "Outcome", most_lost: float) -> bool:
        gains = [score - other.scores[name] for name, score in self.scores.items()]
        return (
            fmean(gains) >= MARGIN and min(gains) >= -most_lost and self.warnings <= other.warnings
        )


def with_cached_augmenters(kind: type[Method]) -> type[Method]:
    """Subclass `kind` to reuse augmenters across settings that differ only after Stage 1."""
    if not issubclass(kind, Augmenting):
        return kind
    after_stage_1 = {*Probing.parameter_types(), "weighting", "prediction", "pooled"}
    cache: dict[Any, tuple[tuple[Augmenters, Curves], torch.Tensor]] = {}

    def train_augmenters(
        self: Augmenting, task: Task, objective: Objective, generator: torch.Generator
    ) -> tuple[Augmenters, Curves]:
        key = (
            id(task),
            *(value for name, value in vars(self).items() if name not in after_stage_1),
        )
        if key not in cache:
            result = Augmenting.train_augmenters(self, task, objective, generator)
            cache[key] = result, generator.get_state()
        result, state = cache[key]
        generator.set_state(state)
        return result

    return type(kind.__name__, (kind,), {"train_augmenters": train_augmenters})


def evaluate(name: str, method: Method, sets: Mapping[str, Sequence[Fold]]) -> Outcome:
    """Fit `method` on every fold, and collect mean accuracies and undertraining warnings."""
    scores, warnings = {}, set()
    for dataset, folds in sets.items():
        published = CATALOG[dataset].published if dataset in CATALOG else {}
        configured, accuracies = replace(method, **published.get(name, {})), []
        for seed, fold in enumerate(folds):
            fit = configured.fit(fold.task, seed)
            accuracies.append(100 * (fit.predict(fold.x) == fold.y).double().mean().item())
            warnings |= {f"few {p.steps}" for p in PHASES if too_few_steps(p, fit.diagnostics)}
            warnings |= {f"{p.loss} falling" for p in PHASES if still_falling(p, fit.curves)}
        scores[dataset] = fmean(accuracies)
    return Outcome(scores, frozenset(warnings))


def run_study(name: str, study: Study, sets: Mapping[str, Sequence[Fold]]) -> Iterator[list[str]]:
    """Run the study of method `name`, and yield a table row as each setting finishes."""
    method = with_cached_augmenters(METHODS[name])(**study.start)

    def row(role: str, change: Params, outcome: Outcome) -> list[str]:
        scores = (f"{score:.2f}" for score in outcome.scores.values())
        return [role, json.dumps(change), *scores, "; ".join(sorted(outcome.warnings))]

    if study.former:
        yield row("former", study.former, evaluate(name, replace(method, **study.former), sets))
    yield row("start", {}, best := evaluate(name, method, sets))
    for change in study.changes:
        outcome = evaluate(name, replace(method, **change), sets)
        if adopted := outcome.improves_on(best, MARGIN if study is STUDIES[name] else 2 * MARGIN):
            method, best = replace(method, **change), outcome
        yield row("adopted" if adopted else "rejected", change, outcome)
    for change in study.departures:
        yield row("departure", change, evaluate(name, replace(method, **change), sets))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=STUDIES)
    parser.add_argument("office_caltech10", type=Path)
    parser.add_argument("embeddings", type=Path, nargs="*")
    arguments = parser.parse_args()
    studies = WIDER_STUDIES if arguments.embeddings else STUDIES
    if arguments.method not in studies:
        parser.error(f"with files of embeddings, choose one of {', '.join(studies)}")
    torch.set_num_threads(1)
    with redirect_stdout(sys.stderr):
        sets = development_folds(arguments.office_caltech10)
    sets |= {path.stem: list(held_out_folds(path, None)) for path in arguments.embeddings}
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["role", "change", *sets, "warnings"])
    for row in run_study(arguments.method, studies[arguments.method], sets):
        table.writerow(row)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
