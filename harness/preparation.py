"""The stages before the trials: embed what has been found, and write the manifest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from harness.cluster import Cluster
from harness.downloads import Counter
from harness.embeddings import zero_shot_check
from harness.embeddings.arrays import Assembler, Block, require_parts
from harness.embeddings.cache import EmbeddingCache, Shard, Vectors
from harness.embeddings.checkpoints import Checkpoint
from harness.embeddings.filling import fill_cache
from harness.embeddings.prompts import templates
from harness.errors import Problems
from harness.finding import backbones, settled
from harness.images import precomputed, record
from harness.images.collection import ImageSet
from harness.images.completeness import is_standard
from harness.images.splits import Image
from harness.models.card import Origin
from harness.names import fill
from harness.plan import (
    Part,
    all_cells,
    compared_method,
    has_text,
    idle_searches,
    left_out,
    main_comparisons,
)
from harness.schema.manifest import Cell, CellPlan, Compute, Manifest
from harness.storage import Workdir, write_atomically

LIBRARIES = ("landa", "torch", "open_clip_torch", "POT", "optuna", "ray", "mlflow", "numpy")


@dataclass(frozen=True)
class Group:
    """The cells of one data set under one backbone, and all that they need embedded."""

    dataset: str
    backbone: str
    plans: list[CellPlan]
    cache: Vectors
    images: list[Image]
    texts: list[str]
    known: zero_shot_check.KnownFigure | None


@dataclass
class Preparation:
    name: str
    parts: Sequence[Part]
    images: dict[str, ImageSet]
    weights: dict[str, Checkpoint]
    generated: dict[tuple[str, Path], ImageSet] = field(default_factory=dict)
    blocks: dict[str, Block] = field(default_factory=dict)  # the arrays that cells name
    members: dict[str, list[Image]] = field(default_factory=dict)  # the images in each
    # By data set and backbone, each with the size of its embeddings.
    origins: dict[tuple[str, str], tuple[Origin, int]] = field(default_factory=dict)
    _checks: dict[str, bool] = field(default_factory=dict)  # of zero-shot: whether each passed

    def groups(self, compute: Compute) -> Iterator[Group]:
        """Those whose images and weights have been found."""
        grouped: dict[tuple[str, str], list[CellPlan]] = {}
        for plan in all_cells(self.parts):
            if plan.dataset in self.images:
                grouped.setdefault((plan.dataset, plan.backbone), []).append(plan)
        for (dataset, backbone), plans in grouped.items():
            found = self.images[dataset]
            plans = settled(plans, found)
            if found.spec.embeddings:
                yield Group(dataset, backbone, plans, _given(found.spec.embeddings), [], [], None)
            elif backbone in self.weights:
                yield self._to_embed(found, backbone, plans, compute)

    def _to_embed(
        self, found: ImageSet, backbone: str, plans: list[CellPlan], compute: Compute
    ) -> Group:
        dataset, domains = found.spec.name, {domain for plan in plans for domain in plan.prompts}
        known = zero_shot_check.known_figure(found.spec, plans[0].paper_backbone, domains)
        prompts = {template for plan in plans for template in templates(plan)}
        prompts |= {known.template} if known else set()
        texts = [fill(prompt, name) for prompt in sorted(prompts) for name in found.classes]
        images = [image for image in found.images if image.domain in domains]
        for folder in dict.fromkeys(plan.generated for plan in plans if plan.generated):
            images += self.generated[dataset, folder].images
        cache = EmbeddingCache(self.weights[backbone].fingerprint(), compute.precision)
        reads = has_text(found.spec, backbones(self.parts)[backbone])
        return Group(dataset, backbone, plans, cache, images, texts if reads else [], known)

    def embed(
        self, compute: Compute, cluster: Cluster, counter: Counter, warn: Callable[[str], None]
    ) -> list[Cell]:
        cells, problems = [], Problems()
        for group in self.groups(compute):
            if isinstance(group.cache, EmbeddingCache):
                progress = counter(f"Embedding {group.dataset} with {group.backbone}")
                with problems.collect(f"backbone {group.backbone}: "):
                    weights = self.weights[group.backbone]
                    fill_cache(
                        group.cache, weights, group.images, group.texts, compute, cluster, progress
                    )
            problems.raise_if_any()
            cells += self.assemble(group, compute, warn)
        return cells

    def assemble(self, group: Group, compute: Compute, warn: Callable[[str], None]) -> list[Cell]:
        """The cells of a group that is wholly embedded, with their inputs in `blocks`."""
        found = self.images[group.dataset].without(group.cache.unreadable)
        self.images[group.dataset] = found
        require_parts(found, group.plans)
        for key, images in self.generated.items():
            self.generated[key] = images.without(group.cache.unreadable)
        made = {to: own for (name, to), own in self.generated.items() if name == group.dataset}
        backbone = None if found.spec.embeddings else backbones(self.parts)[group.backbone]
        reads = has_text(found.spec, backbone)
        assembler = Assembler(found, group.cache, self.blocks, self.members, made, reads)
        if group.known:
            passed, sentence = zero_shot_check.check(group.known, assembler, group.backbone)
            self._checks[sentence] = passed
            if not passed:
                warn(sentence)
        standard = is_standard(found)
        cells, problems = [], Problems()
        for plan in group.plans:
            with problems.collect():
                inputs = assembler.inputs(plan)
                cells.append(
                    Cell(**dict(plan), inputs=inputs, compute=compute, standard_data=standard)
                )
        problems.raise_if_any()
        fingerprint = self.weights[group.backbone].fingerprint() if backbone else None
        origin = Origin(backbone=backbone, fingerprint=fingerprint, class_folders=found.folders)
        d = self.blocks[cells[0].inputs.test[cells[0].sources[0]]]["x"].shape[1]
        self.origins[group.dataset, group.backbone] = origin, d
        return cells

    def record(self, cells: Sequence[Cell], workdir: Workdir) -> Manifest:
        for dataset, found in self.images.items():
            write_atomically(workdir.splits(self.name, dataset), record.splits_csv(found))
        described = [line for found in self.images.values() for line in record.describe(found)]
        described += map(record.describe_generated, self.generated.values())
        manifest = Manifest(
            name=self.name,
            notes=tuple(dict.fromkeys(note for note in self._notes() if note)),
            data=(*described, *(check for check, passed in self._checks.items() if passed)),
            classes={dataset: found.classes for dataset, found in self.images.items()},
            compare=compared_method(self.parts),
            main_comparisons=main_comparisons(self.parts),
            versions={library: version(library) for library in LIBRARIES},
            cells=tuple(cells),
        )
        manifest.save(workdir.manifest(self.name))
        return manifest

    def _notes(self) -> Iterator[str]:
        yield from (check for check, passed in self._checks.items() if not passed)
        for part in self.parts:
            yield part.file.note
            yield from (f"{label}: {b.note}" for label, b in part.backbones.items() if b.note)
        yield from (*idle_searches(all_cells(self.parts)), *left_out(self.parts))
        for found in self.images.values():
            yield from record.warnings(found)


def _given(path: Path) -> Vectors:
    vectors = Vectors()
    for x, _ in precomputed.read(path).images.values():
        vectors.add(Shard(list(map(precomputed.row_key, x)), x))
    return vectors
