"""Building the arrays that trials read. Each is named by a hash of its content."""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.data import precomputed
from harness.data.collection import ImageSet
from harness.data.splits import SMALLEST_SPLIT, Image
from harness.embeddings.cache import Vectors
from harness.embeddings.copies import Copies
from harness.embeddings.prompts import CLASS_NAME, class_vectors, expand
from harness.embeddings.scenarios import (
    ScenarioImages,
    scenario_images,
    scenario_notes,
    target_images,
)
from harness.embeddings.shots import draw_shots
from harness.errors import InputError, abridge
from harness.generation.images import generated_for
from harness.labels import pack
from harness.spec.cell import CellPlan, Inputs, WordInputs
from harness.spec.fields import Prompts
from harness.store.digests import digest
from landa.task import CLIP_SCALE

# A block is a dict of arrays. Texts and unlabelled images have only "x", and labelled images have
# "x" and "y". The sources' training images also have the boolean mask "validation".
Block = dict[str, NDArray[Any]]
TRAINING = ("train", "validation")


def require_splits(found: ImageSet, cells: Sequence[CellPlan]) -> None:
    """Raise if a domain has too few images for a split that some cell reads."""
    parts = {(image.domain, image.part) for image in found.images}
    missing = {(source, "train") for cell in cells for source in cell.sources} - parts
    divided = cache(lambda target, whole: target_images(found.of(target), whole))
    for cell in cells:
        reads_target = cell.is_oracle or cell.sees_target
        if cell.blind and (reads_target or cell.point):
            who = "the oracle" if cell.is_oracle else "a curve" if cell.point else cell.label
            raise InputError(f"{who} needs images of {cell.target}, which has none; remove it")
        training, scored = divided(cell.target, cell.whole_target)
        if reads_target and not training:
            missing.add((cell.target, "train"))
        if not cell.blind and not scored:
            missing.add((cell.target, "test"))
    if missing:
        raise InputError(
            *(
                f"{found.spec.name}: {domain} has too few images to have a {part} part; "
                f"a class is split only if it has {SMALLEST_SPLIT} different images or more"
                + ". `whole_target: true` scores all of a target's images"
                * (part == "test")
                for domain, part in sorted(missing)
            )
        )


