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

from harness.search.progress import JobState
from harness.search.pruning import running_scores
from harness.spec.cell import CellPlan
from harness.spec.variants import build_method
from harness.store.digests import digest
from harness.store.records import Params
from landa import Method

# Trials are random until this many have been told. With fewer, TPE often stays near poor ones.
STARTUP_TRIALS = 8


class Sampler:
    """A cell's Optuna study, which is told each finished trial once."""

    def __init__(self, cell: CellPlan, kind: type[Method]) -> None:
        self._cell, self._kind = cell, kind
        self._space = {name: distribution(values) for name, values in sorted(cell.space.items())}
        self._study, self._told = optuna.create_study(direction="maximize"), 0

    def sample(
        self, number: int, history: Sequence[JobState], leader: JobState | None = None
    ) -> Params:
        """Sample the parameters of trial `number` from `history`, the study's first trials.

        If the trial continues a group, `leader` is the group's first trial.

        The result depends only on the arguments, not on timing or on the number of workers.
        """
        cell = self._cell
        if len(history) < self._told:
            self._study, self._told = optuna.create_study(direction="maximize"), 0
        for trial in history[self._told :]:
            self._tell(trial)
        repetition = [cell.repetition] if cell.repetition else []
        seed = int(digest(cell.sources, cell.target, cell.method, number, *repetition)[:8], 16)
        self._study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=STARTUP_TRIALS)
        asked = self._study.ask(self._space)
        # TPE ignores failed trials. This one is told again, in order, once it has a score.
        self._study.tell(asked, state=optuna.trial.TrialState.FAIL)
        values = {
            name: cell.space[name][value] if isinstance(cell.space[name], list) else value
            for name, value in asked.params.items()
        }
        if not leader:
            return _active(cell, self._kind, values)
        shared = {n: value for n, value in leader.changed.items() if n not in cell.varied_in_group}
        varied = {name: values[name] for name in cell.varied_in_group}
        active = _active(cell, self._kind, shared | varied)
        return shared | {name: value for name, value in varied.items() if name in active}

    def _tell(self, trial: JobState) -> None:
        # Parameters without an effect are told too, at their defaults. TPE models jointly only
        # those that every trial has, and searches the others one at a time, which finds less.
        params = self._cell.defaults | trial.changed
        told = {
            name: values.index(params[name]) if isinstance(values, list) else params[name]
            for name, values in self._cell.space.items()
            if contains(values, params[name])  # the defaults may lie outside the space
        }
        outcome: dict[str, Any] = {"value": trial.score or 0.0}  # A failure steers the search away.
        if trial.pruned:  # TPE ranks these last, by how far they got and then by their score.
            scores = dict(enumerate(running_scores(trial.accuracy)))
            outcome = {"state": optuna.trial.TrialState.PRUNED, "intermediate_values": scores}
        distributions = {name: self._space[name] for name in told}
        self._study.add_trial(
            optuna.trial.create_trial(params=told, distributions=distributions, **outcome)
        )
        self._told += 1


def _active(cell: CellPlan, kind: type[Method], changed: Params) -> Params:
    """The searched parameters that have an effect, with their values."""
    params = cell.defaults | changed
    try:
        idle = build_method(kind, params).idle()
    except Exception:  # The method rejects these values. Its trial fails, and records why.
        idle = set()
    return {name: params[name] for name in cell.space if name not in idle}


def distribution(values: Any) -> BaseDistribution:
    if isinstance(values, list):
        # Sample an index: Optuna's choices must be scalars, but a learning-rate schedule is a list.
        return CategoricalDistribution(range(len(values)))
    if isinstance(values["low"], int) and isinstance(values["high"], int):
        return IntDistribution(**values)
    return FloatDistribution(**values)


def contains(values: Any, value: Any) -> bool:
    if isinstance(values, list):
        return value in values
    kind = int if isinstance(values["low"], int) else int | float
    return isinstance(value, kind) and values["low"] <= value <= values["high"]
