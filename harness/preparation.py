"""The stages before the trials: find the images and the weights, embed, write the manifest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

from harness.cluster import Cluster
from harness.downloads import Counter
from harness.downloads.needs import Need
from harness.embeddings import zero_shot_check
from harness.embeddings.arrays import Assembler, Block, require_parts, templates
from harness.embeddings.cache import EmbeddingCache
from harness.embeddings.checkpoints import Checkpoint, resolve
from harness.embeddings.filling import fill_cache
from harness.errors import Problems
from harness.images import record
from harness.images.collection import ImageSet, load_images
from harness.images.completeness import is_standard
from harness.images.splits import Image
from harness.names import fill
from harness.plan import Part, all_cells, compared_method, idle_searches
from harness.schema.manifest import Cell, CellPlan, Compute, Manifest
from harness.schema.sweep_file import Backbone
from harness.storage import Workdir, write_atomically

LIBRARIES = ("landa", "torch", "open_clip_torch", "POT", "optuna", "ray", "mlflow", "numpy")


def needs(parts: Sequence[Part]) -> dict[str, Need]:
    """Each data set, by name, with the domains that some cell reads."""
    domains: dict[str, set[str]] = {}
    for cell in (cell for part in parts for cell in part.cells):
        domains.setdefault(cell.dataset, set()).update(cell.prompts)
    return {p.dataset.name: Need(p.dataset, sorted(domains[p.dataset.name])) for p in parts}


def backbones(parts: Sequence[Part]) -> dict[str, Backbone]:
    return {label: backbone for part in parts for label, backbone in part.backbones.items()}


def find_images(parts: Sequence[Part], problems: Problems) -> dict[str, ImageSet]:
    """Each data set, by name."""
    paths, found = {part.dataset.name: part.path for part in parts}, {}
    for name, need in needs(parts).items():
        with problems.collect(f"{paths[name]}: "):
            found[name] = load_images(need.dataset, need.domains)
            cells = [cell for part in parts for cell in part.cells if cell.dataset == name]
            require_parts(found[name], cells)
    return found


def find_weights(wanted: dict[str, Backbone], problems: Problems) -> dict[str, Checkpoint]:
    """Each backbone, by label. Stops at the first that fails: the rest would say the same."""
    found = {}
    for label, backbone in wanted.items():
        with problems.collect(f"backbone {label}: "):
            found[label] = resolve(backbone)
        if label not in found:
            break
    return found


@dataclass(frozen=True)
class Group:
    """The cells of one data set under one backbone, and all that they need embedded."""

    dataset: str
    backbone: str
    plans: list[CellPlan]
    cache: EmbeddingCache
    images: list[Image]
    texts: list[str]
    known: zero_shot_check.KnownFigure | None


@dataclass
class Preparation:
    name: str
    parts: Sequence[Part]
    images: dict[str, ImageSet]
    weights: dict[str, Checkpoint]
    blocks: dict[str, Block] = field(default_factory=dict)  # the arrays that cells name
    members: dict[str, list[Image]] = field(default_factory=dict)  # the images in each
    _checks: dict[str, bool] = field(default_factory=dict)  # of zero-shot: whether each passed

    def groups(self, compute: Compute) -> Iterator[Group]:
        """Those whose images and weights have been found."""
        grouped: dict[tuple[str, str], list[CellPlan]] = {}
        for plan in all_cells(self.parts):
            if plan.dataset in self.images and plan.backbone in self.weights:
                grouped.setdefault((plan.dataset, plan.backbone), []).append(plan)
        for (dataset, backbone), plans in grouped.items():
            found = self.images[dataset]
            domains = {domain for plan in plans for domain in plan.prompts}
            known = zero_shot_check.known_figure(found.spec, plans[0].paper_backbone, domains)
            prompts = {template for plan in plans for template in templates(plan)}
            prompts |= {known.template} if known else set()
            yield Group(
                dataset,
                backbone,
                plans,
                EmbeddingCache(self.weights[backbone].fingerprint(), compute.precision),
                [image for image in found.images if image.domain in domains],
                [fill(prompt, name) for prompt in sorted(prompts) for name in found.classes],
                known,
            )

    def embed(
        self, compute: Compute, cluster: Cluster, counter: Counter, warn: Callable[[str], None]
    ) -> list[Cell]:
        cells, problems = [], Problems()
        for group in self.groups(compute):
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
        assembler = Assembler(found, group.cache, self.blocks, self.members)
        if group.known:
            passed, sentence = zero_shot_check.check(group.known, assembler, group.backbone)
            self._checks[sentence] = passed
            if not passed:
                warn(sentence)
        standard = is_standard(found)
        return [
            Cell(
                **dict(plan), inputs=assembler.inputs(plan), compute=compute, standard_data=standard
            )
            for plan in group.plans
        ]

    def record(self, cells: Sequence[Cell], workdir: Workdir) -> Manifest:
        for dataset, found in self.images.items():
            write_atomically(workdir.splits(self.name, dataset), record.splits_csv(found))
        described = (line for found in self.images.values() for line in record.describe(found))
        manifest = Manifest(
            name=self.name,
            notes=tuple(dict.fromkeys(note for note in self._notes() if note)),
            data=(*described, *(check for check, passed in self._checks.items() if passed)),
            classes={dataset: found.classes for dataset, found in self.images.items()},
            compare=compared_method(self.parts),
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
        yield from idle_searches(all_cells(self.parts))
        for found in self.images.values():
            yield from record.warnings(found)
