"""Optimal transport: the cost (Eq. 4), the loss (Eq. 5) and exact distances (Eq. 3)."""

from landa.transport.entropic import Cost, distribution_consistency

__all__ = ["Cost", "distribution_consistency"]
