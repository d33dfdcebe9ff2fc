"""The machine-readable outputs: results.csv, trials.csv, winners.yaml and the recorded splits.

They contain no timestamps or absolute paths. Of these, only trials.csv, with its durations, differs
between runs that have equal results.
"""

import json
import math
from collections.abc import Iterable

import pandas as pd
import yaml

from harness.data.collection import ImageSet
from harness.reports.frames import NAMES, refits_frame
from harness.reports.render.spreadsheet import to_csv
from harness.search.progress import CellState
from harness.spec.cell import Cell

SCORE_COLUMNS = {
    **dict.fromkeys([*NAMES, "setting"], "str"),
    "seed": "int64",
    "domain": "str",
    "accuracy": "float64",
    "balanced_accuracy": "float64",
}
TRIAL_COLUMNS = (*NAMES, "selection", "trial", "state", "score", "seconds", "winner", "error")


def domain_scores(refits: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of results.csv: one for each finished refit and test domain."""
    finished = refits[[*NAMES, "setting", "seed", "result"]].dropna(subset="result")
    rows = [
        (*names, domain, round(accuracy, 4), round(result.balanced[domain], 4))
        for *names, result in finished.itertuples(index=False)
        for domain, accuracy in result.accuracy.items()
    ]
    return pd.DataFrame(sorted(rows), columns=list(SCORE_COLUMNS)).astype(SCORE_COLUMNS)


def scores_csv(refits: pd.DataFrame) -> str:
    """Build results.csv."""
    rows = domain_scores(refits).itertuples(index=False)
    texts = ((*names, f"{accuracy:.4f}", f"{balanced:.4f}") for *names, accuracy, balanced in rows)
    return to_csv(list(SCORE_COLUMNS), texts)


def results_csv(states: Iterable[CellState]) -> str:
    """Build results.csv from the cells' states, without the rest of the report."""
    return scores_csv(refits_frame(states))


def trials_csv(trials: pd.DataFrame) -> str:
    """Build trials.csv, with one row per finished search trial."""
    domains = sorted({domain for result in trials.result for domain in result.accuracy})
    searched = sorted({name for cell in trials.cell for name in cell.space})
    columns = [*NAMES, "cell", "trial", "state", "score", "winner", "result", "params"]
    rows, is_repeated = [], any(map(_seed_of, trials.cell))
    for *names, cell, number, state, score, winner, result, params in trials[columns].to_numpy():
        found = (state, _rounded(score), round(result.seconds, 3), winner, result.error)
        folds = (_rounded(result.accuracy.get(domain, math.nan)) for domain in domains)
        values = (json.dumps(v) if isinstance(v, list) else v for v in map(params.get, searched))
        seed = [_seed_of(cell).get("seed")] * is_repeated
        rows.append((*names, cell.rule, number, *found, *folds, *values, *seed))
    header = (*TRIAL_COLUMNS, *(f"score_{d}" for d in domains), *(f"params_{n}" for n in searched))
    return to_csv([*header, *["seed"] * is_repeated], sorted(rows, key=lambda row: row[:7]))


def winners_yaml(trials: pd.DataFrame) -> str:
    """List each searched cell's best trial. Its `params` can be pasted into a sweep file."""
    default_scores = trials[trials.trial == 0].set_index("cell_id").score.to_dict()
    winners = [
        {name: winner[name] for name in NAMES}
        | _seed_of(winner["cell"])
        | {
            "sources": list(winner["cell"].sources),
            "selection": winner["cell"].rule,
            "trial": winner["trial"],
            "score": _rounded(winner["score"]),
            "default_score": _rounded(default_scores[winner["cell_id"]]),
            "params": winner["cell"].fixed | winner["changed"],
        }
        for winner in trials[trials.winner].to_dict("records")
    ]
    return yaml.safe_dump(winners, sort_keys=False, allow_unicode=True)


def _seed_of(cell: Cell) -> dict[str, int]:
    """Name the seed that a search is for, if each seed has its own."""
    return {"seed": cell.seeds[0]} if cell.repetitions > 1 else {}


def _rounded(score: float) -> float | None:
    return None if math.isnan(score) else round(score, 4)


def splits_csv(found: ImageSet) -> str:
    """List every image in array order, followed by the skipped images and the reasons."""
    rows = [
        (found.relative(i.path), i.domain, found.classes[i.label], i.label, i.part, i.sha256)
        for i in found.images
    ]
    skipped = [
        (found.relative(s.path), s.domain, "", "", f"skipped: {s.reason}", "")
        for s in found.skipped
    ]
    return to_csv(("path", "domain", "class", "label", "part", "sha256"), [*rows, *skipped])
