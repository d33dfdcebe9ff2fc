"""Compare target accuracy: the chosen method with the others, and each method with its controls."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from harness.labels import unpack
from harness.reports.frames import Fits, Place, fits_of, group, place_of, refits_frame, trials_frame
from harness.reports.statistics.intervals import Interval, Paired, Redrawn, interval
from harness.reports.statistics.scores import REGULAR_SETTINGS
from harness.search.progress import CellState
from harness.search.recommendation import Recommendation
from harness.spec.cell import Cell, Setting
from harness.spec.manifest import Manifest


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
class SearchGain:
    """A method's target accuracy when tuned, minus that with its defaults."""

    label: str
    title: str
    overall: Interval
    changed: int  # the searches that left the defaults
    searches: int


@dataclass(frozen=True, eq=False)
class Findings:
    """A sweep's results and comparisons: the input to the report and the terminal summary."""

    manifest: Manifest
    refits: pd.DataFrame  # see harness.reports.frames
    trials: pd.DataFrame
    gains: dict[Setting, Gains]  # for the settings that the sweep has
    recommendations: Sequence[Recommendation]

    @cached_property
    def main_refits(self) -> pd.DataFrame:
        """The refits without those that only the few-shot table and curve show."""
        return self.refits[~self.refits.has_fewer_shots]

    @cached_property
    def main_trials(self) -> pd.DataFrame:
        return self.trials[~self.trials.has_fewer_shots]

    @property
    def finished(self) -> bool:
        """Whether every job has run, with or without an error."""
        return bool(self.refits.finished.all())


def compare_methods(
    manifest: Manifest, states: Sequence[CellState], recommendations: Sequence[Recommendation] = ()
) -> Findings:
    """Tabulate the sweep's results, and compute every comparison."""

    def family_of(main: bool) -> Callable[[Cell], str | None]:
        def compared_label(cell: Cell) -> str | None:
            belongs = cell.is_candidate and (cell.label in manifest.main_comparisons) == main
            return manifest.compare if belongs else None

        return compared_label

    refits, gains = refits_frame(states), {}
    for setting in REGULAR_SETTINGS:
        if fits := fits_of(refits[(refits.setting == setting) & ~refits.blind]):
            main, main_missing = _compare(fits, family_of(main=True))
            others, missing = _compare(fits, family_of(main=False))
            controls, _ = _compare(fits, lambda cell: cell.control.of if cell.control else None)
            gains[setting] = Gains(main, others, controls, main_missing + missing)
    return Findings(manifest, refits, trials_frame(states), gains, recommendations)


def _compare(
    fits: Sequence[Fits], compared_label: Callable[[Cell], str | None]
) -> tuple[list[Comparison], list[str]]:
    """Compute one family of comparisons, and list the rivals that have no results to compare.

    `compared_label` returns the label of the method that a cell is compared with, or None to skip
    the cell.
    """
    by_place_and_label = {(place_of(one.cell), one.cell.label): one for one in fits}
    matches: dict[tuple[str, str], list[tuple[Fits, Fits]]] = {}
    for (place, label), rival in by_place_and_label.items():
        other = compared_label(rival.cell)
        if other and other != label and (method := by_place_and_label.get((place, other))):
            matches.setdefault((other, label), []).append((method, rival))

    comparisons, missing = [], []
    for pairs in matches.values():
        found = {place_of(a.cell): paired for a, b in pairs if (paired := pair_refits(a, b))}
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


def difference(first: pd.DataFrame, second: pd.DataFrame, comparisons: int = 1) -> Interval | None:
    """Return `first` minus `second`, over the places where both have finished.

    Each has the refits of one method in one setting.
    """
    others = {place_of(one.cell): one for one in fits_of(second[~second.blind])}
    pairs = ((one, others.get(place_of(one.cell))) for one in fits_of(first))
    found = [paired for one, other in pairs if other and (paired := pair_refits(one, other))]
    return interval(found, comparisons) if found else None


def gains_from_searching(refits: pd.DataFrame) -> Iterator[SearchGain]:
    """Compare each searched method with its defaults. The intervals hold simultaneously."""
    searched = group(refits[refits.keeps_model & refits.has_space], "title")
    for title, own in searched.items():
        tuned, default = own[own.setting == "tuned"], own[own.setting == "default"]
        if found := difference(tuned, default, len(searched)):
            changed = tuned[tuned.changed.map(bool)].cell_id.nunique()
            yield SearchGain(own.method.iloc[0], title, found, changed, tuned.cell_id.nunique())


def pair_refits(method: Fits, rival: Fits) -> Paired | None:
    """Pair two cells' outcomes on the target, or return None if they share no finished seed."""
    cell, target = method.cell, method.cell.target
    if not (seeds := tuple(seed for seed in method.results if seed in rival.results)):
        return None
    inputs, outcomes = [method.repetitions[seed].inputs for seed in seeds], []
    for seed, own in zip(seeds, inputs, strict=True):
        labels = unpack(own.labels[target])
        ours, theirs = (unpack(f.results[seed].predictions[target]) for f in (method, rival))
        outcomes.append((ours == labels).astype(np.int8) - (theirs == labels))
    redrawn = None
    if (size := inputs[0].target_size) and len({own.test[target] for own in inputs}) > 1:
        redrawn = Redrawn(tuple(own.mean() for own in outcomes), len(outcomes[0]) / size)
    # A data set's scenarios share each repetition's split, so they do not vary independently.
    shares_split = max(cell.repetitions, rival.cell.repetitions) > 1
    return Paired(
        test_set=(cell.dataset, target),
        stream=cell.dataset if shares_split else cell.scenario,
        seeds=seeds,
        outcomes=np.array(outcomes[:1] if redrawn else outcomes),
        seeded=cell.varies or rival.cell.varies,
        redrawn=redrawn,
    )
