"""Find or download a plan's images, generated images and backbone weights."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.data import precomputed
from harness.data.catalog import built_in
from harness.data.collection import ImageSet, load_images
from harness.data.downloads.needs import RequiredData
from harness.embeddings.arrays import require_splits
from harness.embeddings.checkpoints import Checkpoint, TextLoader
from harness.embeddings.resolving import check_name, is_downloaded, resolve
from harness.errors import InputError, Problems, abridge
from harness.generation.images import load_generator_output, load_user_generated, pairs
from harness.pipeline.cells import restrict_to_images
from harness.pipeline.display import Display
from harness.spec.cell import CellPlan
from harness.spec.plan import FilePlan, Plan
from harness.spec.sweep_file import Backbone


@dataclass(frozen=True)
class Resources:
    """A plan with the images and weights that were found for it on this machine."""

    plan: Plan
    images: dict[str, ImageSet]  # by data set
    generated: dict[tuple[str, Path], ImageSet]  # by data set and folder
    weights: dict[str, Checkpoint]  # by backbone

    @cached_property
    def groups(self) -> dict[tuple[str, str], list[CellPlan]]:
        """The cells of each data set and backbone with a cell to run, restricted to its images."""
        grouped: dict[tuple[str, str], list[CellPlan]] = {}
        for cell in self.plan.cells:
            grouped.setdefault((cell.dataset, cell.backbone), []).append(cell)
        return {
            key: restrict_to_images(cells, self.images[key[0]]) if key[0] in self.images else cells
            for key, cells in grouped.items()
            if any(map(self.plan.is_chosen, cells))
        }

    @property
    def chosen(self) -> list[CellPlan]:
        """The cells to run, restricted to the images found."""
        return [c for cells in self.groups.values() for c in cells if self.plan.is_chosen(c)]

    def text_loaders(self, cells: Iterable[CellPlan]) -> dict[str, TextLoader]:
        """Return the loader of each text encoder that `cells` need, by its name in their jobs."""
        needed = {cell.backbone for cell in cells if cell.reads_words} & self.weights.keys()
        return {self.weights[name].text_key(): self.weights[name].text_loader() for name in needed}


def find_resources(plan: Plan, display: Display, fetch: bool = True) -> Resources:
    """Find the images and weights that `plan` needs, downloading any that are missing.

    If `fetch` is False, missing downloads are only announced, and are left out of the result.

    To report errors as early as possible, local files are checked before any data is downloaded,
    and all data is checked before any weights are downloaded.
    """
    problems, used = Problems(), {cell.backbone for cell in plan.chosen}
    wanted = {name: b for name, b in plan.backbones.items() if plan.only is None or name in used}
    local = {label: backbone for label, backbone in wanted.items() if is_downloaded(backbone)}
    weights: dict[str, Checkpoint] = {}
    for label, backbone in local.items():
        weights |= _find_weights({label: backbone}, problems)
    absent = {label: backbone for label, backbone in wanted.items() if label not in local}
    for label, backbone in absent.items():
        with problems.collect(f"backbone {label}: "):
            check_name(backbone)
    images = gather_images(plan, display, problems, fetch)
    generated = _find_generated(plan.chosen_parts, images, problems)
    problems.raise_if_any()
    if fetch:
        weights |= _find_weights(absent, problems)
    elif absent:
        display.say(f"Weights to fetch, unless the hub's cache has them: {', '.join(absent)}.")
    problems.raise_if_any()
    return Resources(plan, images, generated, weights)


def gather_images(
    plan: Plan,
    display: Display,
    problems: Problems | None = None,
    fetch: bool = True,
    screen: Callable[[ImageSet], ImageSet] = lambda found: found,
) -> dict[str, ImageSet]:
    """Find or download the images of each data set, and return them by the data set's name.

    Any errors already in `problems` are raised together with new ones. `screen` may drop images
    from a data set before its splits are checked.
    """
    problems, needs = problems or Problems(), required_data(plan.chosen_parts)
    if fetch and not needs:
        raise InputError(*plan.warnings)
    announcements = {}
    for dataset, need in needs.items():
        with problems.collect():
            announcements[dataset] = need.describe_pending()
    display.say(*(line for lines in announcements.values() for line in lines))
    local = [dataset for dataset, lines in announcements.items() if not lines]
    to_fetch = [dataset for dataset, lines in announcements.items() if lines and fetch]
    images: dict[str, ImageSet] = {}
    for datasets in (local, to_fetch):
        for dataset in datasets:
            with display.downloading():
                needs[dataset].fetch(display.counter)
        parts = [part for part in plan.parts if part.dataset.name in datasets]
        images |= _find_images(parts, problems, screen)
        problems.raise_if_any()
    return {dataset: images[dataset] for dataset in needs if dataset in images}


def required_data(parts: Sequence[FilePlan]) -> dict[str, RequiredData]:
    """Return the domains that the cells read from each data set, by the data set's name."""
    found = {}
    for name, dataset in {part.dataset.name: part.dataset for part in parts if part.cells}.items():
        cells = [cell for part in parts for cell in part.cells if cell.dataset == name]
        domains = {domain for cell in cells for domain in cell.prompts}
        known = builtin.prompts if (builtin := built_in(dataset)) else {}
        optional = domains - known.keys() - {source for cell in cells for source in cell.sources}
        found[name] = RequiredData(dataset, sorted(domains - optional), sorted(optional))
    return found


