"""The training losses. Eq. 1 and 2 are in `alignment`; Eq. 5 is in `landa.transport`."""

from landa.losses.alignment import class_alignment, domain_alignment

__all__ = ["class_alignment", "domain_alignment"]
