"""Withdraw the results of chosen cells, so that they run again."""

from collections.abc import Collection, Sequence

from harness.schema.cell import Cell, CellPlan
from harness.store.fits import WeightStore
from harness.store.ledger import Ledger, Withdrawal
from harness.store.workdir import Workdir
from harness.trials.progress import STAGES, read_state, suggestion_key


def withdraw(cells: Sequence[Cell], chosen: Collection[CellPlan], workdir: Workdir) -> None:
    """Record in the ledger that the `chosen` cells' results and suggestions no longer count."""
    if not chosen:
        return
    names, ledger = {(plan.dataset, plan.name) for plan in chosen}, Ledger(workdir.ledger)
    states = [read_state(cell, ledger) for cell in cells if (cell.dataset, cell.name) in names]
    # A control reuses another cell's search, which `stage` leaves out.
    entries = [(s, entry) for s in states for stage in STAGES for entry in s.stage(stage)]
    jobs = {entry.key for _, entry in entries}
    suggestions = {suggestion_key(s.study, e.number) for s, e in entries if e.stage == "search"}
    for key in jobs:
        WeightStore(workdir.fits).discard(key)
    ledger.add(Withdrawal(keys=sorted(jobs | suggestions)))
