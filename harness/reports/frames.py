"""A sweep's results as two DataFrames, `refits` and `trials`, from which every output is made.

Both have the columns of `_cell_columns`, and keep the order of the sweep file.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from harness.search.progress import CellState, summarise
from harness.spec.cell import Cell
from harness.store.ledger import Result

Place = tuple[str, str, str]  # a data set, a backbone and a scenario
NAMES = ["dataset", "backbone", "sources", "target", "method"]  # what the CSV files call a cell
_CELL_FLAGS = (
    "blind", "compared", "figures", "is_calibrated", "is_candidate", "is_oracle",
    "keeps_model", "sees_target",
)  # fmt: skip
_REFIT_COLUMNS = {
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
    states, rows = list(states), list[tuple[Any, ...]]()
    for cell_id, state in enumerate(states):
        cell, model = state.cell, state.model
        for setting in cell.settings:
            jobs, complete = (
                {job.number: job for job in state.stage(setting)},
                state.refits(setting),
            )
            for seed in cell.seeds:
                job = jobs.get(seed)
                result, changed = (job.result, job.changed) if job else (None, {})
                is_model = bool(job and job is model and job.succeeded)
                scores = summarise(cell, complete[seed].accuracy) if complete else {}
                balanced = complete[seed].balanced.get(cell.target) if complete else None
                refit = (setting, seed, result, bool(complete), is_model, changed)
                measures = (scores.get("OD"), balanced, scores.get("ID"), scores.get("EXT"))
                rows.append((cell_id, *refit, *measures))
    return _with_cells(rows, _REFIT_COLUMNS, states)


def trials_frame(states: Iterable[CellState]) -> pd.DataFrame:
    """Return a row for each finished search trial. A control has none of its own."""
    states, rows = list(states), list[tuple[Any, ...]]()
    for cell_id, state in enumerate(states):
        for job in state.stage("search"):
            if result := job.result:
                outcome = "failed" if result.error else "pruned" if job.pruned else "complete"
                trial = (job.number, result, outcome, job.score, job is state.winner)
                rows.append((cell_id, *trial, job.changed, state.searched_params(job)))
    return _with_cells(rows, _TRIAL_COLUMNS, states)


def _cell_columns(state: CellState) -> dict[str, Any]:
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
        **{flag: getattr(cell, flag) for flag in _CELL_FLAGS},
        "is_point": bool(cell.point),
        "has_fewer_shots": bool(cell.fewer_shots),
        "has_space": bool(cell.space),
        "finished": state.finished,
        "failure": state.failure,
        "out_of_time": bool(state.trial_limit),  # whether a time budget ended its search
        "searched_trials": state.searched_trials,
        "selection_score": winner and winner.score,
        "calibration_job": state.calibration,
        "calibration": state.calibrated,
        "view_results": [job.result for job in state.views],
        "projections": state.projections,
        "all_results": [job.result for job in state.entries if job.succeeded],
    }


def _with_cells(
    rows: Sequence[tuple[Any, ...]], columns: dict[str, Any], states: Sequence[CellState]
) -> pd.DataFrame:
    """Join rows that start with a `cell_id`, the position of a state, to their cells' columns."""
    # Text is kept as objects, because pandas' own string type would turn None into NaN.
    cells = pd.DataFrame(map(_cell_columns, states), dtype=object)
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


def fits_of(refits: pd.DataFrame) -> list[Fits]:
    """Collect each cell's results from the refits of one setting."""
    fits: dict[int, Fits] = {}
    columns = (refits.cell_id, refits.cell, refits.seed, refits.result, refits.complete)
    for cell_id, cell, seed, result, complete in zip(*columns, strict=True):
        fits.setdefault(cell_id, Fits(cell, {})).results.update({seed: result} if complete else {})
    return list(fits.values())
