"""The harness's interface to Optuna: sample a study's next trial, given its earlier trials."""

from collections.abc import Sequence
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from harness.planning.variants import build_method
from harness.schema.cell import CellPlan, Params
from harness.store.digests import digest
from harness.trials.progress import JobState
from landa import Method

# The number of random trials after trial 0, which uses the defaults. TPE's default of 10 would use
# up a small budget.
RANDOM_TRIALS = 4


def history_length(cell: CellPlan, number: int) -> int:
    """The number of initial trials that must finish before trial `number` can be sampled."""
    return 0 if number <= RANDOM_TRIALS else max(0, number - cell.window + 1)


def sample(cell: CellPlan, kind: type[Method], number: int, history: Sequence[JobState]) -> Params:
    """Sample the parameters of trial `number`.

    The result depends only on the arguments, not on timing or on the number of workers.
    """
    seed = int(digest(cell.sources, cell.target, cell.method, number)[:8], 16)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=1)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    space = {name: _distribution(values) for name, values in sorted(cell.space.items())}
    for trial in history:
        told = {
            name: cell.space[name].index(value) if isinstance(cell.space[name], list) else value
            for name, value in _active(cell, kind, trial.changed).items()
            if _contains(cell.space[name], value)  # the defaults may lie outside the space
        }
        study.add_trial(
            optuna.trial.create_trial(
                params=told,
                distributions={name: space[name] for name in told},
                value=trial.score or 0.0,  # a failed trial steers the search away
            )
        )
    asked = study.ask(space).params
    values = {
        n: cell.space[n][v] if isinstance(cell.space[n], list) else v for n, v in asked.items()
    }
    return _active(cell, kind, values)


def _active(cell: CellPlan, kind: type[Method], changed: Params) -> Params:
    """The searched parameters that have an effect, with their values."""
    params = cell.defaults | changed
    idle = build_method(kind, params).idle()
    return {name: params[name] for name in cell.space if name not in idle}


def _distribution(values: Any) -> BaseDistribution:
    if isinstance(values, list):
        # Sample an index: Optuna's choices must be scalars, but a learning-rate schedule is a list.
        return CategoricalDistribution(range(len(values)))
    if isinstance(values["low"], int) and isinstance(values["high"], int):
        return IntDistribution(**values)
    return FloatDistribution(**values)


def _contains(values: Any, value: Any) -> bool:
    if isinstance(values, list):
        return value in values
    return value != "auto" and values["low"] <= value <= values["high"]
