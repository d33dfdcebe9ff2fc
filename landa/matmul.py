"""Large float32 matrix products on x86 CPUs, computed with oneDNN.

By default torch uses MKL for these, which runs at half the speed on AMD processors.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

WORTHWHILE = 1_000_000  # the number of multiplications from which oneDNN is used


def inner(a: Tensor, b: Tensor) -> Tensor:
    """Compute a @ b.T, where `a` is (..., d) and `b` is (m, d)."""
    plain = not a.is_cpu or a.dtype != torch.float32 or a.numel() * len(b) < WORTHWHILE
    if plain or not onednn_works():
        return a @ b.T
    return _Inner.apply(a.flatten(0, -2), b).unflatten(0, a.shape[:-1])


@cache
def onednn_works() -> bool:
    """Whether this is an x86 CPU and torch's private oneDNN operator accepts our call."""
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    ones = torch.ones(1, 1, dtype=torch.float32, device="cpu")
    try:
        _onednn_inner(ones, ones)
    except (AttributeError, RuntimeError, TypeError):
        return False
    return True


def _onednn_inner(a: Tensor, b: Tensor) -> Tensor:
    # This is the operator that torch.compile emits. The public API copies its inputs, which cancels
    # the speed-up.
    return torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], "")


class _Inner(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, a: Tensor, b: Tensor) -> Tensor:
        context.save_for_backward(a, b)
        return _onednn_inner(a, b)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (a, b), (needs_a, needs_b) = context.saved_tensors, context.needs_input_grad
        return (
            _onednn_inner(gradient, b.T) if needs_a else None,
            _onednn_inner(gradient.T, a.T) if needs_b else None,
        )
