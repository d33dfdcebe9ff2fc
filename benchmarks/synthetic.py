"""Synthetic embeddings with CLIP's geometry and the sizes of real data sets. Needs only torch."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import normalize

from landa import Source, Target, Task
from landa.methods.lads import CLASS_PROMPT

D = 768
# The number of training images in each domain.
OFFICE_HOME = {"art": 1697, "clipart": 3051, "product": 3106, "real_world": 3050}
MINI_DOMAINNET = {"real": 16141, "painting": 6727, "sketch": 5537, "clipart": 3707}


class World:
    """A generator of synthetic image and text embeddings.

    An image is the sum of a class vector, a domain style and noise. As in CLIP, images and texts
    lie in separate cones.
    """

    def __init__(self, sizes: Mapping[str, int], classes: int, d: int = D) -> None:
        self.sizes, self._d, self._generator = sizes, d, torch.Generator().manual_seed(0)
        self._classes, (self._image_offset, self._text_offset) = self._unit(classes), self._unit(2)
        self._styles = dict(zip(sizes, self._unit(len(sizes)), strict=True))

    def text(self, domain: str | None = None) -> Tensor:
        style = 0.3 * self._styles[domain] if domain else 0
        return normalize(self._text_offset + 0.6 * self._classes + style, dim=-1)

    def images(self, domain: str, count: int) -> tuple[Tensor, Tensor]:
        y = torch.randint(len(self._classes), (count,), generator=self._generator)
        x = self._unit(count).mul_(0.8).add_(self._image_offset + 0.3 * self._styles[domain])
        return normalize(x.add_(self._classes[y], alpha=0.1), dim=-1), y

    def task(self, target: str, precision: torch.dtype, device: str = "cpu") -> Task:
        sources = tuple(
            Source(name, *(t.to(device) for t in (*self.images(name, size), self.text(name))))
            for name, size in self.sizes.items()
            if name != target
        )
        text, target_domain = self.text().to(device), Target(target, self.text(target).to(device))
        return Task(sources, target_domain, text, {CLASS_PROMPT: text}, precision)

    def _unit(self, count: int) -> Tensor:
        return normalize(torch.randn(count, self._d, generator=self._generator), dim=-1)
