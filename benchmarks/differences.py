"""Print the differences between the leaderboard's methods, over all its sets and on each.

    python -m benchmarks.differences WORKDIR SWEEP ...

The sweeps are named parts of the leaderboard that have run in WORKDIR. This fits nothing. The
intervals are those that one report of all these parts would give, with each subject as `compare`.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from harness.reports.frames import group, refits_frame
from harness.reports.statistics.comparisons import compare_methods, difference
from harness.reports.statistics.intervals import Interval
from harness.search.progress import CellState, read_states
from harness.spec.manifest import Manifest, load_manifest
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir

# The methods to compare with all others, and the main rivals that were declared for each.
SUBJECTS = {"landa": ("linear_probe", "lads"), "text_kernel": (), "text_kernel_em": ()}
COLUMNS = ["backbone", "dataset", "setting", "method", "against", "difference", "low", "high"]
Difference = tuple[str, str, str, Interval]  # the setting, the method, and what it is against


def _between_methods(manifest: Manifest, states: Sequence[CellState]) -> Iterator[Difference]:
    for label, main in SUBJECTS.items():
        own = manifest.model_copy(update={"compare": label, "main_comparisons": main})
        for setting, gains in compare_methods(own, states).gains.items():
            for found in (*gains.rivals, *gains.controls):
                if found.method.label == label:
                    yield setting, label, found.rival.label, found.overall


def _from_searching(states: Sequence[CellState]) -> Iterator[Difference]:
    refits = refits_frame(states)
    searched = group(refits[refits.keeps_model & refits.has_space], "method")
    for label, own in searched.items():
        tuned, default = own[own.setting == "tuned"], own[own.setting == "default"]
        if tuned.changed.map(bool).any() and (found := difference(tuned, default, len(searched))):
            yield "tuned", label, "its defaults", found


def _rows(manifest: Manifest, states: Sequence[CellState]) -> Iterator[list[Any]]:
    places: dict[tuple[str, str], list[CellState]] = {}
    for state in states:
        for dataset in ("all", state.cell.dataset):
            places.setdefault((state.cell.backbone, dataset), []).append(state)
    for place, own in places.items():
        for *names, found in (*_between_methods(manifest, own), *_from_searching(own)):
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
