"""The chosen method against each other one, and each method against its controls, on the target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.labels import unpack
from harness.reports.intervals import Interval, Paired, interval
from harness.reports.tables import REGULAR_SETTINGS
from harness.schema.cell import Cell, Setting
from harness.schema.manifest import Manifest
from harness.trials.progress import CellState

Place = tuple[str, str, str]  # a data set, a backbone and a scenario


@dataclass(frozen=True)
class Comparison:
    """`method` minus `rival`."""

    method: Cell  # one of its cells, for its names
    rival: Cell
    overall: Interval  # corrected for the other comparisons of its family
    scenarios: dict[Place, Interval]  # those that both have finished, each at 95% by itself
    planned: int  # scenarios


@dataclass(frozen=True)
class Gains:
    """The comparisons of one setting, in three families whose intervals each hold together."""

    main: list[Comparison]  # against the rivals that the sweep file declared beforehand
    others: list[Comparison]
    controls: list[Comparison]
    lacking: list[str]  # the titles of the rivals with no scenario to compare on

    @property
    def rivals(self) -> list[Comparison]:
        return self.main + self.others


@dataclass(frozen=True)
class Findings:
    """A sweep's results with their comparisons, from which the report and the terminal are made."""

    manifest: Manifest
    states: Sequence[CellState]
    gains: dict[Setting, Gains]  # for the settings that the sweep has


def place_of(cell: Cell) -> Place:
    return cell.dataset, cell.backbone, cell.scenario


def find_gains(manifest: Manifest, states: Sequence[CellState]) -> Findings:
    """Compute every comparison of the sweep."""

    def rival_of(main: bool) -> Callable[[Cell], str | None]:
        def opponent(cell: Cell) -> str | None:
            belongs = cell.is_candidate and (cell.label in manifest.main_comparisons) == main
            return manifest.compare if belongs else None

        return opponent

    found = {}
    for setting in REGULAR_SETTINGS:
        if own := [s for s in states if setting in s.cell.settings and not s.cell.blind]:
            main, main_lacking = _compare(own, setting, rival_of(main=True))
            others, lacking = _compare(own, setting, rival_of(main=False))
            controls, _ = _compare(own, setting, lambda c: c.control.of if c.control else None)
            found[setting] = Gains(main, others, controls, main_lacking + lacking)
    return Findings(manifest, states, found)


def _compare(
    states: Sequence[CellState], setting: Setting, opponent: Callable[[Cell], str | None]
) -> tuple[list[Comparison], list[str]]:
    """One family of comparisons, and the titles of its rivals that have no results to compare.

    `opponent` gives the label of the method that a cell is a rival of.
    """
    having = {(place_of(s.cell), s.cell.label): s for s in states}
    matches: dict[tuple[str, str], list[tuple[CellState, CellState]]] = {}
    for (place, label), rival in having.items():
        other = opponent(rival.cell)
        if other and other != label and (method := having.get((place, other))):
            matches.setdefault((other, label), []).append((method, rival))

    comparisons, lacking = [], []
    for pairs in matches.values():
        found = {place_of(a.cell): paired for a, b in pairs if (paired := _pair(a, b, setting))}
        if found:
            comparisons.append(
                Comparison(
                    method=pairs[0][0].cell,
                    rival=pairs[0][1].cell,
                    # Counted as planned, so that it does not widen as other rivals come in.
                    overall=interval(list(found.values()), len(matches)),
                    scenarios={place: interval([one]) for place, one in found.items()},
                    planned=len(pairs),
                )
            )
        else:
            lacking.append(pairs[0][1].cell.title)
    return comparisons, lacking


def _pair(method: CellState, rival: CellState, setting: Setting) -> Paired | None:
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
