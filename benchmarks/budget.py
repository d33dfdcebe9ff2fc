"""Count the augmenter steps needed to reproduce the whole paper, without running anything.

    python -m benchmarks.budget

A step on two sources counts as two thirds of a step on three. The count assumes that every study's
best trial needs its own refits.
"""

import math
from collections import Counter
from collections.abc import Sequence

from benchmarks.synthetic import MINI_DOMAINNET, OFFICE_HOME
from harness.pipeline.plan import make_plan
from harness.schema.cell import CellPlan
from harness.schema.loading import load_sweep
from landa.training import choose_batch

SIZES = {"office_home": OFFICE_HOME, "mini_domainnet": MINI_DOMAINNET}


def steps(cell: CellPlan, sources: Sequence[str]) -> float:
    """Return the augmenter steps of one fit on `sources`, in units of a three-source step."""
    largest = max(SIZES[cell.dataset][source] for source in sources)
    batch = choose_batch(cell.defaults["batch_size"], largest, cell.defaults["epoch_steps"])
    epoch_steps = math.ceil(largest / batch)
    return cell.defaults["epochs"] * epoch_steps * len(sources) / 3


def main() -> None:
    totals: Counter[str] = Counter()
    for cell in make_plan(load_sweep("paper")).cells:
        if "epochs" in cell.defaults:
            refits = round(len(cell.seeds) * steps(cell, cell.sources))
            folds = ([s for s in cell.sources if s != held_out] for held_out in cell.sources)
            search = round(cell.own_trials * sum(steps(cell, fold) for fold in folds))
            totals["Published settings"] += refits
            totals["Searched"] += search + refits * len(cell.settings)
    for name, count in totals.items():
        print(f"{name}: {count:,} steps")


if __name__ == "__main__":
    main()
