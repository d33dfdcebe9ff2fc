"""The recommended models, read from the ledger. No image of a target is used to choose one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.labels import unpack
from harness.search.progress import CellState, JobState
from harness.spec.cell import Cell
from harness.store.digests import digest
from harness.store.ledger import Ledger, Result

LABEL = "(recommended)"  # in place of a method's label, in a folder's name and in `run.models`


def best_fit(state: CellState) -> JobState | None:
    """Return a cell's final fit, or else its model. None if neither can be saved."""
    fits = filter(None, (state.final, state.model))
    return next((f for f in fits if f.result and f.succeeded and not f.result.unsaved), None)


@dataclass(frozen=True)
class Recommendation:
    """The average of the candidates of one scenario and backbone."""

    candidates: tuple[CellState, ...]
    key: str  # a hash of the results that it is made from
    result: Result | None  # None until the candidates have finished, and it has been made

    @property
    def finished(self) -> bool:
        return all(state.finished for state in self.candidates)

    @property
    def members(self) -> list[CellState]:
        labels = self.result.members if self.result else []
        return [state for state in self.candidates if state.cell.label in labels]

    @property
    def refitted(self) -> list[CellState]:
        """The members that were fitted again on all the sources' images."""
        return [state for state in self.members if state.final and best_fit(state) is state.final]

    @property
    def is_new(self) -> bool:
        """Whether its model is another than the one saved for a candidate."""
        return len(self.members) > 1 or bool(self.refitted)

    @property
    def fit(self) -> Result | None:
        """The result under whose key its weights are stored: its own, or its only member's."""
        alone = best_fit(self.members[0]) if len(self.members) == 1 else None
        return alone.result if alone else self.result

    @property
    def cell(self) -> Cell:
        """The cell after which its model's folder is named."""
        first = (self.members or self.candidates)[0].cell
        title = "The average" if len(self.members) > 1 else first.title
        reference = first.reference if len(self.members) == 1 else None
        changes = {"label": LABEL, "title": title, "reference": reference}
        return first.model_copy(update=changes) if self.is_new else first

    @property
    def held_out_accuracy(self) -> float | None:
        """The percentage of held-out source images that it gets right."""
        if not self.result or not self.result.calibration:
            return None
        true, predicted, counts = np.split(unpack(self.result.calibration.confusions), 3)
        return float(100 * counts[true == predicted].sum() / counts.sum())


def read_recommendations(states: Iterable[CellState], ledger: Ledger) -> list[Recommendation]:
    """Return one for each scenario and backbone. Methods that see the target are no candidates."""
    groups: dict[tuple[str, str, str], list[CellState]] = {}
    for state in states:
        if (cell := state.cell).is_candidate and not cell.sees_target:
            groups.setdefault((cell.dataset, cell.scenario, cell.backbone), []).append(state)
    found = []
    for candidates in groups.values():
        key = digest(LABEL, *map(_inputs, candidates))
        found.append(Recommendation(tuple(candidates), key, ledger.results.get(key)))
    return found


def _inputs(state: CellState) -> list[str | None]:
    jobs = (state.model, state.final, state.held_out, state.winner)
    return [state.cell.label, *(job.key if job and job.succeeded else None for job in jobs)]


def by_scenario(recommendations: Iterable[Recommendation]) -> list[list[Recommendation]]:
    """Group them by scenario. Each group starts with the backbone that did best on the sources."""
    groups: dict[tuple[str, str], list[Recommendation]] = {}
    for one in recommendations:
        groups.setdefault((one.cell.dataset, one.cell.scenario), []).append(one)
    return [
        sorted(own, key=lambda one: (not one.result, -(one.held_out_accuracy or 0)))
        for own in groups.values()
    ]


def to_use(recommendations: Sequence[Recommendation]) -> list[Recommendation]:
    """Return the model for each target without images, and for each data set's first other one."""
    chosen: dict[tuple[str, str | None], Recommendation] = {}
    for best, *others in by_scenario(recommendations):
        if best.result and all(one.finished for one in (best, *others)):
            cell = best.cell
            chosen.setdefault((cell.dataset, cell.scenario if cell.blind else None), best)
    return list(chosen.values())
