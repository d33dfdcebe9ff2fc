"""The plan of a sweep: its cells and the properties derived from them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from harness.spec.cell import CellPlan, Identity
from harness.spec.dataset import Dataset
from harness.spec.sweep_file import PRECOMPUTED, Backbone, SweepFile
from harness.spec.user_methods import Methods, UserMethod, method_classes
from harness.spec.views import with_views
from harness.store.digests import digest
from landa.methods import MAIN_METHOD


@dataclass(frozen=True)
class FilePlan:
    """The plan of one sweep file."""

    path: Path
    file: SweepFile
    dataset: Dataset
    backbones: dict[str, Backbone]  # by label
    textless: frozenset[str]  # the labels of the backbones that embed images only
    user_methods: tuple[UserMethod, ...]
    cells: tuple[CellPlan, ...]
    waiting: tuple[CellPlan, ...] = ()  # left out until their images have been generated


@dataclass(frozen=True)
class Plan:
    """The plan of a whole sweep, which has one part for each file that it includes."""

    name: str
    parts: tuple[FilePlan, ...]
    only: frozenset[Identity] | None = None  # the cells to run, if not all

    def narrowed(self, cells: Iterable[CellPlan]) -> "Plan":
        """Return a copy that runs only those of its cells that are among `cells`.

        A control brings the cell whose search it reuses.
        """
        return replace(self, only=frozenset(i for c in cells for i in (c.identity, c.searched_in)))

    def is_chosen(self, cell: CellPlan) -> bool:
        return self.only is None or cell.identity in self.only

    @property
    def chosen(self) -> list[CellPlan]:
        """The cells to run."""
        return list(filter(self.is_chosen, self.cells))

    @property
    def chosen_parts(self) -> list[FilePlan]:
        """The parts whose data sets the cells to run need."""
        datasets = {cell.dataset for cell in self.chosen}
        return [p for p in self.parts if self.only is None or p.dataset.name in datasets]

    @cached_property
    def cells(self) -> list[CellPlan]:
        """All cells, without duplicates if several files or scenarios define the same one."""
        cells = {cell.identity: cell for part in self.parts for cell in part.cells}
        return with_views(list(cells.values()), self.methods, self.compare)

    @property
    def options(self) -> SweepFile:
        """The sweep file from which to read the device and precision. All files agree on these."""
        return self.parts[0].file

    @property
    def user_methods(self) -> list[UserMethod]:
        return list({own.name: own for part in self.parts for own in part.user_methods}.values())

    @property
    def methods(self) -> Methods:
        return method_classes(self.user_methods)

    @property
    def backbones(self) -> dict[str, Backbone]:
        """The backbones that have weights, by label."""
        backbones = (backbone for part in self.parts for backbone in part.backbones.values())
        return {backbone.label: backbone for backbone in backbones if backbone.model != PRECOMPUTED}

    @property
    def compare(self) -> str | None:
        """The label of the method that the verdict is about.

        This is the user's choice if there is one, or else the main method, or else the last one.
        """
        labels = [cell.label for part in self.parts for cell in part.cells if cell.is_candidate]
        preferred = [*(part.file.compare for part in self.parts), MAIN_METHOD, *labels[-1:]]
        return next((label for label in preferred if label in labels), None)

    @property
    def main_comparisons(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(m for part in self.parts for m in part.file.main_comparisons))

    @property
    def entry_hashes(self) -> dict[str, dict[str, str]]:
        """A hash of what the sweep files say of each data set and backbone, by their names."""
        found: dict[str, dict[str, str]] = {}
        for part in self.parts:
            dataset = part.dataset.model_dump(mode="json")
            for label, backbone in part.backbones.items():
                entry = digest(dataset, backbone.model, backbone.resize)
                found.setdefault(part.dataset.name, {})[label] = entry
        return found

    def has_text(self, dataset: str, backbone: str) -> bool:
        """Return whether there are text embeddings for this data set and backbone."""
        return not any(p.dataset.name == dataset and backbone in p.textless for p in self.parts)

    @property
    def search_faults(self) -> list[str]:
        """Why the chosen methods' spaces cannot be searched, for those that cannot."""
        faults = {cell.entry: cell.search_fault for cell in self.chosen if cell.search_fault}
        return [
            f"methods.{key}: its space cannot be searched: {why}" for key, why in faults.items()
        ]

    @property
    def warnings(self) -> list[str]:
        """Warnings about methods that will not be tuned, or that cannot run yet."""
        warnings = [
            f"With {len(cell.sources)} source{'s' * (len(cell.sources) > 1)}, {cell.title} is not "
            f"tuned: the selection rule fits on a single source, where its searched parameters "
            f"({', '.join(cell.unseen)}) have no effect."
            for cell in self.cells
            if cell.unseen and not cell.space and not cell.control
        ]
        if titles := dict.fromkeys(cell.title for part in self.parts for cell in part.waiting):
            warnings.append(
                f"Skipped where their images have yet to be generated: {', '.join(titles)}. "
                "To generate them, run `landa generate` with this sweep's arguments."
            )
        return list(dict.fromkeys([*warnings, *self.search_faults]))
