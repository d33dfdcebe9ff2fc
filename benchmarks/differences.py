"""Print the differences between the leaderboard's methods, over all of a sweep's sets and on each.

    python -m benchmarks.differences WORKDIR SWEEP ...

The sweeps are parts of the leaderboard that have run in WORKDIR. This fits nothing. The intervals
are those that one report of the same cells would give, with each subject as `compare`.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from harness.reports.frames import refits_frame
from harness.reports.statistics.comparisons import compare_methods, gains_from_searching
from harness.reports.statistics.intervals import Interval
from harness.search.progress import CellState, read_states
from harness.spec.manifest import Manifest, load_manifest
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir

# Like the sweep's own `compare`, these are compared with all other methods.
OUR_METHODS = ("text_kernel", "text_kernel_em")
COLUMNS = ["backbone", "dataset", "setting", "method", "against", "difference", "low", "high"]
Difference = tuple[str, str, str, Interval]  # the setting, the method, and what it is against


def _differences(manifest: Manifest, states: Sequence[CellState]) -> Iterator[Difference]:
    ours = (manifest.model_copy(update={"compare": m, "main_comparisons": ()}) for m in OUR_METHODS)
    for own in (manifest, *ours):
        for setting, gains in compare_methods(own, states).gains.items():
            for found in (*gains.rivals, *gains.controls):
                if found.method.label == own.compare:
                    yield setting, found.method.label, found.rival.label, found.overall
    for gain in gains_from_searching(refits_frame(states)):
        if gain.changed:
            yield "tuned", gain.label, "its defaults", gain.overall


def _rows(manifest: Manifest, states: Sequence[CellState]) -> Iterator[list[Any]]:
    places: dict[tuple[str, str], list[CellState]] = {}
    if len({state.cell.backbone for state in states}) > 1:
        places["all", "all"] = list(states)
    for state in states:
        for dataset in ("all", state.cell.dataset):
            places.setdefault((state.cell.backbone, dataset), []).append(state)
    for place, own in places.items():
        for *names, found in _differences(manifest, own):
            yield [*place, *names, found.difference, found.low, found.high]


def differences(workdir: Workdir, sweeps: Sequence[str]) -> pd.DataFrame:
    """Tabulate the differences in points, with their 95% intervals."""
    manifests = [load_manifest(workdir.manifest(name)) for name in sweeps]
    ledger = Ledger(workdir.ledger)
    states = [state for manifest in manifests for state in read_states(manifest, ledger)]
    return pd.DataFrame(_rows(manifests[0], states), columns=COLUMNS)


if __name__ == "__main__":
    table = differences(Workdir(Path(sys.argv[1])), sys.argv[2:])
    table.to_csv(sys.stdout, index=False, float_format="%.2f")
