"""Tell whether one trial is clearly better than another, from the images that each got right."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# The p-value below which the cautious rule leaves the defaults. docs/selection.md compares others.
CLEAR_EVIDENCE = 0.001
VALIDATION_EVIDENCE = 0.01  # the same, for the validation fold alone
LEVEL = 0.05  # the p-value of a test between two methods
Correct = Sequence[NDArray[np.int64]]  # for each fold, 1 for every image that a trial got right


def sign_test(ours: Correct, theirs: Correct) -> float:
    """The chance of winning this many of the images on which two equally good trials differ."""
    from scipy.special import bdtrc  # This is slow to import, and most commands do not need it.

    differences = np.concatenate(ours) - np.concatenate(theirs)
    return float(bdtrc((differences > 0).sum() - 1, np.count_nonzero(differences), 0.5))


def are_comparable(ours: Correct, theirs: Correct) -> bool:
    """Whether two trials were scored on the same folds. Earlier releases recorded none."""
    return len(ours) > 0 and list(map(len, ours)) == list(map(len, theirs))


def is_clearly_better(ours: Correct, theirs: Correct, level: float = CLEAR_EVIDENCE) -> bool:
    """Whether a trial is no worse in any fold, and better than chance explains over all of them."""
    if not are_comparable(ours, theirs):
        return False
    is_never_worse = all(a.sum() >= b.sum() for a, b in zip(ours, theirs, strict=True))
    return is_never_worse and sign_test(ours, theirs) < level


def beats_defaults(
    ours: Correct, defaults: Correct, sources: int, level: float = CLEAR_EVIDENCE
) -> bool:
    """Whether a trial is clearly better over all its folds, and also on the validation fold alone.

    Only that fold trains on all the sources. The others train on fewer images, so they favour
    stronger regularisation than the final fit needs, and they hold most of the predictions.
    """
    validation = slice(sources if sources > 1 else 0, None)
    is_validated = is_clearly_better(ours[validation], defaults[validation], VALIDATION_EVIDENCE)
    return is_validated and is_clearly_better(ours, defaults, level)
