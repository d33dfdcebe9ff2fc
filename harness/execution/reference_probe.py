"""The converged probe with which the check for undertraining compares a fit on its own sources."""

from landa import Classifier, LinearProbe, Source, Target, Task
from landa.training.kernel import evenly_spaced

MOST_IMAGES = 5000  # bounds the time that the check adds to a refit
L2 = 1e-5  # light, so that the probe also fits embeddings that differ little


def reference_probe(task: Task) -> Classifier:
    """Fit a logistic regression to the task's sources, or to an evenly spaced sample of them."""
    x, y = task.pooled()
    rows, no_text = evenly_spaced(len(y), MOST_IMAGES, x.device), task.class_text[:, :0]
    sample = Task((Source("all", x[rows], y[rows], no_text),), Target("none", no_text), no_text)
    return LinearProbe(probe="converged", probe_l2=L2).fit(sample, 0)
