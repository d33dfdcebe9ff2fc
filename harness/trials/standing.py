"""How a cell stands, read from the ledger alone: its trials, its winner and its refits."""

from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from harness.digests import digest
from harness.ledger import Ledger, Result
from harness.schema.manifest import Cell, Params
from harness.trials.jobs import Job, refit_job, search_job

Stage = Literal["default", "search", "tuned"]
STAGES: tuple[Stage, ...] = ("default", "search", "tuned")  # in the order they run


@dataclass(frozen=True)
class Entry:
    """A search trial or a refit of a cell, finished or not."""

    stage: Stage
    number: int  # the trial's, or the refit's seed
    changed: Params  # what the search moved from the cell's defaults
    key: str
    result: Result | None

    @property
    def accuracy(self) -> dict[str, float]:
        """By domain. Empty unless the job has run without an error."""
        return self.result.accuracy if self.result else {}

    @property
    def score(self) -> float | None:
        """A search trial's selection score."""
        return fmean(self.accuracy.values()) if self.accuracy else None


@dataclass(frozen=True)
class Standing:
    cell: Cell
    study: str  # a hash of all that decides the search but its length
    default: tuple[Entry, ...]
    search: tuple[Entry, ...]  # those suggested so far
    winner: Entry | None  # once the search is over, unless every trial failed
    tuned: tuple[Entry, ...]  # once the parameters are known

    @property
    def entries(self) -> tuple[Entry, ...]:
        return self.default + self.search + self.tuned

    def stage(self, stage: Stage) -> tuple[Entry, ...]:
        return {"default": self.default, "search": self.search, "tuned": self.tuned}[stage]

    @property
    def finished(self) -> bool:
        suggested = len(self.search) == self.cell.searched_trials
        return suggested and all(entry.result for entry in self.entries)

    @property
    def failure(self) -> str | None:
        """Why a figure is missing for good. A failed trial among good ones is no such reason."""
        hopeless = self.search if self.finished and not self.winner else ()
        for entry in self.default + hopeless + self.tuned:
            if entry.result and entry.result.error:
                what = "every search trial" if entry.stage == "search" else f"a {entry.stage} refit"
                return f"{what} failed: {entry.result.error}"
        return None

    def job(self, entry: Entry) -> Job:
        params = self.cell.defaults | entry.changed
        if entry.stage == "search":
            return search_job(self.cell, params)
        return refit_job(self.cell, params, entry.number)


def suggestion_key(study: str, number: int) -> str:
    return digest(study, number)


def read_standing(cell: Cell, ledger: Ledger) -> Standing:
    def refits(stage: Stage, changed: Params) -> tuple[Entry, ...]:
        keys = {seed: refit_job(cell, cell.defaults | changed, seed).key for seed in cell.seeds}
        return tuple(
            Entry(stage, n, changed, key, ledger.results.get(key)) for n, key in keys.items()
        )

    first = search_job(cell, cell.defaults).key
    study = digest(first, cell.target, cell.space, cell.window)
    search = [Entry("search", 0, {}, first, ledger.results.get(first))] if cell.space else []
    for number in range(1, cell.searched_trials):
        if not (found := ledger.suggestions.get(suggestion_key(study, number))):
            break
        search.append(
            Entry("search", number, found.sampled, found.job, ledger.results.get(found.job))
        )

    winner = None
    if len(search) == cell.searched_trials and all(trial.result for trial in search):
        # max keeps the first of equals, so the defaults win ties.
        winner = max((t for t in search if t.accuracy), key=lambda t: t.score or 0, default=None)
    tuned: tuple[Entry, ...] = ()
    if "tuned" in cell.settings and (winner or not cell.space):
        tuned = refits("tuned", winner.changed if winner else {})
    return Standing(cell, study, refits("default", {}), tuple(search), winner, tuned)


def summarise(cell: Cell, accuracy: dict[str, float]) -> dict[str, float]:
    """The paper's scores: ID over the sources, OD on the target, and EXT halfway between."""
    inside, outside = fmean(accuracy[source] for source in cell.sources), accuracy[cell.target]
    return {"ID": inside, "OD": outside, "EXT": (inside + outside) / 2}
