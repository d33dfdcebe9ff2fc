"""The converged probe with which the check for undertraining compares a fit on its own sources."""

from functools import partial

from landa.classifier import Classifier
from landa.task import Task
from landa.training.kernel import evenly_spaced
from landa.training.probe import fit_lbfgs, probe_loss

MOST_IMAGES = 5000  # bounds the time that the check adds to a refit
L2 = 1e-5  # light, so that the probe also fits embeddings that differ little


def reference_probe(task: Task) -> Classifier:
    """Fit a logistic regression to the task's sources, or to an evenly spaced sample of them."""
    x, y = task.pooled()
    rows = evenly_spaced(len(y), MOST_IMAGES, x.device)
    loss = partial(probe_loss, shares=x.new_ones(1))
    return fit_lbfgs(x[rows][None], y[rows], loss, task.classes, L2)
