"""Kernel ridge regression on embeddings, with a Nyström approximation that bounds its memory."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from landa.matmul import inner

CHUNK = 2048  # the number of images whose kernel values are in memory at once
JITTER = 1e-3  # keeps the centres' kernel matrix invertible if some images are duplicates


def whitening(x: Tensor, y: Tensor, classes: int, shrinkage: float) -> Tensor:
    """Return the matrix W, (d, d), for which WᵀW is proportional to (Σ + shrinkage · σ² I)⁻¹.

    Σ is the covariance of `x` within the classes `y`, and σ² is its mean eigenvalue. The sources
    are pooled, so Σ includes the directions in which a class moves from one source to another.
    """
    identity = torch.eye(x.shape[1], device=x.device)
    labels = torch.arange(classes, device=x.device)[:, None]
    chunks = list(zip(x.split(CHUNK), y.split(CHUNK), strict=True))
    # A matrix product, since index_add is not repeatable on a GPU.
    sums = sum(((labels == own).float() @ rows for rows, own in chunks), x.new_zeros(()))
    means = sums / y.bincount(minlength=classes).clamp_min(1)[:, None]
    scatter = torch.zeros_like(identity)
    for rows, own in chunks:
        scatter += gram(rows - means[own])
    covariance = scatter / scatter.diagonal().mean().clamp_min(1e-12)
    return _inverse_root(covariance + shrinkage * identity)


def gram(x: Tensor) -> Tensor:
    """Compute xᵀx."""
    columns = x.T.contiguous()
    return inner(columns, columns)


def _inverse_root(matrix: Tensor) -> Tensor:
    """Return L⁻¹, where L Lᵀ is the Cholesky decomposition of `matrix`."""
    lower = torch.linalg.cholesky(matrix.double())
    identity = torch.eye(len(lower), dtype=lower.dtype, device=lower.device)
    return torch.linalg.solve_triangular(lower, identity, upper=False).float().contiguous()


def whiten(x: Tensor, mean: Tensor, matrix: Tensor) -> Tensor:
    """Centre and whiten embeddings, and scale them to unit length."""
    return normalize(inner(x - mean, matrix), dim=1)


def kernel(z: Tensor, centres: Tensor, gamma: float) -> Tensor:
    """Compute exp(−γ (1 − cos)) between unit-length embeddings and centres, (images, centres)."""
    return (inner(z, centres) - 1).mul_(gamma).exp_()


@dataclass(frozen=True)
class Nystrom:
    """Features whose inner products approximate the kernel, exactly so for the centres."""

    centres: Tensor  # (centres, d), of unit length
    gamma: float
    basis: Tensor  # (centres, centres): the inverse root of the centres' kernel matrix

    @classmethod
    def around(cls, centres: Tensor, gamma: float, jitter: float = JITTER) -> "Nystrom":
        matrix = kernel(centres, centres, gamma)
        matrix.diagonal().add_(jitter)
        return cls(centres, gamma, _inverse_root(matrix))

    def features(self, z: Tensor) -> Tensor:
        return inner(kernel(z, self.centres, self.gamma), self.basis)

    def coefficients(self, weights: Tensor) -> Tensor:
        """Convert weights on the features to weights on the kernel values, (outputs, centres)."""
        return (weights.T @ self.basis).contiguous()


def ridge_weights(features_gram: Tensor, moments: Tensor, ridge: float) -> Tensor:
    """Solve (ΦᵀΦ + ridge · I) w = ΦᵀY, given ΦᵀΦ and ΦᵀY."""
    matrix = features_gram.double()
    matrix = matrix + ridge * torch.eye(len(matrix), dtype=matrix.dtype, device=matrix.device)
    return torch.cholesky_solve(moments.double(), torch.linalg.cholesky(matrix)).float()


def evenly_spaced(count: int, limit: int, device: torch.device) -> Tensor:
    """Return up to `limit` evenly spaced indices below `count`."""
    taken = min(count, limit)
    return (2 * torch.arange(taken, device=device) + 1) * count // (2 * taken)
