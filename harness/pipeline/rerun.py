"""Make chosen cells run again, without touching the results of any other sweep."""

from collections.abc import Collection
from dataclasses import replace

from harness.pipeline.embedding import Prepared
from harness.spec.cell import Cell
from harness.store.digests import digest
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir


def request_rerun(name: str, cells: Collection[Cell], workdir: Workdir, ledger: Ledger) -> None:
    """Record that the sweep `name` runs `cells` again, with all their seeds and trials."""
    if cells:
        tags = {tag for cell in cells for tag in _tags(cell)}
        ledger.request_rerun(tags, set(workdir.sweeps) - {name})


def with_reruns(prepared: Prepared, ledger: Ledger) -> Prepared:
    """Mark each cell with the latest request to run it again, which gives its jobs new keys."""
    latest = {
        tag: requested
        for requested, rerun in sorted(ledger.reruns.items())
        if prepared.resources.plan.name not in rerun.spared
        for tag in rerun.cells
    }

    def marked(cell: Cell) -> Cell:
        requested = max((latest[tag] for tag in _tags(cell) if tag in latest), default=None)
        return cell.model_copy(update={"rerun": requested})

    groups = prepared.embedded.items()
    embedded = {key: replace(group, cells=list(map(marked, group.cells))) for key, group in groups}
    return replace(prepared, embedded=embedded)


def _tags(cell: Cell) -> tuple[str, str]:
    """Identify a cell by its name and by what it fits, since either may change afterwards.

    A control has the tags of the cell whose search it reuses.
    """
    searched = cell.model_copy(update={"label": cell.control.of}) if cell.control else cell
    arrays = cell.inputs.train if cell.reads_images else cell.inputs.test
    fitted = (cell.method, cell.defaults, cell.scenario, cell.inputs.class_text, arrays)
    return digest(*searched.identity)[:12], digest(*fitted)[:12]