def _find_images(
    parts: Sequence[FilePlan], problems: Problems, screen: Callable[[ImageSet], ImageSet]
) -> dict[str, ImageSet]:
    paths, found = {part.dataset.name: part.path for part in parts}, {}
    for name, need in required_data(parts).items():
        with problems.collect(f"{paths[name]}: "):
            load = precomputed.load_rows if need.dataset.embeddings else load_images
            found[name] = screen(load(need.dataset, need.domains, need.optional))
            cells = [cell for part in parts for cell in part.cells if cell.dataset == name]
            _require_training_images(found[name], {s for cell in cells for s in cell.sources})
            try:
                require_splits(found[name], restrict_to_images(cells, found[name]))
            except InputError as error:  # unused files may be why there are too few images
                raise InputError(*error.args, *found[name].passed_over_lines) from None
    return found


def _require_training_images(found: ImageSet, sources: set[str]) -> None:
    trained = {image.domain for image in found.images if image.part != "test"}
    if test_only := sorted(sources & found.official - trained):
        raise InputError(
            f"{found.spec.name}: the official split has no training images of "
            f"{abridge(test_only)}, which a source needs. Use such a domain only as a target, or "
            "write `official_split: false` under dataset"
        )


def _find_generated(
    parts: Sequence[FilePlan], images: Mapping[str, ImageSet], problems: Problems
) -> dict[tuple[str, Path], ImageSet]:
    readers: dict[tuple[str, Path], list[tuple[FilePlan, CellPlan]]] = {}
    for part, cell in ((one, cell) for one in parts for cell in one.cells):
        if cell.generated and cell.dataset in images:
            readers.setdefault((cell.dataset, cell.generated), []).append((part, cell))
    found = {}
    for (dataset, folder), part_cells in readers.items():
        with problems.collect("generated images: "):
            if all(cell.per_pair for _, cell in part_cells):
                made = [pair for part, cell in part_cells for pair in pairs(part, cell)]
                found[dataset, folder] = load_generator_output(made, images[dataset])
            else:
                targets = {target for _, cell in part_cells for target in cell.restylings}
                found[dataset, folder] = load_user_generated(folder, images[dataset], targets)
    return found


def _find_weights(wanted: Mapping[str, Backbone], problems: Problems) -> dict[str, Checkpoint]:
    """Resolve each backbone's weights.

    This stops at the first failure, since the other backbones would fail for the same reason.
    """
    found = {}
    for label, backbone in wanted.items():
        with problems.collect(f"backbone {label}: "):
            found[label] = resolve(backbone)
        if label not in found:
            break
    return found
