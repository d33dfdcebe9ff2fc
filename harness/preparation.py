"""The stages before the trials: find the images and the weights, embed, write the manifest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version

from harness.cluster import Cluster
from harness.embeddings.arrays import Assembler, Block, templates
from harness.embeddings.cache import EmbeddingCache
from harness.embeddings.checkpoints import Checkpoint, resolve
from harness.embeddings.filling import fill_cache
from harness.errors import Problems
from harness.images import record
from harness.images.collection import ImageSet, load_images
from harness.names import fill
from harness.plan import Part, all_cells
from harness.schema.manifest import Cell, CellPlan, Compute, Manifest
from harness.storage import Workdir, write_atomically

LIBRARIES = ("landa", "torch", "open_clip_torch", "POT", "optuna", "ray", "mlflow", "numpy")


def find_images(parts: Sequence[Part], problems: Problems) -> dict[str, ImageSet]:
    """Each data set, by name."""
    cells, found = all_cells(parts), {}
    for name, part in {part.dataset.name: part for part in parts}.items():
        domains = {domain for cell in cells if cell.dataset == name for domain in cell.prompts}
        with problems.collect(f"{part.path}: "):
            found[name] = load_images(part.dataset, domains)
    return found


def find_weights(parts: Sequence[Part], problems: Problems) -> dict[str, Checkpoint]:
    """Each backbone, by label. Stops at the first that fails: the rest would say the same."""
    found = {}
    for label, backbone in {k: v for part in parts for k, v in part.backbones.items()}.items():
        with problems.collect(f"backbone {label}: "):
            found[label] = resolve(backbone)
        if label not in found:
            break
    return found


@dataclass
class Preparation:
    name: str
    parts: Sequence[Part]
    images: dict[str, ImageSet]
    weights: dict[str, Checkpoint]

    def embed(
        self,
        compute: Compute,
        cluster: Cluster,
        counter: Callable[[str], Callable[[int, int], None]],
    ) -> tuple[list[Cell], dict[str, Block]]:
        """The cells, with their inputs named, and the arrays that go by those names."""
        groups: dict[tuple[str, str], list[CellPlan]] = {}
        for plan in all_cells(self.parts):
            groups.setdefault((plan.dataset, plan.backbone), []).append(plan)
        cells, problems = [], Problems()
        blocks: dict[str, Block] = {}
        for (dataset, backbone), plans in groups.items():
            checkpoint, found = self.weights[backbone], self.images[dataset]
            cache = EmbeddingCache(checkpoint.fingerprint(), compute.precision)
            domains = {domain for plan in plans for domain in plan.prompts}
            images = [image for image in found.images if image.domain in domains]
            prompts = sorted({template for plan in plans for template in templates(plan)})
            texts = [fill(prompt, name) for prompt in prompts for name in found.classes]
            progress = counter(f"Embedding {dataset} with {backbone}")
            with problems.collect(f"backbone {backbone}: "):
                fill_cache(cache, checkpoint, images, texts, compute, cluster, progress)
            problems.raise_if_any()
            self.images[dataset] = found.without(cache.unreadable)
            assembler = Assembler(self.images[dataset], cache, blocks)
            cells += [Cell(**dict(p), inputs=assembler.inputs(p), compute=compute) for p in plans]
        return cells, blocks

    def record(self, cells: Sequence[Cell], workdir: Workdir) -> Manifest:
        for dataset, found in self.images.items():
            write_atomically(workdir.splits(self.name, dataset), record.splits_csv(found))
        manifest = Manifest(
            name=self.name,
            notes=tuple(dict.fromkeys(note for note in self._notes() if note)),
            data=tuple(line for found in self.images.values() for line in record.describe(found)),
            versions={library: version(library) for library in LIBRARIES},
            cells=tuple(cells),
        )
        manifest.save(workdir.manifest(self.name))
        return manifest

    def _notes(self) -> Iterator[str]:
        for part in self.parts:
            yield part.file.note
            yield from (f"{label}: {b.note}" for label, b in part.backbones.items() if b.note)
        for found in self.images.values():
            yield from record.warnings(found)
