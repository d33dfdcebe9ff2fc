"""Optimal transport: the cost (Eq. 4), the loss (Eq. 5) and exact distances (Eq. 3)."""

from landa.transport.entropic import (
    MAX_EXPONENT,
    Cost,
    distribution_consistency,
    entropic_transport,
)

__all__ = ["MAX_EXPONENT", "Cost", "distribution_consistency", "entropic_transport"]
