"""A sweep's results as two DataFrames, `refits` and `trials`, from which every output is made.

Both have the columns of `_cell_columns`, and keep the order of the sweep file. The repetitions of a
cell count as its further seeds in `refits`, and as searches of their own in `trials`.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from harness.search.progress import CellState, summarise
from harness.spec.cell import Cell, Identity, Setting
from harness.store.ledger import Result

Place = tuple[str, str, str]  # a data set, a backbone and a scenario
NAMES = ["dataset", "backbone", "sources", "target", "method"]  # what the CSV files call a cell
_CELL_FLAGS = (
    "blind", "compared", "figures", "is_calibrated", "is_candidate", "is_oracle",
    "keeps_model", "sees_target", "varies",
)  # fmt: skip
_REFIT_COLUMNS = {
    "search_id": int,  # the `cell_id` of its repetition in `trials`
    "fitted": object,  # the Cell of its repetition
    "setting": object,
    "seed": int,
    "result": object,  # the ledger's Result, or None if the refit has not run
    "complete": bool,  # whether the cell's refits succeeded with every seed in this setting
    "is_model": bool,  # whether it succeeded, and is saved as the cell's model
    "changed": object,  # the parameters that the search changed from the cell's defaults
    # The scores, in percent. They are NaN unless `complete`, or if there are no test images.
    "accuracy": float,  # on the target
    "balanced": float,  # on the target, with each class weighted equally
    "in_domain": float,  # the mean over the sources
    "extended": float,  # the mean of `in_domain` and `accuracy`
}
_TRIAL_COLUMNS = {
    "trial": int,
    "result": object,
    "state": object,  # "complete", "pruned" or "failed"
    "score": float,  # the selection score, or NaN unless the trial is complete
    "winner": bool,
    "changed": object,
    "params": object,  # the values of the searched parameters that had an effect
}


def refits_frame(states: Iterable[CellState]) -> pd.DataFrame:
    """Return a row for each cell, setting and seed that the sweep plans, whether run or not."""
    states, rows, cells = list(states), list[tuple[Any, ...]](), {}
    for repetitions in _by_cell(states).values():
        cell_id, first = next(iter(repetitions.items()))
        cells[cell_id] = _cell_columns(list(repetitions.values()))
        for setting in first.cell.settings:
            complete = len(repetitions) == first.cell.repetitions and all(
                state.refits(setting) for state in repetitions.values()
            )
            for search_id, state in repetitions.items():
                own = (cell_id, search_id, state.cell, setting)
                rows += [(*own, *refit) for refit in _refits(state, setting, complete)]
    return _with_cells(rows, _REFIT_COLUMNS, cells)


def _refits(state: CellState, setting: Setting, complete: bool) -> Iterator[tuple[Any, ...]]:
    cell, jobs = state.cell, {job.number: job for job in state.stage(setting)}
    for seed in cell.seeds:
        job = jobs.get(seed)
        result, changed = (job.result, job.changed) if job else (None, {})
        is_model = bool(job and job is state.model and job.succeeded)
        scores = summarise(cell, result.accuracy) if result and complete else {}
        balanced = result.balanced.get(cell.target) if result and complete else None
        measures = (scores.get("OD"), balanced, scores.get("ID"), scores.get("EXT"))
        yield seed, result, complete, is_model, changed, *measures


def trials_frame(states: Iterable[CellState]) -> pd.DataFrame:
    """Return a row for each finished search trial. A control has none of its own."""
    states, rows, cells = list(states), list[tuple[Any, ...]](), {}
    for repetitions in _by_cell(states).values():
        roles = _flags(next(iter(repetitions.values())).cell)
        for cell_id, state in repetitions.items():
            cells[cell_id] = _cell_columns([state]) | roles
            for job in state.stage("search"):
                if result := job.result:
                    outcome = "failed" if result.error else "pruned" if job.pruned else "complete"
                    trial = (job.number, result, outcome, job.score, job is state.winner)
                    rows.append((cell_id, *trial, job.changed, state.searched_params(job)))
    return _with_cells(rows, _TRIAL_COLUMNS, cells)


def _by_cell(states: Sequence[CellState]) -> dict[Identity, dict[int, CellState]]:
    """Group the repetitions of each cell, by their positions in `states`."""
    groups: dict[Identity, dict[int, CellState]] = {}
    for position, state in enumerate(states):
        groups.setdefault(state.cell.reported_as, {})[position] = state
    return groups


def _failure(state: CellState) -> str | None:
    seed = f"with seed {state.cell.seeds[0]}, " * (state.cell.repetitions > 1)
    return state.failure and seed + state.failure


def _flags(cell: Cell) -> dict[str, bool]:
    return {flag: getattr(cell, flag) for flag in _CELL_FLAGS}


def _cell_columns(repetitions: Sequence[CellState]) -> dict[str, Any]:
    state = repetitions[0]
    cell, winner = state.cell, state.winner
    return {
        "cell": cell,
        "dataset": cell.dataset,
        "backbone": cell.backbone,
        "sources": "+".join(cell.sources),
        "target": cell.target,
        "method": cell.label,
        "entry": cell.entry,
        "title": cell.title,
        "scenario": cell.scenario,
        "place": place_of(cell),
        "shots": cell.shots or 0,  # 0 for all images
        **_flags(cell),
        "is_point": bool(cell.point),
        "has_fewer_shots": bool(cell.fewer_shots),
        "has_space": bool(cell.space),
        "finished": all(one.finished for one in repetitions),
        "failure": next(filter(None, map(_failure, repetitions)), None),
        # Whether a time budget ended its search.
        "out_of_time": any(one.trial_limit for one in repetitions),
        "searched_trials": min(one.searched_trials for one in repetitions),
        "selection_score": winner and winner.score,
        "calibration_job": state.calibration,
        "calibration": state.calibrated,
        "view_results": [job.result for job in state.views],
        "projections": state.projections,
        "all_results": [job.result for one in repetitions for job in one.entries if job.succeeded],
    }


def _with_cells(
    rows: Sequence[tuple[Any, ...]], columns: dict[str, Any], by_id: dict[int, dict[str, Any]]
) -> pd.DataFrame:
    """Join rows that start with a `cell_id`, the position of a state, to their cells' columns."""
    # Text is kept as objects, because pandas' own string type would turn None into NaN.
    cells = pd.DataFrame(by_id.values(), index=list(by_id), dtype=object)
    flags = (*_CELL_FLAGS, "is_point", "has_fewer_shots", "has_space", "finished", "out_of_time")
    types = {"cell_id": int, **columns, "selection_score": float, **dict.fromkeys(flags, bool)}
    own = pd.DataFrame(rows, columns=["cell_id", *columns], dtype=object)
    joined = own.astype({"cell_id": int}).join(cells, on="cell_id").astype(types)
    return joined.copy()  # This merges the columns of each type, which makes slicing much faster.