@dataclass
class Assembler:
    """Groups one data set's embeddings under one backbone into `blocks`, which cells share."""

    images: ImageSet
    cache: Vectors
    generated: Mapping[Path, ImageSet] = field(default_factory=dict)  # by folder
    has_text: bool = True
    logit_scale: float = CLIP_SCALE
    encoder: str = ""  # see `WordInputs`
    blocks: dict[str, Block] = field(default_factory=dict)
    members: dict[str, list[Image]] = field(default_factory=dict)  # by test block
    _names: dict[Hashable, str] = field(default_factory=dict)
    _scenarios: dict[str, ScenarioImages] = field(default_factory=dict)
    _trainings: dict[Hashable, dict[str, str]] = field(default_factory=dict)
    _shared: dict[str, int] = field(default_factory=dict)  # copies that trials omit, by scenario

    def inputs(self, cell: CellPlan) -> Inputs:
        """Build the blocks that `cell` reads, and return their names."""
        # A method that reads no images still needs these blocks if it has trials to score.
        fitted = cell.reads_images or cell.searched_trials
        draws = cell.seeds if cell.shots and cell.reads_images else ()
        prompts = cell.prompts if cell.reads_prompts else {}
        has_trials = cell.searched_trials or cell.is_calibrated
        train = self._training(cell) if fitted else {}
        for_trials = self._training(cell, for_trials=True) if has_trials else train
        test = {domain: self._test(cell, domain) for domain in self._scenario(cell).test}
        unrelated = cell.control.prompt if cell.control else None
        return Inputs(
            train=train,
            held_out={} if for_trials == train else for_trials,
            everything=self._everything(cell) if cell.has_final_fit else {},
            draws={seed: self._training(cell, seed) for seed in draws},
            test=test,
            text={domain: self._text(prompt) for domain, prompt in prompts.items()},
            class_text=self._text(CLASS_NAME),
            prompt_text={prompt: self._text(prompt) for prompt in cell.templates},
            labels={domain: pack(self.blocks[name]["y"]) for domain, name in test.items()},
            control_text=self._text(unrelated) if unrelated else None,
            peek=self._peek(cell) if cell.is_oracle else None,
            unlabelled=self._unlabelled(cell) if cell.sees_target else None,
            generated={to: self._generated(cell, to) for to in cell.restylings},
            logit_scale=self.logit_scale,
            words=self._words(prompts) if cell.reads_words else None,
            target_size=len(self.images.of(cell.target)) if cell.repetitions > 1 else None,
        )

    def for_repetition(self, number: int) -> "Assembler":
        """Return an assembler for a repetition's split, which adds to the same `blocks`."""
        if not number:
            return self
        shared = (self.cache, self.generated, self.has_text, self.logit_scale, self.encoder)
        return Assembler(self.images.for_repetition(number), *shared, self.blocks, self.members)

    def has_validation(self, cell: CellPlan) -> bool:
        """Whether any validation image is left, once the copies have been taken out."""
        training = self._scenario(cell).training
        return bool(cell.shots) or any(image.part == "validation" for image in training)

    @property
    def notes(self) -> Iterator[str]:
        """Describe the images that the cells so far leave out."""
        yield from scenario_notes(self.images, self._scenarios)
        if counts := [f"{count:,} in {name}" for name, count in self._shared.items() if count]:
            yield (
                f"{self.images.spec.name}: the search and the calibration also leave out the "
                f"copies of the images on which they are scored: {abridge(counts, 20)}."
            )

    def image_block(self, domain: str, parts: Sequence[str]) -> Block:
        """Return the embeddings and labels of a domain's images in the splits `parts`."""
        return self._labelled(self.select(domain, parts))

    def text_block(self, template: Prompts) -> Block:
        """Return the text embeddings of `template`, one row per class."""
        if not self.has_text:
            return {"x": np.empty((len(self.images.classes), 0), np.float32)}
        if path := self.images.spec.embeddings:
            return {"x": precomputed.read(path).text(str(template))}
        return {"x": class_vectors(self.cache, template, self.images.classes)}

    @cached_property
    def _copies(self) -> Copies:
        return Copies(self.cache)

    def _scenario(self, cell: CellPlan) -> ScenarioImages:
        if cell.scenario not in self._scenarios:  # A data set has one value of `whole_target`.
            self._scenarios[cell.scenario] = scenario_images(self.images, cell, self._copies)
        return self._scenarios[cell.scenario]

    def _training(self, cell: CellPlan, seed: int = 0, for_trials: bool = False) -> dict[str, str]:
        """Return each source's training block. With `shots`, every method gets the same draw."""
        what = (cell.scenario, cell.shots, seed, for_trials, for_trials and cell.is_oracle)
        if what in self._trainings:
            return self._trainings[what]
        scenario = self._scenario(cell)
        images = scenario.training
        if cell.shots:
            draw = f"{cell.scenario}/{self.images.spec.split_seed}/{seed}"
            by_source = ([i for i in images if i.domain == source] for source in cell.sources)
            images = [image for own in by_source for image in draw_shots(own, cell.shots, draw)]
        if for_trials:
            peeked, before = scenario.target_training if cell.is_oracle else (), len(images)
            images = self._copies.in_one_place(self._copies.without(images, peeked))
            count = max(before - len(images), self._shared.get(cell.scenario, 0))
            self._shared[cell.scenario] = count
        self._trainings[what] = {s: self._source(cell, s, images) for s in cell.sources}
        return self._trainings[what]

    def _everything(self, cell: CellPlan) -> dict[str, str]:
        """Return a block of each source's training and test images together."""
        if (what := ("everything", cell.sources)) not in self._trainings:
            given = [image for source in cell.sources for image in self.images.of(source)]
            images = self._copies.consistently_labelled(given)
            self._trainings[what] = {s: self._source(cell, s, images) for s in cell.sources}
        return self._trainings[what]

    def _source(self, cell: CellPlan, source: str, images: Sequence[Image]) -> str:
        own = [image for image in images if image.domain == source]
        if not any(image.part == "train" for image in own):
            raise InputError(
                f"{self.images.spec.name}: in {cell.scenario}, {source} has nothing to train on: "
                "its training images are all copies of test images, of another domain's images, or "
                "of images with another label. Remove the copies, or that source"
            )
        # Scenarios that leave out the same images of a source share its block.
        what = ("training", digest([(image.digest, image.label, image.part) for image in own]))
        return self._block_name(what, lambda: self._with_validation(own))

    def _with_validation(self, images: Sequence[Image]) -> Block:
        mask = np.array([image.part == "validation" for image in images])
        return self._labelled(images) | {"validation": mask}

    def _test(self, cell: CellPlan, domain: str) -> str:
        images = self._scenario(cell).test[domain]
        what = ("test", domain, domain == cell.target)
        name = self._block_name(what, lambda: self._labelled(images))
        self.members.setdefault(name, images)
        return name

    def _peek(self, cell: CellPlan) -> str:
        images = self._scenario(cell).target_training
        return self._block_name(("peek", cell.target), lambda: self._with_validation(images))

    def _unlabelled(self, cell: CellPlan) -> str:
        # Sort by digest. Other blocks are sorted by class, which would leak the labels.
        digests = sorted(image.digest for image in self._scenario(cell).target_training)
        what = ("unlabelled", cell.target)
        return self._block_name(what, lambda: {"x": self.cache.gather(digests)})

    def _generated(self, cell: CellPlan, target: str) -> str:
        assert cell.generated
        made, scenario = self.generated[cell.generated], self._scenario(cell)

        def make() -> Block:
            # Besides the test images, a trial scores the domain whose style these images have.
            scored = [*self.images.of(target), *(i for own in scenario.test.values() for i in own)]
            own = generated_for(made, self.images, target, cell, [*scored, *scenario.copied])
            if not (own := self._copies.without(own, scored)):
                raise InputError(f"{made.root}: its images of {target} are all copies of real ones")
            return self._labelled(own)

        what = ("generated", cell.generated, cell.per_pair, target, cell.scenario)
        return self._block_name(what, make)

    def _words(self, prompts: Mapping[str, Prompts]) -> WordInputs:
        templates = {domain: expand(own) for domain, own in prompts.items()}
        return WordInputs(encoder=self.encoder, classes=self.images.classes, prompts=templates)

    def _text(self, template: Prompts) -> str:
        return self._block_name(("text", template), lambda: self.text_block(template))

    def _block_name(self, what: Hashable, make: Callable[[], Block]) -> str:
        if what not in self._names:
            self._names[what] = add_block(self.blocks, make())
        return self._names[what]

    def select(self, domain: str, parts: Sequence[str]) -> list[Image]:
        return [image for image in self.images.of(domain) if image.part in parts]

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
