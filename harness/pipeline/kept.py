"""Keep the results of the cells that `--only` leaves out, so that the report stays whole."""

from contextlib import suppress

from harness.errors import InputError
from harness.pipeline.embedding import Prepared
from harness.reports.results import splits_csv
from harness.search.progress import read_state
from harness.spec.cell import Cell
from harness.spec.manifest import Manifest, load_manifest
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir


def with_kept_cells(
    manifest: Manifest, prepared: Prepared, workdir: Workdir, ledger: Ledger
) -> Manifest:
    """Return `manifest` with the chosen cells, and those of the others that have current results.

    A cell whose data set or backbone this run does not load is taken from the previous manifest.
    """
    plan = prepared.resources.plan
    if plan.only is None:
        return manifest
    earlier = _earlier(manifest, prepared, workdir)
    before = {cell.identity: cell for cell in earlier.cells}
    loaded = {cell.identity: cell for cell in manifest.cells}
    cells: list[Cell] = []
    for planned in plan.cells:
        cell, old = loaded.get(planned.identity), before.get(planned.identity)
        if cell and planned.identity in plan.only:
            cells.append(cell)
            continue
        versions = [cell] if cell else []
        if old and earlier.describes(old, planned):  # A time budget may have ended its search.
            versions += [cell.model_copy(update={"trial_limit": old.trial_limit}) if cell else old]
        states = [read_state(version, ledger) for version in versions]
        finished = [state for state in states if state.finished]
        cells += [s.cell for s in finished or states if s.finished or s.refits("default")][:1]

    # A whole run lists the cells by data set and backbone.
    groups = list(dict.fromkeys((cell.dataset, cell.backbone) for cell in plan.cells))
    cells.sort(key=lambda cell: groups.index((cell.dataset, cell.backbone)))
    update = {"cells": tuple(cells), "left_out": len(plan.cells) - len(cells)}
    if all(cell.identity in loaded for cell in cells):
        return manifest.model_copy(update=update)
    descriptions = {
        "notes": tuple(dict.fromkeys(earlier.notes + manifest.notes)),
        "data": tuple(dict.fromkeys(earlier.data + manifest.data)),
        "classes": earlier.classes | manifest.classes,
    }
    return manifest.model_copy(update=update | descriptions)


def _earlier(manifest: Manifest, prepared: Prepared, workdir: Workdir) -> Manifest:
    """Load the previous manifest, without the cells of other images, backbones or hardware."""
    try:
        earlier = load_manifest(workdir.manifest(manifest.name))
    except InputError:
        return manifest.model_copy(update={"cells": ()})
    changed = set(prepared.images)
    for dataset, found in prepared.images.items():
        with suppress(OSError):
            if workdir.splits(manifest.name, dataset).read_bytes() == splits_csv(found).encode():
                changed.remove(dataset)

    def is_current(cell: Cell) -> bool:
        then, now = (
            m.entries.get(cell.dataset, {}).get(cell.backbone) for m in (earlier, manifest)
        )
        is_same = cell.dataset not in changed and cell.compute == manifest.cells[0].compute
        return is_same and then in (now, None)  # The first release recorded no entries.

    return earlier.model_copy(update={"cells": tuple(filter(is_current, earlier.cells))})
