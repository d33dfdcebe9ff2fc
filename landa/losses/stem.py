"""The terms of Eq. 1 in STEM's supplement, but for the experts', which M3SDA shares.

Where a tensor starts with (sources + 1, batch), the target is the last of those domains.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div, normalize, softplus


def domain_loss(logits: Tensor) -> Tensor:
    """L^C: the cross-entropy of telling the sources apart, from (sources, batch, sources)."""
    k = torch.arange(len(logits), device=logits.device)
    return cross_entropy(logits.mT, k[:, None].expand(logits.shape[:2]))


def teacher(experts: Tensor, domains: Tensor) -> Tensor:
    """h_S = Σ_k C_k(z) h_k(z), from logits (..., sources, classes) and (..., sources)."""
    return (domains.softmax(dim=-1)[..., None] * experts.softmax(dim=-1)).sum(dim=-2)


def mimic_loss(student: Tensor, taught: Tensor, teacher_gradient: bool = False) -> Tensor:
    """L^m: the cross-entropy from the teacher to the student, on the sources plus on the target."""
    taught = taught if teacher_gradient else taught.detach()
    losses = -(taught * student.log_softmax(dim=-1)).sum(dim=-1)
    return losses[:-1].mean() + losses[-1].mean()


def entropy(logits: Tensor) -> Tensor:
    """The first part of L^clus, given the source classifier's logits on the target."""
    return -(logits.softmax(dim=-1) * logits.log_softmax(dim=-1)).sum(dim=-1).mean()


def virtual_adversarial_loss(
    logits_of: Callable[[Tensor], Tensor], x: Tensor, start: Tensor, radius: float
) -> Tensor:
    """The rest of L^clus: the KL divergence that the worst move of length `radius` brings about.

    That move is found by one power iteration from the random directions `start`.
    """
    with torch.no_grad():
        before = logits_of(x).log_softmax(dim=-1)

    def divergence(move: Tensor) -> Tensor:
        after = logits_of(x + move).log_softmax(dim=-1)
        return kl_div(after, before, reduction="batchmean", log_target=True)

    trial = (radius * normalize(start, dim=-1)).requires_grad_()
    [steepest] = torch.autograd.grad(divergence(trial), trial)
    return divergence(radius * normalize(steepest, dim=-1, eps=1e-20))


def discriminator_loss(logits: Tensor) -> Tensor:
    """L^d: −log D on the sources, plus −log(1 − D) on the target."""
    return softplus(-logits[:-1]).mean() + softplus(logits[-1]).mean()


def confusion_loss(logits: Tensor) -> Tensor:
    """Half of L^d on flipped labels. The authors' code has the generator minimise it, not −L^d."""
    return discriminator_loss(-logits) / 2
