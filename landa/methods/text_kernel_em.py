"""TextKernel, adapted to the target's unlabelled images."""

from dataclasses import dataclass, replace

from landa import mixture
from landa.classifier import Classifier
from landa.methods.text_kernel import TextKernel
from landa.space import Count, Positive
from landa.task import Task


@dataclass(frozen=True, kw_only=True)
class TextKernelEm(TextKernel):
    """TextKernel as the prior of a Gaussian mixture, fitted by expectation maximisation (EM)."""

    title = "TextKernel+EM"
    description = "TextKernel with a Gaussian mixture fitted to the target"
    sees_target = True
    version = 3

    # These are not searched by default, because source validation would not see their effect.
    mixture_weight: Positive = mixture.WEIGHT
    mixture_shrinkage: Positive = mixture.SHRINKAGE
    rounds: Count = mixture.ROUNDS

    def fit(self, task: Task, seed: int) -> Classifier:
        unlabelled = task.require_unlabelled(self.title)
        prior = super().fit(task, seed)
        adapted = mixture.adapt(
            prior,
            unlabelled,
            task.classes,
            task.target.name,
            rounds=self.rounds,
            weight=self.mixture_weight,
            shrinkage=self.mixture_shrinkage,
        )
        return replace(adapted, diagnostics=prior.diagnostics | adapted.diagnostics)
