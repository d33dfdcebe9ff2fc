"""A toy text encoder, with which `contract` checks a method that `reads_words`."""

import zlib
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from landa.words import Text, TextEncoder

EXTRA_WIDTH = 8  # As in a real encoder, a token's vector and an embedding differ in length.
TOKEN_LENGTH = 0.3  # of a class name's vector; about that of a token in CLIP


class BagOfWords(TextEncoder):
    """Embeds a text as the sum of its words' vectors.

    The class names are single words, whose embeddings are `class_text`, (classes, d). Every other
    word has a short random vector.
    """

    def __init__(self, classes: Sequence[str], class_text: Tensor) -> None:
        self.width, self._device = class_text.shape[1] + EXTRA_WIDTH, class_text.device
        self._known = dict(
            zip(classes, pad(TOKEN_LENGTH * class_text, (0, EXTRA_WIDTH)), strict=True)
        )

    def token_vectors(self, text: str) -> Tensor:
        vectors = [self._vector(word) for word in text.replace(".", " . ").split()]
        return torch.stack(vectors) if vectors else torch.empty(0, self.width, device=self._device)

    def __call__(self, texts: Sequence[Text]) -> Tensor:
        sums = [
            torch.cat([self.token_vectors(p) if isinstance(p, str) else p for p in parts]).sum(
                dim=0
            )
            for parts in ([text] if isinstance(text, str) else text for text in texts)
        ]
        return normalize(torch.stack(sums)[:, :-EXTRA_WIDTH])

    def _vector(self, word: str) -> Tensor:
        if word not in self._known:
            generator = torch.Generator().manual_seed(zlib.crc32(word.encode()))
            direction = normalize(torch.randn(self.width, generator=generator), dim=0)
            self._known[word] = TOKEN_LENGTH / 20 * direction.to(self._device)
        return self._known[word]
