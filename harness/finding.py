"""Finding what a sweep's cells need on this machine: images, generated images and weights."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from harness.downloads.needs import Need
from harness.embeddings.arrays import require_parts
from harness.embeddings.checkpoints import Checkpoint, resolve
from harness.errors import Problems
from harness.images import precomputed
from harness.images.catalog import CATALOG
from harness.images.collection import ImageSet, load_images
from harness.images.generated import load_generated, load_made
from harness.plan import Part
from harness.schema.manifest import CellPlan
from harness.schema.sweep_file import PRECOMPUTED, Backbone


def needs(parts: Sequence[Part]) -> dict[str, Need]:
    """Each data set, by name, with the domains that some cell reads."""
    found = {}
    for name, dataset in {part.dataset.name: part.dataset for part in parts if part.cells}.items():
        cells = [cell for part in parts for cell in part.cells if cell.dataset == name]
        domains = {domain for cell in cells for domain in cell.prompts}
        known = CATALOG[name].prompts if name in CATALOG else {}
        optional = domains - known.keys() - {source for cell in cells for source in cell.sources}
        found[name] = Need(dataset, sorted(domains - optional), sorted(optional))
    return found


def backbones(parts: Sequence[Part]) -> dict[str, Backbone]:
    """Those that have weights, by label."""
    every = (backbone for part in parts for backbone in part.backbones.values())
    return {backbone.label: backbone for backbone in every if backbone.model != PRECOMPUTED}


def find_images(parts: Sequence[Part], problems: Problems) -> dict[str, ImageSet]:
    """Each data set, by name."""
    paths, found = {part.dataset.name: part.path for part in parts}, {}
    for name, need in needs(parts).items():
        with problems.collect(f"{paths[name]}: "):
            load = precomputed.load_rows if need.dataset.embeddings else load_images
            found[name] = load(need.dataset, need.domains, need.optional)
            cells = [cell for part in parts for cell in part.cells if cell.dataset == name]
            require_parts(found[name], settled(cells, found[name]))
    return found


def find_generated(
    parts: Sequence[Part], images: Mapping[str, ImageSet], problems: Problems
) -> dict[tuple[str, Path], ImageSet]:
    """The restyled images, by data set and folder."""
    readers: dict[tuple[str, Path], list[tuple[Part, CellPlan]]] = {}
    for part, cell in ((one, cell) for one in parts for cell in one.cells):
        if cell.generated and cell.dataset in images:
            readers.setdefault((cell.dataset, cell.generated), []).append((part, cell))
    found = {}
    for (dataset, folder), own in readers.items():
        with problems.collect("generated images: "):
            if all(cell.per_pair for _, cell in own):
                pairs = [pair for part, cell in own for pair in part.pairs(cell)]
                found[dataset, folder] = load_made(pairs, images[dataset])
            else:
                targets = {target for _, cell in own for target in cell.restylings}
                found[dataset, folder] = load_generated(folder, images[dataset], targets)
    return found


def settled(plans: Iterable[CellPlan], found: ImageSet) -> list[CellPlan]:
    """With what only the images can tell: whether the target has any."""
    blind = {"blind": True, "views": ()}
    return [p.model_copy(update=blind) if p.target in found.absent else p for p in plans]


def find_weights(wanted: dict[str, Backbone], problems: Problems) -> dict[str, Checkpoint]:
    """Each backbone, by label. Stops at the first that fails: the rest would say the same."""
    found = {}
    for label, backbone in wanted.items():
        with problems.collect(f"backbone {label}: "):
            found[label] = resolve(backbone)
        if label not in found:
            break
    return found
