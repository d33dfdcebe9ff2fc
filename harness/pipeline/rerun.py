"""Make chosen cells run again, without touching the results of any other sweep."""

from collections.abc import Collection
from dataclasses import replace

from harness.pipeline.embedding import Prepared
from harness.schema.cell import Cell, CellPlan
from harness.store.digests import digest
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir


def request_rerun(name: str, cells: Collection[CellPlan], workdir: Workdir) -> None:
    """Record that the sweep `name` runs `cells` again, with all their seeds and trials."""
    if cells:
        Ledger(workdir.ledger).request_rerun(set(map(_tag, cells)), set(workdir.sweeps) - {name})


def with_reruns(prepared: Prepared, ledger: Ledger) -> Prepared:
    """Mark each cell with the latest request to run it again, which gives its jobs new keys."""
    latest = {
        tag: requested
        for requested, rerun in sorted(ledger.reruns.items())
        if prepared.resources.plan.name not in rerun.spared
        for tag in rerun.cells
    }

    def marked(cell: Cell) -> Cell:
        return cell.model_copy(update={"rerun": latest.get(_tag(cell))})

    groups = prepared.embedded.items()
    embedded = {key: replace(group, cells=list(map(marked, group.cells))) for key, group in groups}
    return replace(prepared, embedded=embedded)


def _tag(cell: CellPlan) -> str:
    """Identify a cell by its name. A control goes with the cell whose search it reuses."""
    searched = cell.model_copy(update={"label": cell.control.of}) if cell.control else cell
    return digest(*searched.identity)[:12]
