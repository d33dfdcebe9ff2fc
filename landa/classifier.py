"""What a fit returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu_

Curves = dict[str, list[float]]


class Transform(ABC):
    """Where a fitted method moves the embeddings of its sources. A report's figures draw this.

    `source` is an index into the task's sources, and `x` is (images, d). The figures scale the
    results to unit length.
    """

    @abstractmethod
    def extend(self, source: int, x: Tensor) -> Tensor:
        """The moved embeddings, which the t-SNE figure shows."""

    def towards_target(self, source: int, x: Tensor) -> Tensor:
        """The embeddings for which the figure of nearest images searches the target."""
        return self.extend(source, x)


@dataclass(frozen=True, kw_only=True)
class Classifier(ABC):
    """Maps unit-length image embeddings, (images, d), to classes."""

    curves: Curves = field(default_factory=dict)  # training losses, one value per epoch
    diagnostics: dict[str, float] = field(default_factory=dict)
    # The fit as it was, by training step. A report plots their accuracy, and nothing selects on it.
    snapshots: Mapping[int, "Classifier"] = field(default_factory=dict)
    # For the figures. Like the three fields above, it is not saved with the model.
    embedding_transform: Transform | None = field(default=None, compare=False, repr=False)

    @abstractmethod
    def predict_proba(self, x: Tensor) -> Tensor:
        """Class probabilities, (images, classes)."""

    def predict(self, x: Tensor) -> Tensor:
        """The most probable class of each image. Refuses to rank numbers that are not finite."""
        probabilities = self.predict_proba(x)
        if not probabilities.isfinite().all():
            raise FloatingPointError("the fit diverged: its probabilities are not finite")
        return probabilities.argmax(dim=-1)

    def for_domain(self, name: str) -> "Classifier":
        """The classifier for images of the named domain. Most methods have one for all."""
        return self


@dataclass(frozen=True)
class Linear(Classifier):
    """A linear head: a probe, or scaled text embeddings."""

    weight: Tensor  # (classes, d)
    bias: Tensor  # (classes,)

    def predict_proba(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.weight.T).softmax(dim=-1)

    @property
    def size(self) -> int:
        return self.weight.numel() + self.bias.numel()


@dataclass(frozen=True)
class Average(Classifier):
    """The mean of several classifiers' probabilities."""

    members: Sequence[Classifier]

    def predict_proba(self, x: Tensor) -> Tensor:
        return torch.stack([member.predict_proba(x) for member in self.members]).mean(dim=0)


@dataclass(frozen=True)
class Hidden(Classifier):
    """A dense layer and a (leaky) ReLU, and then another classifier."""

    weight: Tensor  # (hidden, d)
    bias: Tensor  # (hidden,)
    head: Classifier
    leak: float = 0.0  # the ReLU's slope below zero
    # By source, where its images are normalised otherwise than the target's.
    sources: Mapping[str, Classifier] = field(default_factory=dict)

    def predict_proba(self, x: Tensor) -> Tensor:
        hidden = torch.addmm(self.bias, x, self.weight.T)
        return self.head.predict_proba(leaky_relu_(hidden, self.leak))

    def for_domain(self, name: str) -> Classifier:
        return self.sources.get(name, self)


def nearest_text(text: Tensor) -> Linear:
    """Classify by the nearest of `text`, (classes, d), with CLIP's logit scale of 100."""
    return Linear(100 * text, text.new_zeros(len(text)))
