"""Choose some of a sweep's cells by their names, as given on the command line."""

from collections.abc import Sequence

from harness.errors import InputError, suggest
from harness.spec.cell import CellPlan

ALL = "all"
# The fields of a cell that each key matches. A method's entry includes its controls and curves.
FIELDS = {"method": ("entry", "label")} | {key: (key,) for key in ("target", "backbone", "dataset")}


def choose_cells(cells: Sequence[CellPlan], terms: Sequence[str], option: str) -> list[CellPlan]:
    """Return the cells that match one of the values of every key in `terms`, each KEY=VALUE.

    The term `all` matches every cell, and no terms match none. `option` is named in errors.
    """
    wanted: dict[str, set[str]] = {}
    for term in (term for term in terms if term != ALL):
        key, equals, value = (part.strip() for part in term.partition("="))
        if not equals or key not in FIELDS:
            forms = ", ".join(f"{key}=NAME" for key in FIELDS)
            raise InputError(f"{option} {term}: write {forms} or {ALL}")
        if value not in (known := dict.fromkeys(n for cell in cells for n in _names(cell, key))):
            raise InputError(f"{option} {term}: matches no cell; {suggest(value, known)}")
        wanted.setdefault(key, set()).add(value)
    chosen = [
        cell
        for cell in cells
        if terms and all(values.intersection(_names(cell, key)) for key, values in wanted.items())
    ]
    if terms and not chosen:
        raise InputError(f"{option}: no cell matches all of {', '.join(terms)}")
    return chosen


def require_overlap(rerun: Sequence[CellPlan], chosen: Sequence[CellPlan]) -> None:
    """Raise if cells are to be run again, but none of them is among those `chosen` to run."""
    if rerun and {cell.identity for cell in rerun}.isdisjoint(cell.identity for cell in chosen):
        raise InputError(
            "--rerun matches none of the cells that --only chooses; change one of them"
        )


def _names(cell: CellPlan, key: str) -> list[str]:
    return [getattr(cell, name) for name in FIELDS[key]]
