"""Embed the images and prompts that are not cached, and build each cell's arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from harness.data import precomputed
from harness.data.collection import ImageSet
from harness.data.completeness import is_standard
from harness.data.splits import Image
from harness.embeddings import zero_shot_check
from harness.embeddings.arrays import TRAINING, Assembler, Block, require_splits
from harness.embeddings.cache import EmbeddingCache, Shard, Vectors
from harness.embeddings.chance_check import chance_warnings
from harness.embeddings.embed_missing import contents_of, embed_missing, missing
from harness.embeddings.prompts import templates
from harness.embeddings.text_length import require_whole_texts
from harness.errors import Problems
from harness.execution.backend import Backend
from harness.models.card import Origin
from harness.pipeline.cells import restrict_to_images, small_source_notes
from harness.pipeline.display import Display
from harness.pipeline.rerun import Reruns
from harness.pipeline.resources import Resources
from harness.spec.cell import Cell, CellPlan, Compute, Inputs
from harness.spec.names import fill_prompt


@dataclass(frozen=True)
class Group:
    """The cells that share a data set and a backbone, with the images and texts to embed."""

    dataset: str
    backbone: str
    plans: list[CellPlan]
    cache: Vectors
    images: list[Image]
    texts: list[str]
    known: zero_shot_check.KnownFigure | None

    @property
    def missing(self) -> tuple[dict[str, Path | bytes], dict[str, str]]:
        """The images and the texts that the cache lacks."""
        return missing(self.cache, contents_of(self.images, self.texts))


@dataclass(frozen=True)
class Embedded:
    """A fully embedded group: its cells' plans and the arrays that they read."""

    inputs: list[tuple[CellPlan, Inputs]]
    is_standard: bool  # True for a complete built-in data set with its standard split
    blocks: dict[str, Block]  # the arrays, by the names used in the cells' inputs
    members: dict[str, list[Image]]  # the images in each array of test images
    unreadable: dict[str, str]  # why an image could not be decoded, by its digest
    origin: Origin
    d: int  # the embedding dimension
    check: zero_shot_check.Outcome | None
    warnings: list[str]  # about copies, the class names, the prompts and very small sources


@dataclass(frozen=True)
class Prepared:
    """The embedded cells and their arrays, ready for the trials."""

    resources: Resources
    embedded: dict[tuple[str, str], Embedded]  # by data set and backbone
    unembedded: list[Group]  # empty except in a dry run
    cells: list[Cell]
    embedding: Compute  # the backbones' device and precision

    @property
    def blocks(self) -> dict[str, Block]:
        return {name: b for group in self.embedded.values() for name, b in group.blocks.items()}

    @property
    def members(self) -> dict[str, list[Image]]:
        return {name: m for group in self.embedded.values() for name, m in group.members.items()}

    @cached_property
    def images(self) -> dict[str, ImageSet]:
        """Each data set by name, without the images that could not be decoded."""
        return {name: self._readable(found) for name, found in self.resources.images.items()}

    @property
    def generated(self) -> list[ImageSet]:
        """Each set of generated images, without those that could not be decoded."""
        return [self._readable(found) for found in self.resources.generated.values()]

    def _readable(self, found: ImageSet) -> ImageSet:
        groups = self.embedded.values()
        return found.without({key: why for g in groups for key, why in g.unreadable.items()})


def prepare(
    resources: Resources,
    compute: Compute,
    backend: Backend | None,
    display: Display,
    reruns: Reruns | None = None,
    embedding: Compute | None = None,
) -> Prepared:
    """Embed whatever is missing from the cache, and build every cell with its arrays.

    The trials use `compute`, and so do the backbones unless `embedding` is given.
    If `backend` is None, nothing is embedded and incomplete groups are listed in `unembedded`.
    """
    embedded, unembedded, embedding = {}, [], embedding or compute
    for group in groups(resources, embedding):
        if any(group.missing):
            if backend is None:
                unembedded.append(group)
                continue
            embed_group(group, resources, embedding, backend, display)
        embedded[group.dataset, group.backbone] = done = _assemble(group, resources)
        if done.check and not done.check.passed:
            display.warn(done.check.sentence)
        for warning in done.warnings:
            display.warn(warning)
    planned = [pair for group in embedded.values() for pair in group.inputs]
    rerun_times = reruns.times(resources.plan.name, planned) if reruns else {}
    cells = [
        Cell(
            **dict(plan),
            inputs=inputs,
            compute=compute,
            standard_data=group.is_standard and not plan.shots,
            rerun=rerun_times.get(plan.identity),
        )
        for group in embedded.values()
        for plan, inputs in group.inputs
    ]
    return Prepared(resources, embedded, unembedded, cells, embedding)


