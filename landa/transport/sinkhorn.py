"""A batched Sinkhorn solver with uniform marginals and a fixed number of iterations.

Two batches rarely have the same class proportions, so some mass must move between classes at a high
cost. Plain Sinkhorn needs hundreds of iterations for that. This solver starts with a small ζ and
doubles it at each stage, taking over-relaxed Nesterov steps within a stage. It has no convergence
test, because that would synchronise with the device at every training step.
"""

import math

import torch
from torch import Tensor

MOMENTUM = 0.8
RELAXATION = 1.3
EASY = 8.0  # one stage is enough while ζ times the spread of the costs is at most this
MAX_STAGES = 12
# These bounds on the logarithms keep float32 from overflowing and from reaching slow subnormals.
SMALLEST_KERNEL = -50.0
LARGEST_SCALING = 20.0


@torch.no_grad()
def sinkhorn(costs: Tensor, zeta: float, spread: float, iterations: int) -> Tensor:
    """Return the plans J that minimise ⟨C, J⟩ − H(J)/ζ, for `costs` of shape (problems, n, n).

    `spread` is a rough estimate of the range of the costs, and sets the number of stages. Each
    stage runs `iterations` iterations, except the last, which runs twice as many. Rows sum to
    exactly 1/n.
    """
    stages = min(MAX_STAGES, 1 + math.ceil(math.log2(max(zeta * spread / EASY, 1))))
    log_kernel = costs.amin(dim=2, keepdim=True) - costs
    log_kernel -= log_kernel.amax(dim=1, keepdim=True)
    log_kernel *= zeta / 2 ** (stages - 1)
    for _ in range(stages - 1):
        _, log_v = _balance(log_kernel, iterations)
        log_kernel += log_v
        log_kernel -= log_kernel.amax(dim=2, keepdim=True)
        log_kernel *= 2
    plan, log_v = _balance(log_kernel, 2 * iterations)
    plan *= log_v.exp()
    return plan.div_(plan.sum(dim=2, keepdim=True) * plan.shape[1])


def _balance(log_kernel: Tensor, iterations: int) -> tuple[Tensor, Tensor]:
    """Run one stage. Return the kernel and the log of its column scaling, (problems, 1, n)."""
    kernel = log_kernel.clamp_min(SMALLEST_KERNEL).exp_()
    transposed = kernel.mT
    log_v = previous = torch.zeros_like(kernel[:, :1])
    for _ in range(iterations):
        lookahead = torch.lerp(log_v, previous, -MOMENTUM)
        u = torch.bmm(lookahead.exp(), transposed).reciprocal_()
        plain_step = torch.bmm(u, kernel).log_().neg_()
        previous, log_v = log_v, lookahead.lerp_(plain_step, RELAXATION)
        log_v.clamp_(-LARGEST_SCALING, LARGEST_SCALING)
    return kernel, log_v


def marginal_error(plans: Tensor) -> Tensor:
    """Return the L1 distance of each plan's marginals from uniform, (problems,). The mass is 1."""
    rows, columns = plans.sum(dim=2), plans.sum(dim=1)
    return ((rows - 1 / plans.shape[1]).abs() + (columns - 1 / plans.shape[2]).abs()).sum(dim=1)