def place_of(cell: Cell) -> Place:
    return cell.dataset, cell.backbone, cell.scenario


def group(rows: pd.DataFrame, by: "str | list[str] | pd.Series[Any]") -> dict[Any, pd.DataFrame]:
    """Split rows by one column or several, in the order in which the groups first appear."""
    return dict(iter(rows.groupby(by, sort=False)))


def per_cell(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the first row of each cell."""
    return rows.drop_duplicates("cell_id")


def cells_of(rows: pd.DataFrame) -> list[Cell]:
    return list(dict(zip(rows.cell_id, rows.cell, strict=True)).values())


def first_cell(rows: pd.DataFrame) -> Cell:
    cell: Cell = rows.cell.iloc[0]
    return cell


class Fits(NamedTuple):
    """A cell's refits in one setting."""

    cell: Cell
    results: dict[int, Result]  # by seed; empty unless every seed has succeeded
    repetitions: dict[int, Cell]  # the cell that has each of these seeds


def fits_of(refits: pd.DataFrame) -> list[Fits]:
    """Collect each cell's results from the refits of one setting."""
    fits: dict[int, Fits] = {}
    columns = [refits[name] for name in ("cell_id", "cell", "fitted", "seed", "result", "complete")]
    for cell_id, cell, fitted, seed, result, complete in zip(*columns, strict=True):
        own = fits.setdefault(cell_id, Fits(cell, {}, {}))
        if complete:
            own.results[seed], own.repetitions[seed] = result, fitted
    return list(fits.values())
