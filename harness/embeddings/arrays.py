"""The arrays that trials read, each named by a hash of its content."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.embeddings.cache import EmbeddingCache, text_key
from harness.errors import InputError
from harness.images.collection import ImageSet
from harness.images.splits import SMALLEST_SPLIT, Image
from harness.labels import pack
from harness.names import fill
from harness.schema.manifest import CellPlan, Inputs
from landa import METHODS

# Texts are {"x"}; images are {"x", "y"}, and training images also have the mask "validation".
Block = dict[str, NDArray[Any]]
CLASS_NAME = "{}"


def templates(cell: CellPlan) -> list[str]:
    """Every template that the cell needs filled with each class."""
    control = [cell.control.prompt] if cell.control and cell.control.prompt else []
    return [CLASS_NAME, *cell.prompts.values(), *METHODS[cell.method].prompts, *control]


def require_parts(found: ImageSet, cells: Sequence[CellPlan]) -> None:
    """Refuse a domain that is too small for a part that some cell reads."""
    wanted = set()
    for cell in cells:
        validates = cell.space and cell.rule == "source_validation"
        parts = ("train", "test", "validation") if validates else ("train", "test")
        wanted |= {(source, part) for source in cell.sources for part in parts}
        wanted |= set() if cell.whole_target else {(cell.target, "test")}
        wanted |= {(cell.target, "train")} if cell.rule == "oracle" else set()
    if lacking := sorted(wanted - {(image.domain, image.part) for image in found.images}):
        raise InputError(
            *(
                f"{found.spec.name}: {domain} has too few images to have a {part} part; "
                f"a class is split only if it has {SMALLEST_SPLIT} different images or more"
                for domain, part in lacking
            )
        )


@dataclass
class Assembler:
    """Cuts one data set's embeddings under one backbone into `blocks`, which cells share."""

    images: ImageSet
    cache: EmbeddingCache
    blocks: dict[str, Block]
    members: dict[str, list[Image]]  # the images in each block
    _names: dict[tuple[str, ...], str] = field(default_factory=dict)

    def inputs(self, cell: CellPlan) -> Inputs:
        scored = ("train", "validation", "test") if cell.whole_target else ("test",)
        method = METHODS[cell.method]
        fitted = cell.sources if method.reads_images else ()
        prompts = cell.prompts if method.reads_prompts else {}
        train = {source: self._images(source, ("train", "validation")) for source in fitted}
        test = {source: self._images(source, ("test",)) for source in cell.sources}
        test[cell.target] = self._images(cell.target, scored)
        unrelated = cell.control.prompt if cell.control else None
        peeks = cell.rule == "oracle"
        return Inputs(
            train=train,
            test=test,
            text={domain: self._text(prompt) for domain, prompt in prompts.items()},
            class_text=self._text(CLASS_NAME),
            prompt_text={prompt: self._text(prompt) for prompt in method.prompts},
            labels={domain: pack(self.blocks[name]["y"]) for domain, name in test.items()},
            control_text=self._text(unrelated) if unrelated else None,
            peek=self._images(cell.target, ("train", "validation")) if peeks else None,
        )

    def image_block(self, domain: str, parts: Sequence[str]) -> Block:
        chosen = self._select(domain, parts)
        block: Block = {
            "x": self.cache.gather([image.digest for image in chosen]),
            "y": np.array([image.label for image in chosen], np.int64),
        }
        if "test" not in parts:
            block["validation"] = np.array([image.part == "validation" for image in chosen])
        return block

    def text_block(self, template: str) -> Block:
        keys = [text_key(fill(template, name)) for name in self.images.classes]
        return {"x": self.cache.gather(keys)}

    def _images(self, domain: str, parts: Sequence[str]) -> str:
        if (what := (domain, *parts)) not in self._names:
            self._names[what] = add_block(self.blocks, self.image_block(domain, parts))
            self.members[self._names[what]] = self._select(domain, parts)
        return self._names[what]

    def _select(self, domain: str, parts: Sequence[str]) -> list[Image]:
        return [i for i in self.images.images if i.domain == domain and i.part in parts]

    def _text(self, template: str) -> str:
        if (template,) not in self._names:
            self._names[template,] = add_block(self.blocks, self.text_block(template))
        return self._names[template,]


def add_block(blocks: dict[str, Block], block: Block) -> str:
    """Store `block` under its name, and return that."""
    content = hashlib.sha256()
    for key, array in sorted(block.items()):
        content.update(f"{key}{array.dtype.str}{array.shape}".encode())
        content.update(np.ascontiguousarray(array).data)
    blocks[name := content.hexdigest()[:32]] = block
    return name