def groups(resources: Resources, compute: Compute) -> Iterator[Group]:
    """Group the cells by data set and backbone, skipping groups that lack images or weights."""
    for (dataset, backbone), plans in resources.groups.items():
        if not (found := resources.images.get(dataset)):
            continue
        if path := found.spec.embeddings:
            yield Group(dataset, backbone, plans, _precomputed_vectors(path), [], [], None)
        elif backbone in resources.weights:
            yield _group_to_embed(resources, plans, compute)


def _group_to_embed(resources: Resources, plans: list[CellPlan], compute: Compute) -> Group:
    dataset, backbone = plans[0].dataset, plans[0].backbone
    found, domains = resources.images[dataset], {d for plan in plans for d in plan.prompts}
    known = zero_shot_check.known_figure(found.spec, plans[0].paper_backbone, domains)
    prompts = {template for plan in plans for template in templates(plan)}
    prompts |= {known.template} if known else set()
    texts = [fill_prompt(prompt, name) for prompt in sorted(prompts) for name in found.classes]
    images = [image for image in found.images if image.domain in domains]
    for folder in dict.fromkeys(plan.generated for plan in plans if plan.generated):
        images += resources.generated[dataset, folder].images
    texts = texts if resources.plan.has_text(dataset, backbone) else []
    require_whole_texts(weights := resources.weights[backbone], backbone, texts)
    vectors = EmbeddingCache(weights.fingerprint(), compute.precision, compute.device)
    return Group(dataset, backbone, plans, vectors, images, texts, known)


def _precomputed_vectors(path: Path) -> Vectors:
    vectors = Vectors()
    arrays = precomputed.read(path)
    for domain, (x, _) in arrays.images.items():
        vectors.add(Shard(arrays.keys[domain], x))
    return vectors


def embed_group(
    group: Group, resources: Resources, compute: Compute, backend: Backend, display: Display
) -> None:
    """Add the group's missing images and texts to its cache."""
    problems, weights = Problems(), resources.weights[group.backbone]
    progress = display.counter(f"Embedding {group.dataset} with {group.backbone}")
    encode = partial(backend.embed, weights, compute)
    on_busy = partial(display.warn, "Waiting for another sweep that is embedding.")
    with problems.collect(f"backbone {group.backbone}: "):
        embed_missing(
            group.cache, contents_of(group.images, group.texts), encode, on_busy, progress
        )
    problems.raise_if_any()


def _assemble(group: Group, resources: Resources) -> Embedded:
    unreadable = dict(group.cache.unreadable)
    found = resources.images[group.dataset].without(unreadable)
    generated = {
        folder: images.without(unreadable)
        for (dataset, folder), images in resources.generated.items()
        if dataset == group.dataset
    }
    has_text = resources.plan.has_text(group.dataset, group.backbone)
    if path := found.spec.embeddings:
        backbone, fingerprint, scale, encoder = None, None, precomputed.read(path).logit_scale, ""
    else:
        backbone, weights = (
            resources.plan.backbones[group.backbone],
            resources.weights[group.backbone],
        )
        fingerprint, scale, encoder = (
            weights.fingerprint(),
            weights.logit_scale(),
            weights.text_key(),
        )
    assembler = Assembler(found, group.cache, generated, has_text, scale, encoder)
    repeated = cache(assembler.for_repetition)
    plans = restrict_to_images(
        group.plans, found, lambda p: repeated(p.repetition).has_validation(p)
    )
    require_splits(found, plans)
    inputs, problems = [], Problems()
    for plan in plans:
        with problems.collect():
            inputs.append((plan, repeated(plan.repetition).inputs(plan)))
    problems.raise_if_any()

    warnings = [*assembler.notes, *small_source_notes(plans, found)]
    if has_text:
        prompts = {source: plan.prompts[source] for plan in plans for source in plan.sources}
        warnings += chance_warnings(assembler, prompts, group.backbone)
    known = group.known
    return Embedded(
        inputs,
        is_standard(found),
        assembler.blocks,
        assembler.members,
        unreadable,
        Origin(
            backbone=backbone,
            fingerprint=fingerprint,
            class_folders=found.folders,
            labels=None if found.labels == (found.folders or found.classes) else found.labels,
            pixel_range=found.pixel_range,
        ),
        d=group.cache.gather([assembler.select(plans[0].sources[0], TRAINING)[0].digest]).shape[1],
        check=zero_shot_check.check(known, assembler, group.backbone) if known else None,
        warnings=warnings,
    )
