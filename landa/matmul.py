"""Large float32 products on an x86 CPU, through oneDNN.

torch gives those to MKL, which on AMD's processors runs at half the speed.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

WORTHWHILE = 1_000_000  # multiplications


def inner(a: Tensor, b: Tensor) -> Tensor:
    """a @ b.T, for (..., d) and (m, d)."""
    plain = not a.is_cpu or a.dtype != torch.float32 or a.numel() * len(b) < WORTHWHILE
    if plain or not _onednn_works():
        return a @ b.T
    return _Inner.apply(a.flatten(0, -2), b).unflatten(0, a.shape[:-1])


@cache
def _onednn_works() -> bool:
    """Whether this is an x86 CPU, and torch still has the private operator in the form we call."""
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    ones = torch.ones(1, 1, dtype=torch.float32, device="cpu")
    try:
        _through_onednn(ones, ones)
    except (AttributeError, RuntimeError, TypeError):
        return False
    return True


def _through_onednn(a: Tensor, b: Tensor) -> Tensor:
    # The operator that torch.compile emits. The public way copies, which costs all that it gains.
    return torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], "")


class _Inner(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, a: Tensor, b: Tensor) -> Tensor:
        context.save_for_backward(a, b)
        return _through_onednn(a, b)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (a, b), (for_a, for_b) = context.saved_tensors, context.needs_input_grad
        return (
            _through_onednn(gradient, b.T) if for_a else None,
            _through_onednn(gradient.T, a.T) if for_b else None,
        )
