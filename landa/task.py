"""The training data of a method. It has no field for test data or for the target's labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from landa.words import Words

CLIP_SCALE = 100.0  # the logit scale of OpenAI's CLIP models


@dataclass(frozen=True)
class Source:
    """A labelled domain. All embeddings are float32, of unit length and on one device."""

    name: str
    x: Tensor  # (images, d)
    y: Tensor  # (images,), int64
    text: Tensor  # (classes, d): t(k, c), the domain's prompt filled with each class


@dataclass(frozen=True)
class Target:
    """A domain known only by its prompt."""

    name: str
    text: Tensor  # (classes, d): t(P, c)


@dataclass(frozen=True)
class Task:
    """A training problem: labelled source domains, and a target domain described by a prompt."""

    sources: tuple[Source, ...]
    target: Target
    # (classes, d): t(c), the bare class names. If the backbone has no text encoder, all text
    # embeddings are (classes, 0).
    class_text: Tensor
    # (classes, d) for each template in the method's `prompts`.
    prompt_text: Mapping[str, Tensor] = field(default_factory=dict)
    # The dtype of the large matrix products in training. Everything else is float32.
    precision: torch.dtype = torch.float32
    # The target's training images, (images, d), for a method that `sees_target`.
    unlabelled: Tensor | None = None
    # Source images restyled as the target, with labels, for a method that `reads_generated`.
    generated: tuple[Tensor, Tensor] | None = None
    # The factor by which the backbone turns cosines into zero-shot logits.
    logit_scale: float = CLIP_SCALE
    words: Words | None = None  # for a method that `reads_words`
    # The result of the method's `pretrain`, if an earlier fit has computed it.
    pretrained: Tensor | None = None
    # False in a search trial, whose costly diagnostics and snapshots nobody would read.
    analyse: bool = True

    @property
    def device(self) -> torch.device:
        return self.class_text.device

    @property
    def classes(self) -> int:
        return len(self.class_text)

    def require_unlabelled(self, method: str) -> Tensor:
        """Return `unlabelled`, or raise an error that names `method` if there are no images."""
        if self.unlabelled is None or not len(self.unlabelled):
            raise ValueError(f"{method} needs unlabelled images of the target")
        return self.unlabelled

    def require_words(self, method: str) -> Words:
        """Return `words`, or raise an error that names `method` if there are none."""
        if self.words is None:
            raise ValueError(f"{method} needs the class names and a text encoder")
        return self.words

    def pooled(self) -> tuple[Tensor, Tensor]:
        """Return the embeddings and labels of all sources, concatenated in order."""
        if not self.sources:
            raise ValueError("a task needs at least one source")
        for source in self.sources:
            if len(source.y) == 0:
                raise ValueError(f"source {source.name} has no training images")
        return torch.cat([s.x for s in self.sources]), torch.cat([s.y for s in self.sources])
