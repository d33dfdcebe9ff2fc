"""Make chosen cells run again, without touching the results of any other sweep."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from harness.spec.cell import CellPlan, Identity, Inputs
from harness.store.digests import digest
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir


@dataclass(frozen=True)
class Reruns:
    """The requests to run cells again: those in the ledger, and a new one for `requested`."""

    workdir: Workdir
    ledger: Ledger
    requested: Collection[Identity] = ()

    def times(self, sweep: str, cells: Sequence[tuple[CellPlan, Inputs]]) -> dict[Identity, float]:
        """Record the new request, and return the time of each cell's latest one, if it has any.

        That time is part of the keys of the cell's jobs, so they start afresh.
        """
        tags = {plan.identity: _tags(plan, inputs) for plan, inputs in cells}
        self.ledger.refresh()  # Other sweeps may have written to it while this one embedded.
        if again := {tag for cell in self.requested for tag in tags.get(cell, ())}:
            self.ledger.request_rerun(again, set(self.workdir.sweeps) - {sweep})
        latest = {
            tag: time
            for time, rerun in sorted(self.ledger.reruns.items())
            if sweep not in rerun.spared
            for tag in rerun.cells
        }
        found = {cell: [latest[tag] for tag in own if tag in latest] for cell, own in tags.items()}
        return {cell: max(times) for cell, times in found.items() if times}


def _tags(plan: CellPlan, inputs: Inputs) -> tuple[str, str]:
    """Identify a cell by its name and by what it fits, since either may change afterwards."""
    arrays = inputs.train if plan.reads_images else inputs.test
    fitted = (plan.method, plan.defaults, plan.scenario, inputs.class_text, arrays)
    return digest(*plan.searched_in)[:12], digest(*fitted)[:12]
