"""What a method that `reads_words` is given: class names, prompts and the frozen text encoder."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from torch import Tensor

# A text is a sequence of parts, which are joined as if by spaces. A part is a string, or vectors,
# (tokens, width), that take the place of that many tokens. A string alone is a text too.
Text = str | Sequence[str | Tensor]


class TextEncoder(ABC):
    """A frozen text encoder, as a differentiable function of the vectors in its texts."""

    width: int  # the length of a token's vector

    @abstractmethod
    def token_vectors(self, text: str) -> Tensor:
        """Return a copy of a text's token vectors, (tokens, width), without start and end."""

    @abstractmethod
    def __call__(self, texts: Sequence[Text]) -> Tensor:
        """Return unit-length embeddings, (texts, d). Raise ValueError if a text is too long."""

    def __deepcopy__(self, memo: object) -> Self:
        return self  # It is frozen and large, so copies of a task share it.


@dataclass(frozen=True)
class Words:
    """The words behind a task's text embeddings, and the encoder that embeds them."""

    classes: tuple[str, ...]  # the class names, by label
    encoder: TextEncoder
    # By domain, its templates, with {} for the class name. Empty unless the method `reads_prompts`.
    prompts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
