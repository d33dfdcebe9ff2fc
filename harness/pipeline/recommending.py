"""Make the recommended models from the candidates' stored weights. This fits nothing."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from harness.embeddings.arrays import Block
from harness.embeddings.local_encoder import worker_settings
from harness.execution.calibrating import (
    Scored,
    calibrate,
    errors_by_temperature,
    load_samples,
    percent_correct,
    sample_probabilities,
)
from harness.labels import pack
from harness.search.progress import CellState
from harness.search.recommendation import Recommendation, best_fit, read_recommendations
from harness.search.winner import LEVEL, Correct, is_clearly_better
from harness.spec.cell import Cell
from harness.store.fits import WeightStore
from harness.store.ledger import Calibration, Ledger, Result
from harness.store.versions import installed_versions
from landa import CalibratedAverage, Classifier, weights
from landa.averaging import average


def recommend(
    states: Sequence[CellState], blocks: Mapping[str, Block], ledger: Ledger, fits: WeightStore
) -> list[Recommendation]:
    """Make and record each recommended model that is missing, if its inputs are at hand."""
    for one in read_recommendations(states, ledger):
        if not (one.fit and one.fit.key in fits) and _can_be_made(one, blocks, fits):
            # A new thread does not inherit the caller's autocast or default device.
            with worker_settings(), ThreadPoolExecutor(1) as thread:
                ledger.add(thread.submit(_make, one, blocks, fits).result())
    return read_recommendations(states, ledger)


def _can_be_made(one: Recommendation, blocks: Mapping[str, Block], fits: WeightStore) -> bool:
    """A run with `--only` neither loads the other cells' images nor restores their files."""
    fitted = [state for state in one.candidates if best_fit(state)]
    jobs = [*map(best_fit, fitted), *(state.held_out for state in fitted if _calibration(state))]
    is_loaded = {one.cell.inputs.class_text, *one.cell.inputs.test.values()} <= blocks.keys()
    return bool(one.finished and fitted and is_loaded and all(j and j.key in fits for j in jobs))


def _make(one: Recommendation, blocks: Mapping[str, Block], fits: WeightStore) -> Result:
    """Return the model's record, and store its weights if it is an average."""
    started = time.time()
    contents = {
        state.cell.label: fits.path(fit.key).read_bytes()
        for state in one.candidates
        if (fit := best_fit(state))
    }
    members = _members([s for s in one.candidates if s.cell.label in contents], contents)
    if len(members) == 1:
        [member] = members
        found = _on_target_alone(member) | {"calibration": _calibration(member)}
    else:
        temperatures = [c.temperature if c else 1.0 for c in map(_calibration, members)]
        classifiers = [weights.loads(contents[state.cell.label]) for state in members]
        classifier = CalibratedAverage(classifiers, temperatures)
        fits.add(one.key, weights.dumps(classifier))
        found = _on_target(classifier, one.cell, blocks)
        found["calibration"] = _calibrate_average(members, temperatures, fits)
    record = {"key": one.key, "started": started, "seconds": time.time() - started}
    labels = [state.cell.label for state in members]
    return Result(**found | record | {"members": labels, "versions": installed_versions()})


def _members(fitted: Sequence[CellState], contents: Mapping[str, bytes]) -> list[CellState]:
    """Choose the candidates to average: those that were calibrated on the usual images, if any was.

    Classifiers that need the user's code are left out, so that an average loads without it. One
    that clearly beats all the others on held-out images is recommended alone.
    """
    images = [found.images if (found := _calibration(state)) else 0 for state in fitted]
    usual = max(images, key=lambda count: (count > 0, images.count(count), count))
    alike = [state for state, count in zip(fitted, images, strict=True) if count == usual]
    plain = [state for state in alike if not weights.needs_own_code(contents[state.cell.label])]
    best = max(alike, key=lambda state: sum(fold.sum() for fold in _held_out_folds(state)))
    ours = _held_out_folds(best)
    is_ahead = all(is_clearly_better(ours, _held_out_folds(state), LEVEL) for state in plain)
    return [best] if is_ahead else plain


def _held_out_folds(state: CellState) -> Correct:
    """Which of its calibration's images a cell got right, joined into one fold."""
    if not (trial := state.held_out) or not trial.correct:
        return []
    is_cautious = state.cell.trial_rule(calibrating=bool(state.calibration)) == "cautious"
    return [np.concatenate(trial.correct[: len(state.cell.sources) if is_cautious else None])]


def _calibration(state: CellState) -> Calibration | None:
    result = state.held_out and state.held_out.result
    return result.calibration if result else None


def _calibrate_average(
    members: Sequence[CellState], temperatures: Sequence[float], fits: WeightStore
) -> Calibration | None:
    """Calibrate on the members' held-out images, if they have any."""
    trials = [state.held_out for state in members if state.held_out and _calibration(state)]
    if not (samples := [load_samples(fits.path(trial.key).read_bytes()) for trial in trials]):
        return None
    mean, y = average([probabilities for probabilities, _ in samples], temperatures), samples[0][1]
    return calibrate([Scored(y, mean.argmax(dim=1), (mean, y))])


def _on_target(classifier: Classifier, cell: Cell, blocks: Mapping[str, Block]) -> dict[str, Any]:
    """Score on the target's test images, if there are any."""
    if cell.blind:
        return {}
    x, y = (torch.tensor(blocks[cell.inputs.test[cell.target]][key]) for key in "xy")
    own, classes = classifier.for_domain(cell.target), len(blocks[cell.inputs.class_text]["x"])
    predicted, sample = own.predict(x), sample_probabilities(own, x, y, classes)
    return {
        "accuracy": {cell.target: percent_correct(predicted, y)},
        "predictions": {cell.target: pack(predicted.numpy())},
        "calibration_errors": errors_by_temperature(*sample) if sample else [],
    }


def _on_target_alone(member: CellState) -> dict[str, Any]:
    """Take a single member's scores from its refit. That needs none of the user's code."""
    refit = member.model and member.model.result
    scores = {"accuracy", "predictions", "calibration_errors"}
    return refit.model_dump(include=scores) if refit and not member.cell.blind else {}
