"""Signs that a fit was stopped too early, from its step counts and its loss curves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

# A loss is still falling fast if the last fifth of training brought more than this share of its
# whole fall. A loss that falls at a constant rate has a share of about 0.2.
FALLING_FAST = 0.05


@dataclass(frozen=True)
class Phase:
    """A part of training, with the names under which a classifier records it."""

    title: str
    steps: str  # the key in `diagnostics`
    loss: str  # the key in `curves`
    fewest_steps: int
    remedy: str  # for too few of them


# A learning rate that decays flattens any curve, so the number of steps is checked as well.
PHASES = (
    Phase("training", "steps", "loss", 300, "Use smaller batches, or train for longer."),
    Phase("the probe's training", "probe_steps", "probe_loss", 100, "Lower probe_batch_size."),
)


def late_share(losses: Sequence[float]) -> float:
    """The share of a curve's whole fall that lies between its last two fifths.

    It is 0 for a curve that has under five points or has not fallen.
    """
    if not (fifth := len(losses) // 5):
        return 0.0
    before, last = fmean(losses[-2 * fifth : -fifth]), fmean(losses[-fifth:])
    return (before - last) / (losses[0] - last) if losses[0] > last else 0.0


def too_few_steps(phase: Phase, diagnostics: Mapping[str, float]) -> bool:
    return diagnostics.get(phase.steps, phase.fewest_steps) < phase.fewest_steps


def still_falling(phase: Phase, curves: Mapping[str, Sequence[float]]) -> bool:
    return late_share(curves.get(phase.loss, ())) > FALLING_FAST
