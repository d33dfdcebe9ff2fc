"""Building the arrays that trials read. Each is named by a hash of its content."""

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.data import precomputed
from harness.data.collection import ImageSet
from harness.data.generated import generated_for
from harness.data.splits import SMALLEST_SPLIT, Image
from harness.embeddings.cache import Vectors
from harness.embeddings.prompts import CLASS_NAME, class_vectors
from harness.embeddings.shots import draw_shots
from harness.errors import InputError
from harness.labels import pack
from harness.schema.cell import CellPlan, Inputs
from harness.schema.sweep_file import Prompts

# A block is a dict of arrays. Texts and unlabelled images have only "x", and labelled images have
# "x" and "y". The sources' training images also have the boolean mask "validation".
Block = dict[str, NDArray[Any]]
TRAINING = ("train", "validation")


def require_splits(found: ImageSet, cells: Sequence[CellPlan]) -> None:
    """Raise if a domain has too few images for a split that some cell reads."""
    wanted = set()
    for cell in cells:
        reads_target = cell.is_oracle or cell.sees_target
        if cell.blind and (reads_target or cell.point):
            who = "the oracle" if cell.is_oracle else "a curve" if cell.point else cell.label
            raise InputError(f"{who} needs images of {cell.target}, which has none; remove it")
        wanted |= {(source, "train") for source in cell.sources}
        wanted |= set() if cell.whole_target or cell.blind else {(cell.target, "test")}
        wanted |= {(cell.target, "train")} if reads_target else set()
    if missing := sorted(wanted - {(image.domain, image.part) for image in found.images}):
        raise InputError(
            *(
                f"{found.spec.name}: {domain} has too few images to have a {part} part; "
                f"a class is split only if it has {SMALLEST_SPLIT} different images or more"
                + ". `whole_target: true` scores all of a target's images"
                * (part == "test")
                for domain, part in missing
            )
        )


@dataclass
class Assembler:
    """Groups one data set's embeddings under one backbone into `blocks`, which cells share."""

    images: ImageSet
    cache: Vectors
    generated: Mapping[Path, ImageSet] = field(default_factory=dict)  # by folder
    has_text: bool = True
    blocks: dict[str, Block] = field(default_factory=dict, init=False)
    members: dict[str, list[Image]] = field(default_factory=dict, init=False)  # images by block
    _names: dict[Hashable, str] = field(default_factory=dict)

    def inputs(self, cell: CellPlan) -> Inputs:
        """Build the blocks that `cell` reads, and return their names."""
        # A method that reads no images still needs these blocks if it has trials to score.
        fitted = cell.reads_images or cell.searched_trials
        draws = cell.seeds if cell.shots and cell.reads_images else ()
        prompts = cell.prompts if cell.reads_prompts else {}
        test = {s: self._images(s, ("test",)) for s in cell.sources if s in self._tested}
        if not cell.blind:
            scored = (*TRAINING, "test") if cell.whole_target else ("test",)
            test[cell.target] = self._images(cell.target, scored)
        unrelated = cell.control.prompt if cell.control else None
        return Inputs(
            train=self._training(cell) if fitted else {},
            held_out=self._training(cell) if cell.is_calibrated and not fitted else {},
            draws={seed: self._training(cell, seed) for seed in draws},
            test=test,
            text={domain: self._text(prompt) for domain, prompt in prompts.items()},
            class_text=self._text(CLASS_NAME),
            prompt_text={prompt: self._text(prompt) for prompt in cell.templates},
            labels={domain: pack(self.blocks[name]["y"]) for domain, name in test.items()},
            control_text=self._text(unrelated) if unrelated else None,
            peek=self._images(cell.target, TRAINING) if cell.is_oracle else None,
            unlabelled=self._unlabelled(cell.target) if cell.sees_target else None,
            generated={to: self._generated(cell, to) for to in cell.restylings},
        )

    def image_block(self, domain: str, parts: Sequence[str]) -> Block:
        """Return the embeddings and labels of a domain's images in the splits `parts`."""
        chosen = self.select(domain, parts)
        return self._labelled(chosen) if "test" in parts else self._with_validation(chosen)

    def text_block(self, template: Prompts) -> Block:
        """Return the text embeddings of `template`, one row per class."""
        if not self.has_text:
            return {"x": np.empty((len(self.images.classes), 0), np.float32)}
        if path := self.images.spec.embeddings:
            return {"x": precomputed.read(path).text(str(template))}
        return {"x": class_vectors(self.cache, template, self.images.classes)}

    @cached_property
    def _tested(self) -> set[str]:
        return {image.domain for image in self.images.images if image.part == "test"}

    def _training(self, cell: CellPlan, seed: int = 0) -> dict[str, str]:
        """Return each source's training block. With `shots`, every method gets the same draw."""
        if not (shots := cell.shots):
            return {source: self._images(source, TRAINING) for source in cell.sources}
        draw = f"{cell.scenario}/{self.images.spec.split_seed}/{seed}"

        def drawn(source: str) -> Block:
            return self._with_validation(draw_shots(self.select(source, TRAINING), shots, draw))

        return {
            s: self._block_name(("shots", s, shots, draw), partial(drawn, s)) for s in cell.sources
        }

    def _with_validation(self, images: Sequence[Image]) -> Block:
        mask = np.array([image.part == "validation" for image in images])
        return self._labelled(images) | {"validation": mask}

    def _images(self, domain: str, parts: Sequence[str]) -> str:
        name = self._block_name(("images", domain, parts), lambda: self.image_block(domain, parts))
        if name not in self.members:
            self.members[name] = self.select(domain, parts)
        return name

    def _unlabelled(self, domain: str) -> str:
        # Sort by digest. Other blocks are sorted by class, which would leak the labels.
        digests = sorted(image.digest for image in self.select(domain, TRAINING))
        return self._block_name(("unlabelled", domain), lambda: {"x": self.cache.gather(digests)})

    def _generated(self, cell: CellPlan, target: str) -> str:
        assert cell.generated
        made = self.generated[cell.generated]
        what = ("generated", cell.generated, cell.per_pair, target, cell.restylings[target])
        return self._block_name(
            what, lambda: self._labelled(generated_for(made, self.images, target, cell))
        )

    def _text(self, template: Prompts) -> str:
        return self._block_name(("text", template), lambda: self.text_block(template))

    def _block_name(self, what: Hashable, make: Callable[[], Block]) -> str:
        if what not in self._names:
            self._names[what] = add_block(self.blocks, make())
        return self._names[what]

    def select(self, domain: str, parts: Sequence[str]) -> list[Image]:
        return [i for i in self.images.images if i.domain == domain and i.part in parts]

    def _labelled(self, images: Sequence[Image]) -> Block:
        return {
            "x": self.cache.gather([image.digest for image in images]),
            "y": np.array([image.label for image in images], np.int64),
        }


def add_block(blocks: dict[str, Block], block: Block) -> str:
    """Store `block` in `blocks` under a hash of its content, and return that hash."""
    content = hashlib.sha256()
    for key, array in sorted(block.items()):
        content.update(f"{key}{array.dtype.str}{array.shape}".encode())
        content.update(np.ascontiguousarray(array).ravel().data)
    blocks[name := content.hexdigest()[:32]] = block
    return name
