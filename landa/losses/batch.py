"""The tensors of one training step, as LanDA's losses receive them."""

from dataclasses import dataclass

from torch import Tensor

from landa.losses.products import Augmented, vectors_of


@dataclass(frozen=True)
class Batch:
    """One batch from each source, with its augmented embeddings and the task's text embeddings."""

    x: Tensor  # (sources, batch, d): the image embeddings
    y: Tensor  # (sources, batch): their labels
    augmented: Augmented  # z, possibly as precomputed inner products for the built-in losses
    directions: Tensor  # (sources, classes, d): the unit vectors along t(P, c) − t(k, c)
    class_text: Tensor  # (classes, d): t(c)

    @property
    def z(self) -> Tensor:
        """The augmented embeddings, (sources, batch, d). Gradients flow through them."""
        return vectors_of(self.augmented)
