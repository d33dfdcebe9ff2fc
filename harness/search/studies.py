"""Finished searches as Optuna studies: exporting them, and ranking their parameters."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.importance import FanovaImportanceEvaluator
from optuna.trial import FrozenTrial, TrialState

from harness.search.progress import CellState, JobState
from harness.search.pruning import running_scores
from harness.search.sampling import contains, distribution
from harness.spec.cell import holds_out

TREES = 16


def export_studies(states: Sequence[CellState], uri: str) -> int:
    """Write each search as a study in the empty database at `uri`, and return their number."""
    searched = [state for state in states if state.cell.space and state.done("search")]
    with _quiet():
        storage = optuna.storages.RDBStorage(uri)
        try:
            for state in searched:
                name = " | ".join(state.cell.identity)
                study = optuna.create_study(storage=storage, study_name=name, direction="maximize")
                study.add_trials([_as_trial(state, trial) for trial in state.search])
                # Under the cautious rule, the winner need not be the study's best trial.
                study.set_user_attr("winner", state.winner and state.winner.number)
        finally:
            storage.engine.dispose()
    return len(searched)


def _as_trial(state: CellState, trial: JobState) -> FrozenTrial:
    """Convert a trial. One that is unfinished is kept as waiting, so that the numbers agree."""
    cell, given = state.cell, state.searched_params(trial)  # The defaults may be out of range.
    params, distributions = {}, dict[str, BaseDistribution]()
    for name, values in cell.space.items():
        if name in given and contains(values, given[name]):
            if isinstance(values, list):
                params[name] = _as_choice(given[name])
                distributions[name] = CategoricalDistribution(list(map(_as_choice, values)))
            else:
                params[name], distributions[name] = given[name], distribution(values)
    if not (result := trial.result):
        return optuna.trial.create_trial(state=TrialState.WAITING)
    outcome = TrialState.PRUNED if trial.pruned else TrialState.COMPLETE
    folds = running_scores(trial.accuracy) if holds_out(cell.rule, cell.sources) else []
    found = optuna.trial.create_trial(
        state=TrialState.FAIL if result.error else outcome,
        value=trial.score,
        params=params,
        distributions=distributions,
        intermediate_values=dict(enumerate(folds)),
        user_attrs={"error": result.error} if result.error else {"accuracy": trial.accuracy},
    )
    found.datetime_start = datetime.fromtimestamp(result.started)
    found.datetime_complete = found.datetime_start + timedelta(seconds=result.seconds)
    return found


def _as_choice(value: Any) -> Any:
    """Optuna's choices must be scalars, so write a list, such as a schedule, as text."""
    return json.dumps(value) if isinstance(value, list | dict) else value


def importances(
    points: Sequence[Mapping[str, float]], scores: Sequence[float], choices: Mapping[str, int]
) -> dict[str, float]:
    """Return each parameter's share of the scores' variation, by functional analysis of variance.

    A point gives each parameter's position in its range, from 0 to 1. For the parameters that have
    a number of `choices`, it gives the index of the choice.
    """
    space: dict[str, BaseDistribution] = {
        name: CategoricalDistribution(range(choices[name]))
        if name in choices
        else FloatDistribution(0, 1)
        for name in points[0]
    }
    with _quiet():
        study = optuna.create_study()
        study.add_trials(
            [
                optuna.trial.create_trial(params=dict(point), distributions=space, value=score)
                for point, score in zip(points, scores, strict=True)
            ]
        )
        evaluator = FanovaImportanceEvaluator(n_trees=TREES, max_depth=6, seed=0)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


@contextmanager
def _quiet() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
