"""Compare target accuracy: the chosen method with the others, and each method with its controls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.labels import unpack
from harness.reports.statistics.intervals import Interval, Paired, interval
from harness.reports.tables import REGULAR_SETTINGS
from harness.search.progress import CellState
from harness.spec.cell import Cell, Setting
from harness.spec.manifest import Manifest

Place = tuple[str, str, str]  # a data set, a backbone and a scenario


@dataclass(frozen=True)
class Comparison:
    """The difference in target accuracy, `method` minus `rival`."""

    method: Cell  # any one of the method's cells, used for its label and title
    rival: Cell
    overall: Interval  # corrected for the number of comparisons in its family
    scenarios: dict[Place, Interval]  # uncorrected 95% intervals, where both have finished
    planned: int  # the number of scenarios planned


@dataclass(frozen=True)
class Gains:
    """The comparisons for one setting, in three families. Each has simultaneous 95% intervals."""

    main: list[Comparison]  # against the methods in the sweep file's `main_comparisons`
    others: list[Comparison]
    controls: list[Comparison]
    missing: list[str]  # the titles of rivals that have no finished scenario to compare on

    @property
    def rivals(self) -> list[Comparison]:
        return self.main + self.others


@dataclass(frozen=True)
class Findings:
    """A sweep's results and comparisons: the input to the report and the terminal summary."""

    manifest: Manifest
    states: Sequence[CellState]
    gains: dict[Setting, Gains]  # for the settings that the sweep has

    @property
    def main_states(self) -> list[CellState]:
        """The states without those that only the few-shot table and curve show."""
        return [state for state in self.states if not state.cell.fewer_shots]


def place_of(cell: Cell) -> Place:
    return cell.dataset, cell.backbone, cell.scenario


def compare_methods(manifest: Manifest, states: Sequence[CellState]) -> Findings:
    """Compute every comparison of the sweep."""

    def family_of(main: bool) -> Callable[[Cell], str | None]:
        def compared_label(cell: Cell) -> str | None:
            belongs = cell.is_candidate and (cell.label in manifest.main_comparisons) == main
            return manifest.compare if belongs else None

        return compared_label

    found = {}
    for setting in REGULAR_SETTINGS:
        if own := [s for s in states if setting in s.cell.settings and not s.cell.blind]:
            main, main_missing = _compare(own, setting, family_of(main=True))
            others, missing = _compare(own, setting, family_of(main=False))
            controls, _ = _compare(own, setting, lambda c: c.control.of if c.control else None)
            found[setting] = Gains(main, others, controls, main_missing + missing)
    return Findings(manifest, states, found)


def _compare(
    states: Sequence[CellState], setting: Setting, compared_label: Callable[[Cell], str | None]
) -> tuple[list[Comparison], list[str]]:
    """Compute one family of comparisons, and list the rivals that have no results to compare.

    `compared_label` returns the label of the method that a cell is compared with, or None to skip
    the cell.
    """
    by_place_and_label = {(place_of(s.cell), s.cell.label): s for s in states}
    matches: dict[tuple[str, str], list[tuple[CellState, CellState]]] = {}
    for (place, label), rival in by_place_and_label.items():
        other = compared_label(rival.cell)
        if other and other != label and (method := by_place_and_label.get((place, other))):
            matches.setdefault((other, label), []).append((method, rival))

    comparisons, missing = [], []
    for pairs in matches.values():
        found = {
            place_of(a.cell): paired for a, b in pairs if (paired := pair_refits(a, b, setting))
        }
        if found:
            comparisons.append(
                Comparison(
                    method=pairs[0][0].cell,
                    rival=pairs[0][1].cell,
                    # Correct for all planned comparisons, so that the interval does not widen as
                    # other rivals finish.
                    overall=interval(list(found.values()), len(matches)),
                    scenarios={place: interval([one]) for place, one in found.items()},
                    planned=len(pairs),
                )
            )
        else:
            missing.append(pairs[0][1].cell.title)
    return comparisons, missing


def pair_refits(method: CellState, rival: CellState, setting: Setting) -> Paired | None:
    """Pair two cells' outcomes on the target, or return None if they share no finished seed."""
    cell, refits = method.cell, (method.refits(setting), rival.refits(setting))
    if not (seeds := tuple(seed for seed in refits[0] if seed in refits[1])):
        return None
    labels = unpack(cell.inputs.labels[cell.target])
    ours, theirs = (
        np.array([unpack(one[seed].predictions[cell.target]) == labels for seed in seeds], np.int8)
        for one in refits
    )
    seeded = cell.seeded or rival.cell.seeded
    return Paired((cell.dataset, cell.target), cell.scenario, seeds, ours - theirs, seeded)
