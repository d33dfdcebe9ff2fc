"""Successive halving over the folds of held-out source selection.

A trial's thresholds are fixed when it is sampled, from the same earlier trials as its parameters.
Whether it is pruned therefore depends neither on timing nor on the number of workers.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import ceil

REDUCTION = 3  # A trial must rank in the best third of the earlier trials to run another fold.


def running_scores(accuracy: Mapping[str, float]) -> list[float]:
    """Return a trial's mean accuracy after each of its folds."""
    return [total / folds for folds, total in enumerate(accumulate(accuracy.values()), start=1)]


def thresholds(
    earlier: Sequence[Mapping[str, float]], folds: int, validates: bool = False
) -> tuple[float, ...]:
    """Return the running score that a trial needs after each held-out fold that is not its last.

    `earlier` has the earlier trials' accuracies by fold. There is no threshold until one of them
    has run every fold, so pruning cannot leave a search without a winner. If a trial `validates`,
    one more fit follows these folds.
    """
    trials = [running_scores(accuracy) for accuracy in earlier]
    if not any(len(scores) == folds for scores in trials):
        return ()
    rungs = (
        sorted((scores[fold] for scores in trials if len(scores) > fold), reverse=True)
        for fold in range(folds - 1 + validates)
    )
    return tuple(rung[ceil(len(rung) / REDUCTION) - 1] for rung in rungs)


def should_stop(accuracy: Mapping[str, float], needed: Sequence[float]) -> bool:
    """Return whether a trial with these folds so far falls short of its threshold."""
    last = len(accuracy) - 1
    return last < len(needed) and running_scores(accuracy)[last] < needed[last]
