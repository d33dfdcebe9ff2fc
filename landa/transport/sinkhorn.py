"""Batched entropic transport with uniform marginals, in a number of steps known beforehand.

Two batches never hold the classes in the same proportions, so some mass must cross from one class
to another, against a steep cost. Plain Sinkhorn needs hundreds of iterations for that. This one
starts at a small ζ and doubles it by stages, with over-relaxed Nesterov steps in each. There is
no stopping test, which would make every training step wait for the device.
"""

import math

import torch
from torch import Tensor

MOMENTUM = 0.8
RELAXATION = 1.3
EASY = 8.0  # ζ times the spread of the costs, up to which one stage is enough
MAX_STAGES = 12
# With these two bounds, in logarithms, float32 neither overflows nor meets slow subnormals.
SMALLEST_KERNEL = -50.0
LARGEST_SCALING = 20.0


@torch.no_grad()
def sinkhorn(costs: Tensor, zeta: float, spread: float, iterations: int) -> Tensor:
    """The plans J that minimise ⟨C, J⟩ − H(J)/ζ, for `costs` of shape (problems, n, n).

    `spread` is a rough guess at how far the costs differ, and sets the number of stages. Each
    stage takes `iterations`, and the last twice as many. Rows sum to 1/n exactly.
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
    """The kernel, and the logarithm of the column scaling that balances it, (problems, 1, n)."""
    kernel = log_kernel.clamp_min(SMALLEST_KERNEL).exp_()
    transposed = kernel.mT
    log_v = before = torch.zeros_like(kernel[:, :1])
    for _ in range(iterations):
        ahead = torch.lerp(log_v, before, -MOMENTUM)
        u = torch.bmm(ahead.exp(), transposed).reciprocal_()
        plain_step = torch.bmm(u, kernel).log_().neg_()
        before, log_v = log_v, ahead.lerp_(plain_step, RELAXATION)
        log_v.clamp_(-LARGEST_SCALING, LARGEST_SCALING)
    return kernel, log_v


def marginal_error(plans: Tensor) -> Tensor:
    """The L1 distance of each plan's two marginals from uniform, (problems,). The mass is 1."""
    rows, columns = plans.sum(dim=2), plans.sum(dim=1)
    return ((rows - 1 / plans.shape[1]).abs() + (columns - 1 / plans.shape[2]).abs()).sum(dim=1)
