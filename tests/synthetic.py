"""Synthetic CLIP-like embeddings with a known domain shift."""

from dataclasses import dataclass

import torch
from torch.nn.functional import normalize

from landa import Source, Target, Task
from landa.methods.lads import CLASS_PROMPT


@dataclass
class World:
    """A generator of synthetic image and text embeddings.

    An image is the sum of a class vector, a domain style and noise. A prompt has no noise. The
    target's style includes `lean` times the vector of class 0, so a classifier that has not seen
    that style is biased towards class 0.
    """

    classes: int = 5
    d: int = 64
    noise: float = 0.5
    lean: float = 0.9
    seed: int = 0

    def __post_init__(self):
        self.generator = torch.Generator().manual_seed(self.seed)
        axes, _ = torch.linalg.qr(torch.randn(self.d, self.d, generator=self.generator))
        self.class_vectors, rest = axes[: self.classes], axes[self.classes :]
        self.image_offset, self.text_offset = rest[0], rest[1]
        self.styles = dict(zip(["a", "b", "c", "d", "e", "wrong"], 0.5 * rest[2:], strict=False))
        self.styles["target"] = 0.5 * rest[8] + self.lean * self.class_vectors[0]

    def images(self, domain, count):
        y = torch.arange(count) % self.classes
        noise = self.noise * torch.randn(count, self.d, generator=self.generator) / self.d**0.5
        x = self.class_vectors[y] + self.styles[domain] + self.image_offset + noise
        return normalize(x, dim=-1), y

    def text(self, domain=None):
        style = self.styles[domain] if domain else 0
        return normalize(self.class_vectors + style + self.text_offset, dim=-1)

    def task(self, sizes=(100, 100, 100), prompt="target", precision=torch.float32):
        sources = tuple(
            Source(name, *self.images(name, size), self.text(name))
            for name, size in zip("abcde", sizes, strict=False)
        )
        target = Target("target", self.text(prompt))
        return Task(sources, target, self.text(), {CLASS_PROMPT: self.text()}, precision)


def accuracy(classifier, x, y):
    return 100 * (classifier.predict(x) == y).double().mean().item()
