"""Detection of undertrained fits from their steps, loss curves and accuracy on the sources."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

# A loss counts as still falling fast if its `late_share` is above this. For a loss that falls at a
# constant rate, that share is about 0.2.
FALLING_FAST = 0.05
FAR_BEHIND = 5.0  # points of accuracy on the sources, behind a converged probe


@dataclass(frozen=True)
class Phase:
    """A phase of training, with the keys under which a classifier records its steps and loss."""

    title: str
    steps: str  # the key in `diagnostics`
    loss: str  # the key in `curves`
    fewest_steps: int
    remedy: str  # the advice to show when there were too few steps


# A decaying learning rate flattens any loss curve, so the number of steps is checked as well.
PHASES = (
    Phase("training", "steps", "loss", 300, "Use smaller batches, or train for longer."),
    Phase("the probe's training", "probe_steps", "probe_loss", 100, "Lower probe_batch_size."),
)


def mean_curves(fits: Sequence[Mapping[str, Sequence[float]]]) -> dict[str, list[float]]:
    """Average the curves that every fit has, each as far as the shortest fit trained."""
    return {
        name: [sum(losses) / len(fits) for losses in zip(*(f[name] for f in fits), strict=False)]
        for name in fits[0]
        if all(name in curves for curves in fits)
    }


def late_share(losses: Sequence[float]) -> float:
    """Return the fraction of a loss curve's total decrease that occurs at the end of training.

    That part is the difference between the means of the last two fifths of the curve. The result is
    0 if the curve has fewer than five points or has not decreased.
    """
    if not (fifth := len(losses) // 5):
        return 0.0
    before, last = fmean(losses[-2 * fifth : -fifth]), fmean(losses[-fifth:])
    return (before - last) / (losses[0] - last) if losses[0] > last else 0.0


def too_few_steps(phase: Phase, diagnostics: Mapping[str, float]) -> bool:
    return diagnostics.get(phase.steps, phase.fewest_steps) < phase.fewest_steps


def still_falling(phase: Phase, curves: Mapping[str, Sequence[float]]) -> bool:
    return late_share(curves.get(phase.loss, ())) > FALLING_FAST


def fits_sources_poorly(diagnostics: Mapping[str, float]) -> bool:
    """Whether a fit is behind a converged probe on its sources' test images, beyond chance."""
    if "converged_accuracy" not in diagnostics:
        return False
    gap = diagnostics["converged_accuracy"] - diagnostics["source_accuracy"]
    return gap > max(FAR_BEHIND, 100 / diagnostics["source_images"] ** 0.5)
