"""The manifest: a fully resolved sweep. With the ledger, it is enough to rebuild the report."""

from collections.abc import Iterable

from harness.errors import InputError, suggest
from harness.spec.cell import Cell, CellPlan
from harness.store.records import FrozenModel

FORMAT = 3


class Manifest(FrozenModel):
    format: int = FORMAT
    name: str
    notes: tuple[str, ...]  # notes and warnings that the report shows before its tables
    data: tuple[str, ...]  # a short description of each data set as it was loaded
    classes: dict[str, tuple[str, ...]]  # by data set
    compare: str | None  # the label of the method that the verdict is about
    main_comparisons: tuple[str, ...] = ()  # the labels of the methods it is mainly compared with
    # The libraries that a manifest before format 3 named. Results now record their own.
    versions: dict[str, str] = {}
    cells: tuple[Cell, ...]
    left_out: int = 0  # the planned cells that `--only` skipped, and that have no results
    # A hash of the sweep file's entry for each data set and backbone, for `--only` to compare.
    entries: dict[str, dict[str, str]] = {}

    def with_compare(self, label: str) -> "Manifest":
        """Return a copy whose verdict is about the method `label`."""
        if label == self.compare:  # `--only` may have left it out.
            return self
        if label not in (labels := dict.fromkeys(c.label for c in self.cells if c.is_candidate)):
            raise InputError(f"compare: {label} has not run; {suggest(label, labels)}")
        return self.model_copy(update={"compare": label})

    def matches(self, plans: Iterable[CellPlan]) -> bool:
        """Return whether the manifest's cells were made from exactly these plans."""
        fields = self._planned_fields
        ours = {cell.model_dump_json(include=fields) for cell in self.cells}
        theirs = {plan.model_dump_json(include=fields) for plan in plans}
        return ours <= theirs and len(theirs - ours) == self.left_out

    def describes(self, cell: Cell, plan: CellPlan) -> bool:
        """Return whether one of the manifest's cells was made from `plan`."""
        fields = self._planned_fields
        return cell.model_dump_json(include=fields) == plan.model_dump_json(include=fields)

    @property
    def _planned_fields(self) -> set[str]:
        """The fields of a cell that the sweep file alone decides."""
        fields = {*CellPlan.model_fields, *CellPlan.model_computed_fields}
        # These change if the target turns out to have no images, or the sources very few.
        fields -= {"blind", "views", "has_validation"}
        fields -= (
            set() if all(cell.has_validation for cell in self.cells) else {"space", "settings"}
        )
        fields -= {"calibration_rule"} if self.format == 1 else set()
        # These follow from the method's code, and the first release did not store them.
        return fields - {"description", "reads_images", "reads_prompts", "templates"}
