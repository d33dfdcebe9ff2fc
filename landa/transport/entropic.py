"""The transport loss of Stage 1: Eq. 4 and Eq. 5."""

import math

import torch
from torch import Tensor

from landa.losses.products import Augmented, pair_products, pair_rows
from landa.transport.sinkhorn import marginal_error, sinkhorn

# With the published settings, costs stay below e^4. They are clamped at e^40, so that they are
# finite in float32 for any σ.
MAX_EXPONENT = 40.0


class Cost:
    """The transport cost of Eq. 4: exp((‖a_i − b_j‖² + λ‖t(y_i) − t(y_j)‖²) / 2σ²)."""

    def __init__(self, class_text: Tensor, lam: float, sigma: float) -> None:
        text = class_text.double()
        self._between_classes = lam * torch.cdist(text, text).square()
        self._scale = 1 / (2 * sigma**2)
        # `spread` is the range of costs, from equal embeddings of the same class to orthogonal
        # embeddings of the two most distant classes.
        exponent = (2 + self._between_classes.max().item()) * self._scale
        self.spread = math.expm1(min(exponent, MAX_EXPONENT))

    def __call__(self, a: Tensor, y_a: Tensor, b: Tensor, y_b: Tensor) -> Tensor:
        """Return the costs, (..., n, m), between (..., n, d) and (..., m, d), in their dtype."""
        squares = torch.linalg.vecdot(a, a)[..., :, None] + torch.linalg.vecdot(b, b)[..., None, :]
        return self.of_products(squares, a @ b.mT, y_a, y_b)

    def of_products(self, squares: Tensor, inner: Tensor, y_a: Tensor, y_b: Tensor) -> Tensor:
        """Return the costs from precomputed `squares`, ‖a_i‖² + ‖b_j‖², and `inner`, a_i·b_j."""
        rows = self._between_classes.to(inner.dtype)[y_a]
        classes = rows.gather(-1, y_b[..., None, :].expand(*y_a.shape, -1))
        distances = torch.add(squares + classes, inner, alpha=-2)
        return (distances * self._scale).clamp(max=MAX_EXPONENT).exp()


def distribution_consistency(
    z: Augmented, y: Tensor, cost: Cost, zeta: float, iterations: int
) -> tuple[Tensor, Tensor]:
    """Return Eq. 5, ⟨C, J⟩ − H(J)/ζ, summed over source pairs, and the largest marginal error.

    `z` is (sources, batch, d) and `y` is (sources, batch). At the optimal plan J, the gradient with
    respect to C is J itself, so there is no need to backpropagate through Sinkhorn's iterations.
    """
    costs = cost.of_products(*pair_products(z), *pair_rows(y))
    plans = sinkhorn(costs, zeta, cost.spread, iterations)
    entropy = -(plans * plans.clamp_min(1e-30).log_()).sum()
    return (costs * plans).sum() - entropy / zeta, marginal_error(plans).amax()
