"""The plan of a sweep: its cells, and what follows from them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.data import generated
from harness.planning import derived_cells
from harness.planning.own_methods import Methods, OwnMethod, method_classes
from harness.schema.cell import CellPlan
from harness.schema.sweep_file import PRECOMPUTED, Backbone, Dataset, SweepFile
from landa.methods import MAIN_METHOD


@dataclass(frozen=True)
class Part:
    """The plan of one sweep file."""

    path: Path
    file: SweepFile
    dataset: Dataset
    backbones: dict[str, Backbone]  # by label
    textless: frozenset[str]  # the labels of the backbones that embed images only
    own_methods: tuple[OwnMethod, ...]
    cells: tuple[CellPlan, ...]
    waiting: tuple[CellPlan, ...] = ()  # left out until their images have been generated

    def pairs(self, cell: CellPlan) -> list[generated.Pair]:
        """The images that have to be generated for one of its cells."""
        entry = (self.file.methods or {}).get(cell.entry)
        return list(generated.pairs(entry.generated if entry else None, self.dataset, cell))


@dataclass(frozen=True)
class Plan:
    """The plan of a whole sweep, which has one part for each file that it includes."""

    name: str
    parts: tuple[Part, ...]

    @cached_property
    def cells(self) -> list[CellPlan]:
        """Each cell once, even if several files or scenarios name it."""
        cells = {(cell.dataset, cell.name): cell for part in self.parts for cell in part.cells}
        return derived_cells.with_views(list(cells.values()), self.methods, self.compare)

    @property
    def options(self) -> SweepFile:
        """A file from which to read the device and precision, which all files agree on."""
        return self.parts[0].file

    @property
    def own_methods(self) -> list[OwnMethod]:
        return list({own.name: own for part in self.parts for own in part.own_methods}.values())

    @property
    def methods(self) -> Methods:
        return method_classes(self.own_methods)

    @property
    def backbones(self) -> dict[str, Backbone]:
        """The backbones that have weights, by label."""
        every = (backbone for part in self.parts for backbone in part.backbones.values())
        return {backbone.label: backbone for backbone in every if backbone.model != PRECOMPUTED}

    @property
    def compare(self) -> str | None:
        """The label that the verdict is about: the user's choice, the main method or the last."""
        labels = [cell.label for part in self.parts for cell in part.cells if cell.is_candidate]
        preferred = [*(part.file.compare for part in self.parts), MAIN_METHOD, *labels[-1:]]
        return next((label for label in preferred if label in labels), None)

    @property
    def main_comparisons(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(m for part in self.parts for m in part.file.main_comparisons))

    def has_text(self, dataset: str, backbone: str) -> bool:
        """Whether there are text embeddings for this data set under this backbone."""
        return not any(p.dataset.name == dataset and backbone in p.textless for p in self.parts)

    @property
    def warnings(self) -> list[str]:
        """A sentence for each method that will not be tuned, and on those that cannot run yet."""
        warnings = [
            f"With {len(cell.sources)} source{'s' * (len(cell.sources) > 1)}, {cell.title} is not "
            f"tuned: the selection rule's fits have one source, on which all that it searches "
            f"({', '.join(cell.unseen)}) has no effect."
            for cell in self.cells
            if cell.unseen and not cell.space and not cell.control
        ]
        if titles := dict.fromkeys(cell.title for part in self.parts for cell in part.waiting):
            warnings.append(
                f"Left out where their images have yet to be generated: {', '.join(titles)}. "
                "`python -m harness.generate`, with this sweep's arguments, makes them."
            )
        return list(dict.fromkeys(warnings))
