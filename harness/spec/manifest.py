"""The manifest: a fully resolved sweep. With the ledger, it is enough to rebuild the report."""

from collections.abc import Iterable
from pathlib import Path

from harness.errors import InputError, suggest
from harness.spec.cell import Cell, CellPlan
from harness.store.checksums import with_checksum
from harness.store.files import write_atomically
from harness.store.migrate import read_document, upgrade_manifest
from harness.store.records import FrozenModel

FORMAT = 4


class Manifest(FrozenModel):
    format: int = FORMAT
    name: str
    notes: tuple[str, ...]  # notes and warnings that the report shows before its tables
    data: tuple[str, ...]  # a short description of each data set as it was loaded
    classes: dict[str, tuple[str, ...]]  # by data set
    compare: str | None  # the label of the method that the verdict is about
    main_comparisons: tuple[str, ...] = ()  # the labels of the methods it is mainly compared with
    # The libraries that last ran the sweep, for those of its results that record none.
    versions: dict[str, str] = {}
    cells: tuple[Cell, ...]
    # The trials that a cell got, by its position, if a time budget ended its search.
    trial_limits: dict[int, int] = {}
    left_out: int = 0  # the planned cells that `--only` skipped, and that have no results
    # A hash of the sweep file's entry for each data set and backbone, for `--only` to compare.
    entries: dict[str, dict[str, str]] = {}
    unrecorded: tuple[str, ...] = ()  # the fields of a cell that its release did not store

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
        fields = CellPlan.model_fields.keys() - self.unrecorded
        # These change if the target turns out to have no images, or the sources very few.
        fields -= {"blind", "views", "has_validation"}
        if not all(cell.has_validation for cell in self.cells):
            fields -= {"space", "settings"}
        # These follow from the method's code, which `version` and `edits` identify.
        return fields - {"description", "reads_images", "reads_prompts", "templates"}


def save_manifest(manifest: Manifest, path: Path) -> None:
    write_atomically(path, with_checksum(manifest.model_dump_json(indent=1)))


def load_manifest(path: Path) -> Manifest:
    try:
        document = upgrade_manifest(read_document(path.read_bytes(), FORMAT, path))
        return Manifest.model_validate(document | {"format": FORMAT})
    except FileNotFoundError:
        raise InputError(f"{path}: not found; run the sweep first, or check --workdir") from None
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path}: is damaged; run the sweep again to rewrite it") from None


def previous_manifest(path: Path) -> Manifest | None:
    """Load the manifest of a sweep's last run. None if it has not run, or the file is damaged."""
    try:
        return load_manifest(path)
    except InputError:
        return None
