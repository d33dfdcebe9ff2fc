"""The two networks of Table 1 in STEM's supplement: one for frozen features, one for digits.

As in the authors' code, every layer of a generator or a classifier is batch-normalised, including
the logits. Each call normalises its own batch, and all domains share the running statistics,
unless `Network.recompute_statistics` replaces them.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from landa import pixels
from landa.classifier import Classifier, Hidden, Linear
from landa.training.layers import BatchNorm, Dense

LEAK, EPSILON = 0.1, 1e-3
CRITIC_WIDTH = 100
PREDICTION_BATCH = 256  # bounds the memory that the feature maps take
Affine = Sequence[Tensor]  # a layer's weight and bias, with its normalisation folded in


def repeatable_convolutions() -> AbstractContextManager[Any]:
    """Make a GPU's convolutions deterministic, and keep float32 at its full precision."""
    flags: AbstractContextManager[Any] = torch.backends.cudnn.flags(
        enabled=True, deterministic=True, allow_tf32=False
    )
    return flags


def _apply(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if weight.dim() == 2:
        return functional.linear(x, weight, bias)
    return functional.conv2d(x, weight, bias, padding=1)


def _as_images(values: Tensor) -> Tensor:
    """Reshape flat pixels, and standardise each colour of each image (instance normalisation)."""
    planes = functional.layer_norm(values.unflatten(1, pixels.SHAPE), pixels.SHAPE[1:], eps=EPSILON)
    return planes.contiguous(memory_format=torch.channels_last)


class Layer(nn.Module):
    """A dense layer or a 3 by 3 convolution, followed by batch normalisation."""

    def __init__(self, shape: Sequence[int], generator: torch.Generator) -> None:
        super().__init__()
        start = torch.randn(tuple(shape), generator=generator, device=generator.device)
        self.weight = nn.Parameter(start * (2 / start[0].numel()) ** 0.5)
        self.norm = BatchNorm(nn.Parameter(start.new_zeros(len(start))), EPSILON)

    def forward(self, x: Tensor, track: bool) -> Tensor:
        return self.norm(_apply(x, self.weight), track)

    def frozen(self) -> Affine:
        return self.norm.folded(self.weight)


class Block(nn.Module):
    """Convolutions, each with a leaky ReLU. `channels` starts with those of the input."""

    def __init__(self, channels: Sequence[int], generator: torch.Generator) -> None:
        super().__init__()
        self.layers = [Layer((b, a, 3, 3), generator) for a, b in pairwise(channels)]
        self.registered = nn.ModuleList(self.layers)

    def forward(self, x: Tensor, track: bool) -> Tensor:
        for layer in self.layers:
            x = functional.leaky_relu(layer(x, track), LEAK)
        return x

    def frozen(self) -> list[Affine]:
        return [layer.frozen() for layer in self.layers]


class Head(nn.Module):
    """A classifier on the generator's features. On feature maps, `block` and pooling come first."""

    def __init__(self, block: Block | None, logits: Layer) -> None:
        super().__init__()
        self.block, self.logits = block, logits

    def forward(self, z: Tensor, track: bool = False) -> Tensor:
        z = self.block(z, track).mean(dim=(2, 3)) if self.block else z
        logits: Tensor = self.logits(z, track)
        return logits.float()

    def frozen(self) -> Classifier:
        linear = Linear(*self.logits.frozen())
        return PooledHead(self.block.frozen(), linear) if self.block else linear


class Network(nn.Module, ABC):
    """A generator G, which also builds the classifiers that fit its features."""

    def __init__(self, width: int, dropout: float, noise: float, random: torch.Generator) -> None:
        super().__init__()
        self.width, self.dropout, self.noise, self.random = width, dropout, noise, random

    def inputs(self, x: Tensor) -> Tensor:
        """Convert embeddings to the flat input of `forward`, on which perturbations are made."""
        return x

    def perturbed(self, z: Tensor) -> Tensor:
        """Apply dropout, and add Gaussian noise, in training mode only."""
        if not self.training:
            return z
        kept = torch.empty_like(z).bernoulli_(1 - self.dropout, generator=self.random)
        noise = torch.empty_like(z).normal_(0, self.noise, generator=self.random)
        return torch.addcmul(noise, z, kept, value=1 / (1 - self.dropout))

    @torch.no_grad()
    def recompute_statistics(self, x: Tensor, heads: Sequence[Head]) -> None:
        """Replace the running statistics with those of the embeddings `x`, as prediction sees them.

        That is under the current weights, and without dropout or noise.
        """
        for module in nn.ModuleList([self, *heads]).modules():
            if isinstance(module, BatchNorm):
                module.batches = 0
        z = self.eval()(self.inputs(x), track=True)
        self.train()
        for head in heads:
            head(z, track=True)

    @abstractmethod
    def head(self, classes: int) -> Head:
        """Create a classifier of classes."""

    @abstractmethod
    def critic(self, outputs: int) -> nn.Module:
        """Create a classifier of domains, which takes flattened features."""

    @abstractmethod
    def frozen(self, head: Classifier) -> Classifier:
        """Return the trained generator, followed by `head`."""


class DenseNetwork(Network):
    """The network for frozen features: one dense layer, and linear classifiers."""

    def __init__(
        self, d: int, width: int, dropout: float, noise: float, random: torch.Generator
    ) -> None:
        super().__init__(width, dropout, noise, random)
        self.layer = Layer((width, d), random)

    def inputs(self, x: Tensor) -> Tensor:
        # ResNet's features have a length of about √d / 2. At unit length, EPSILON would outweigh
        # their variance.
        scale: float = self.layer.weight.shape[1] ** 0.5 / 2
        return scale * x

    def forward(self, x: Tensor, track: bool = False) -> Tensor:
        return self.perturbed(functional.leaky_relu(self.layer(x, track), LEAK))

    def head(self, classes: int) -> Head:
        return Head(None, Layer((classes, self.width), self.random))

    def critic(self, outputs: int) -> nn.Module:
        return Dense(self.width, outputs, self.random)

    def frozen(self, head: Classifier) -> Classifier:
        weight, bias = self.layer.frozen()
        return Hidden(self.inputs(weight), bias, head, LEAK)


class DigitsNetwork(Network):
    """The network for digits: two blocks of three convolutions, and one more in each classifier."""

    def __init__(self, width: int, dropout: float, noise: float, random: torch.Generator) -> None:
        super().__init__(width, dropout, noise, random)
        self.first, self.second = (Block((n, *[width] * 3), random) for n in (3, width))

    def inputs(self, x: Tensor) -> Tensor:
        return pixels.to_values(x)

    def forward(self, x: Tensor, track: bool = False) -> Tensor:
        z = _as_images(x)
        for block in (self.first, self.second):
            z = self.perturbed(functional.max_pool2d(block(z, track), 2))
        return z

    def head(self, classes: int) -> Head:
        return Head(Block([self.width] * 4, self.random), Layer((classes, self.width), self.random))

    def critic(self, outputs: int) -> nn.Module:
        first = Dense(8 * 8 * self.width, CRITIC_WIDTH, self.random)
        return nn.Sequential(first, nn.ReLU(), Dense(CRITIC_WIDTH, outputs, self.random))

    def frozen(self, head: Classifier) -> Classifier:
        return Convolutional([self.first.frozen(), self.second.frozen()], head)


def _convolve(z: Tensor, block: Sequence[Affine]) -> Tensor:
    for weight, bias in block:
        z = functional.leaky_relu(_apply(z, weight, bias), LEAK)
    return z


@dataclass(frozen=True)
class Convolutional(Classifier):
    """A trained generator for digits, followed by a classifier of its feature maps."""

    blocks: Sequence[Sequence[Affine]]
    head: Classifier
    # A classifier for each source whose images are normalised differently from the target's.
    sources: Mapping[str, Classifier] = field(default_factory=dict)

    def for_domain(self, name: str) -> Classifier:
        return self.sources.get(name, self)

    def predict_proba(self, x: Tensor) -> Tensor:
        with repeatable_convolutions():
            batches = x.split(PREDICTION_BATCH)
            return torch.cat([self.head.predict_proba(self._features(rows)) for rows in batches])

    def _features(self, x: Tensor) -> Tensor:
        z = _as_images(pixels.to_values(x))
        for block in self.blocks:
            z = functional.max_pool2d(_convolve(z, block), 2)
        return z


@dataclass(frozen=True)
class PooledHead(Classifier):
    """A trained classifier of feature maps: convolutions, global average pooling, and logits."""

    block: Sequence[Affine]
    linear: Classifier

    def predict_proba(self, x: Tensor) -> Tensor:
        return self.linear.predict_proba(_convolve(x, self.block).mean(dim=(2, 3)))
