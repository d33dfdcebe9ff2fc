"""The fitted classifiers that methods return."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu_

Curves = dict[str, list[float]]


class Transform(ABC):
    """The mapping that a fitted method applies to source embeddings, for a report's figures.

    `source` is an index into the task's sources, and `x` is (images, d). The figures scale the
    results to unit length.
    """

    @abstractmethod
    def extend(self, source: int, x: Tensor) -> Tensor:
        """Return the transformed embeddings, which the t-SNE figure shows."""

    def towards_target(self, source: int, x: Tensor) -> Tensor:
        """Return the query embeddings for the figure of nearest target images."""
        return self.extend(source, x)


@dataclass(frozen=True, kw_only=True)
class Classifier(ABC):
    """Base class of fitted classifiers, which take unit-length image embeddings, (images, d)."""

    curves: Curves = field(default_factory=dict)  # training losses, one value per epoch
    diagnostics: dict[str, float] = field(default_factory=dict)
    # Intermediate classifiers, by training step. A report plots their accuracy, but they are never
    # used for model selection.
    snapshots: Mapping[int, "Classifier"] = field(default_factory=dict)
    # Used by the figures. Like the three fields above, it is not saved with the model.
    embedding_transform: Transform | None = field(default=None, compare=False, repr=False)

    @abstractmethod
    def predict_proba(self, x: Tensor) -> Tensor:
        """Class probabilities, (images, classes)."""

    def predict(self, x: Tensor) -> Tensor:
        """Return each image's most probable class. Raise if a probability is not finite."""
        return _most_probable(self.predict_proba(x))

    def for_domain(self, name: str) -> "Classifier":
        """Return the classifier for the named domain. Most methods use one for all domains."""
        return self


@dataclass(frozen=True)
class Linear(Classifier):
    """A linear classifier, such as a trained probe or scaled text embeddings."""

    weight: Tensor  # (classes, d)
    bias: Tensor  # (classes,)

    def predict_proba(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.weight.T).softmax(dim=-1)

    @property
    def size(self) -> int:
        """The number of parameters."""
        return self.weight.numel() + self.bias.numel()


@dataclass(frozen=True)
class Average(Classifier):
    """An ensemble that averages its members' class probabilities."""

    members: Sequence[Classifier]

    def predict_proba(self, x: Tensor) -> Tensor:
        return torch.stack([member.predict_proba(x) for member in self.members]).mean(dim=0)


@dataclass(frozen=True)
class Hidden(Classifier):
    """A dense layer and a (leaky) ReLU, followed by another classifier."""

    weight: Tensor  # (hidden, d)
    bias: Tensor  # (hidden,)
    head: Classifier
    leak: float = 0.0  # the ReLU's slope below zero
    # A classifier for each source whose images are normalised differently from the target's.
    sources: Mapping[str, Classifier] = field(default_factory=dict)

    def predict_proba(self, x: Tensor) -> Tensor:
        hidden = torch.addmm(self.bias, x, self.weight.T)
        return self.head.predict_proba(leaky_relu_(hidden, self.leak))

    def for_domain(self, name: str) -> Classifier:
        return self.sources.get(name, self)


def checked_probabilities(classifier: Classifier, x: Tensor, classes: int) -> Tensor:
    """Call `predict_proba`, and raise ValueError unless the result is (images, classes)."""
    found = classifier.predict_proba(x)
    _require_shape(found, (len(x), classes), "predict_proba", "(images, classes)")
    return found


def checked_predictions(classifier: Classifier, x: Tensor, classes: int) -> Tensor:
    """Return what `predict` does, and raise ValueError unless that is one class for each image."""
    if type(classifier).predict is Classifier.predict:
        return _most_probable(checked_probabilities(classifier, x, classes))
    found = classifier.predict(x)
    _require_shape(found, (len(x),), "predict", "(images,)")
    if ((found != found.long()) | (found < 0) | (found >= classes)).any():
        raise ValueError(f"predict should return whole numbers from 0 to {classes - 1}")
    return found.long()


def _require_shape(found: object, shape: tuple[int, ...], function: str, axes: str) -> None:
    if not isinstance(found, Tensor) or found.shape != shape:
        given = tuple(found.shape) if isinstance(found, Tensor) else f"a {type(found).__name__}"
        raise ValueError(f"{function} should return a tensor of {axes} = {shape}, not {given}")


def _most_probable(probabilities: Tensor) -> Tensor:
    if not probabilities.isfinite().all():
        raise FloatingPointError("the fit diverged: its probabilities are not finite")
    return probabilities.argmax(dim=-1)


def nearest_text(text: Tensor, logit_scale: float) -> Linear:
    """Build a zero-shot classifier from `text`, (classes, d)."""
    return Linear(logit_scale * text, text.new_zeros(len(text)))
