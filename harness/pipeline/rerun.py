"""Withdraw the results of chosen cells, so that they run again."""

from collections.abc import Collection, Iterator, Sequence
from itertools import count, takewhile

from harness.schema.cell import Cell, CellPlan
from harness.store.fits import WeightStore
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir
from harness.trials.jobs import refit_job
from harness.trials.progress import STAGES, CellState, cell_tag, read_state, suggestion_key

USUAL_SEEDS = range(10)


def withdraw(cells: Sequence[Cell], chosen: Collection[CellPlan], workdir: Workdir) -> None:
    """Record in the ledger that the `chosen` cells' results and suggestions no longer count.

    This includes those that the cells do not use now, but might later: the results of other seeds,
    of further trials and of earlier winners.
    """
    if not chosen:
        return
    tags, ledger = set(map(cell_tag, chosen)), Ledger(workdir.ledger)
    keys = {key for key, result in ledger.results.items() if tags.intersection(result.cells)}
    for cell in (cell for cell in cells if cell_tag(cell) in tags):
        keys.update(_possible_keys(read_state(cell, ledger), ledger))
    for key in keys & ledger.results.keys():
        WeightStore(workdir.fits).discard(key)
    ledger.withdraw(keys)


def _possible_keys(state: CellState, ledger: Ledger) -> Iterator[str]:
    """Yield the keys that a cell can reach, for the results that were not recorded as its own.

    Those are the results of format 1, and those that another cell asked for first.
    """
    cell = state.cell
    yield from (entry.key for stage in STAGES for entry in state.stage(stage))
    keys = (suggestion_key(state.study, number) for number in count(1))
    suggestions = [ledger.suggestions[key] for key in takewhile(ledger.suggestions.get, keys)]
    if not cell.control:  # A control reuses another cell's search.
        yield from (key for found in suggestions for key in (found.key, found.job))
    for changed in ({}, *(found.sampled for found in suggestions)):
        for seed in {*cell.seeds, *USUAL_SEEDS}:
            yield refit_job(cell, cell.defaults | changed, seed).key
