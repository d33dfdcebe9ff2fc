"""The chosen method against each other one, and LanDA against its controls, on the target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harness.labels import unpack
from harness.reports.intervals import Interval, Paired, interval
from harness.schema.manifest import Cell, Setting
from harness.trials.standing import Standing

Place = tuple[str, str, str]  # a data set, a backbone and a scenario


@dataclass(frozen=True)
class Comparison:
    """`method` minus `rival`."""

    method: Cell  # one of its cells, for its names
    rival: Cell
    overall: Interval
    scenarios: dict[Place, Interval]  # those that both have finished
    planned: int  # scenarios
    seeds: int  # the fewest in any of them


class Family(NamedTuple):
    """Comparisons that are corrected together."""

    made: list[Comparison]
    lacking: list[str]  # the titles of the rivals with no scenario to compare on


def place_of(cell: Cell) -> Place:
    return cell.dataset, cell.backbone, cell.scenario


def against_rivals(standings: Sequence[Standing], label: str | None, setting: Setting) -> Family:
    return _compare(standings, setting, lambda cell: label if cell.is_contender else None)


def against_controls(standings: Sequence[Standing], setting: Setting) -> Family:
    return _compare(standings, setting, lambda cell: cell.control.of if cell.control else None)


def _compare(
    standings: Sequence[Standing], setting: Setting, opponent: Callable[[Cell], str | None]
) -> Family:
    """`opponent` gives the label of the method that a cell is a rival of."""
    scored = (s for s in standings if setting in s.cell.settings and not s.cell.blind)
    having = {(place_of(s.cell), s.cell.label): s for s in scored}
    matches: dict[tuple[str, str], list[tuple[Standing, Standing]]] = {}
    for (place, label), rival in having.items():
        other = opponent(rival.cell)
        if other and other != label and (method := having.get((place, other))):
            matches.setdefault((other, label), []).append((method, rival))

    # Counted as planned, so that an interval does not widen as the rest of the sweep comes in.
    every = sum(map(len, matches.values()))
    comparisons, lacking = [], []
    for pairs in matches.values():
        found = {place_of(a.cell): paired for a, b in pairs if (paired := _pair(a, b, setting))}
        if found:
            comparisons.append(
                Comparison(
                    method=pairs[0][0].cell,
                    rival=pairs[0][1].cell,
                    overall=interval(list(found.values()), len(matches)),
                    scenarios={place: interval([one], every) for place, one in found.items()},
                    planned=len(pairs),
                    seeds=min(len(one.seeds) for one in found.values()),
                )
            )
        else:
            lacking.append(pairs[0][1].cell.title)
    return Family(comparisons, lacking)


def _pair(method: Standing, rival: Standing, setting: Setting) -> Paired | None:
    cell, refits = method.cell, (method.refits(setting), rival.refits(setting))
    if not (seeds := tuple(seed for seed in refits[0] if seed in refits[1])):
        return None
    labels = unpack(cell.inputs.labels[cell.target])
    ours, theirs = (
        np.array([unpack(one[seed].predictions[cell.target]) == labels for seed in seeds], np.int8)
        for one in refits
    )
    return Paired((cell.dataset, cell.target), cell.scenario, seeds, ours - theirs)
