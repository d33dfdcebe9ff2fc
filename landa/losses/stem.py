"""STEM's loss terms, from Eq. 1 of its supplement.

The experts' loss is shared with M3SDA, and is in `landa.training.aligning`. In a tensor whose shape
starts with (sources + 1, batch), the target is the last domain.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div, normalize, softplus


def domain_loss(logits: Tensor) -> Tensor:
    """L^C: the source classifier's cross-entropy. `logits` is (sources, batch, sources)."""
    k = torch.arange(len(logits), device=logits.device)
    return cross_entropy(logits.flatten(0, 1), k[:, None].expand(logits.shape[:2]).flatten())


def teacher(experts: Tensor, domains: Tensor) -> Tensor:
    """Return the teacher's class probabilities, h_S = Σ_k C_k(z) h_k(z).

    Both arguments are logits: `experts` is (..., sources, classes) and `domains` is (..., sources).
    """
    return (domains.softmax(dim=-1)[..., None] * experts.softmax(dim=-1)).sum(dim=-2)


def mimic_loss(student: Tensor, taught: Tensor, teacher_gradient: float = 0.0) -> Tensor:
    """L^m: the student's cross-entropy against the teacher, as source mean plus target mean.

    The gradient that reaches the teacher is multiplied by `teacher_gradient`.
    """
    taught = taught.detach().lerp(taught, float(teacher_gradient))
    losses = -(taught * student.log_softmax(dim=-1)).sum(dim=-1)
    return losses[:-1].mean() + losses[-1].mean()


def entropy(logits: Tensor) -> Tensor:
    """The entropy term of L^clus, from the source classifier's logits on target images."""
    return -(logits.softmax(dim=-1) * logits.log_softmax(dim=-1)).sum(dim=-1).mean()


def virtual_adversarial_loss(
    logits_of: Callable[[Tensor], Tensor], x: Tensor, start: Tensor, radius: float
) -> Tensor:
    """The second term of L^clus: the KL divergence under the worst perturbation of `x`.

    The perturbation has length `radius`, and is found by one power iteration from the random
    directions `start`.
    """
    with torch.no_grad():
        before = logits_of(x).log_softmax(dim=-1)

    def divergence(perturbation: Tensor) -> Tensor:
        after = logits_of(x + perturbation).log_softmax(dim=-1)
        return kl_div(after, before, reduction="batchmean", log_target=True)

    initial = (radius * normalize(start, dim=-1)).requires_grad_()
    [gradient] = torch.autograd.grad(divergence(initial), initial)
    return divergence(radius * normalize(gradient, dim=-1, eps=1e-20))


def discriminator_loss(logits: Tensor) -> Tensor:
    """L^d, the discriminator's loss: −log D on the sources, plus −log(1 − D) on the target."""
    return softplus(-logits[:-1]).mean() + softplus(logits[-1]).mean()


def confusion_loss(logits: Tensor) -> Tensor:
    """Half of L^d with flipped labels. The authors' code trains the features on this, not −L^d."""
    return discriminator_loss(-logits) / 2
