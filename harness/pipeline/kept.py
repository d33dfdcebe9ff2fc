"""Keep the results of the cells that `--only` leaves out, so that the report stays whole."""

from contextlib import suppress

from harness.pipeline.embedding import Prepared
from harness.reports.results import splits_csv
from harness.search.progress import read_state
from harness.spec.cell import Cell, Identity
from harness.spec.manifest import Manifest
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir

Limited = tuple[Cell, int | None]  # a cell, with its trial limit if a time budget ended its search


def cells_to_report(
    prepared: Prepared, previous: Manifest | None, workdir: Workdir, ledger: Ledger
) -> list[Limited]:
    """Return the chosen cells, and those of the others that have current results.

    A cell whose data set or backbone this run does not load is taken from the `previous` manifest.
    """
    plan = prepared.resources.plan
    loaded = {cell.identity: cell for cell in prepared.cells}
    before = _still_valid(previous, prepared, workdir) if previous and plan.only else {}
    found: list[Limited] = []
    for planned in plan.cells:
        cell = loaded.get(planned.identity)
        versions: list[Limited] = [(cell, None)] if cell else []
        if plan.is_chosen(planned):
            found += versions
            continue
        if (
            previous
            and (old := before.get(planned.identity))
            and previous.describes(old[0], planned)
        ):
            versions.append((cell or old[0], old[1]))
        states = [read_state(version, ledger, limit) for version, limit in versions]
        usable = [s for s in states if s.finished] or [s for s in states if s.refits("default")]
        found += [(state.cell, state.trial_limit) for state in usable[:1]]
    groups = list(dict.fromkeys((cell.dataset, cell.backbone) for cell in plan.cells))
    return sorted(found, key=lambda pair: groups.index((pair[0].dataset, pair[0].backbone)))


def _still_valid(
    previous: Manifest, prepared: Prepared, workdir: Workdir
) -> dict[Identity, Limited]:
    """Return the previous cells, without those of other images, backbones or hardware."""
    changed, entries = set(prepared.images), prepared.resources.plan.entry_hashes
    for dataset, found in prepared.images.items():
        with suppress(OSError):
            if workdir.splits(previous.name, dataset).read_bytes() == splits_csv(found).encode():
                changed.remove(dataset)

    def is_valid(cell: Cell) -> bool:
        then, now = (
            e.get(cell.dataset, {}).get(cell.backbone) for e in (previous.entries, entries)
        )
        is_same = cell.dataset not in changed and cell.compute == prepared.cells[0].compute
        return is_same and then in (now, None)  # None if the manifest has no record of it

    cells = enumerate(previous.cells)
    return {c.identity: (c, previous.trial_limits.get(n)) for n, c in cells if is_valid(c)}
