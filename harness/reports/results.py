"""The machine-readable outputs: results.csv, trials.csv, winners.yaml and the recorded splits.

They contain no timestamps or absolute paths. Only trials.csv, with its durations, differs between
runs that have equal results.
"""

import json
from collections.abc import Sequence

import yaml

from harness.data.collection import ImageSet
from harness.reports.render.spreadsheet import to_csv
from harness.search.progress import CellState

COLUMNS = (
    "dataset",
    "backbone",
    "sources",
    "target",
    "method",
    "setting",
    "seed",
    "domain",
    "accuracy",
    "balanced_accuracy",
)
TRIAL_COLUMNS = (*COLUMNS[:5], "selection", "trial", "state", "score", "seconds", "winner", "error")


def results_csv(states: Sequence[CellState]) -> str:
    """Build results.csv, with one row per refit and test domain."""
    rows = []
    for state in states:
        cell = state.cell
        where = (cell.dataset, cell.backbone, "+".join(cell.sources), cell.target, cell.label)
        for refit in state.default + state.tuned:
            for domain, accuracy in refit.accuracy.items():
                assert refit.result
                scores = (f"{accuracy:.4f}", f"{refit.result.balanced[domain]:.4f}")
                rows.append((*where, refit.stage, refit.number, domain, *scores))
    return to_csv(COLUMNS, sorted(rows))


def trials_csv(states: Sequence[CellState]) -> str:
    """Build trials.csv, with one row per finished search trial."""
    searched = [state for state in states if state.done("search")]
    domains = sorted({d for state in searched for trial in state.search for d in trial.accuracy})
    names = sorted({name for state in searched for name in state.cell.space})
    rows = []
    for state in searched:
        cell = state.cell
        where = (cell.dataset, cell.backbone, "+".join(cell.sources), cell.target, cell.label)
        for trial in state.search:
            if not (result := trial.result):
                continue
            outcome = "failed" if result.error else "pruned" if trial.pruned else "complete"
            score, *folds = (
                s and round(s, 4) for s in (trial.score, *map(trial.accuracy.get, domains))
            )
            given = state.searched_params(trial)
            values = (json.dumps(v) if isinstance(v, list) else v for v in map(given.get, names))
            found = (outcome, score, round(result.seconds, 3), trial is state.winner, result.error)
            rows.append((*where, cell.rule, trial.number, *found, *folds, *values))
    header = (*TRIAL_COLUMNS, *(f"score_{d}" for d in domains), *(f"params_{n}" for n in names))
    return to_csv(header, sorted(rows, key=lambda row: row[:7]))


def winners_yaml(states: Sequence[CellState]) -> str:
    """List each searched cell's best trial. Its `params` can be pasted into a sweep file."""
    winners = []
    for state in states:
        cell, winner = state.cell, state.winner
        if winner and not cell.control:
            scores = {"score": winner.score, "default_score": state.search[0].score}
            winners.append(
                {
                    "dataset": cell.dataset,
                    "backbone": cell.backbone,
                    "sources": list(cell.sources),
                    "target": cell.target,
                    "method": cell.label,
                    "selection": cell.rule,
                    "trial": winner.number,
                    **{name: score and round(score, 4) for name, score in scores.items()},
                    "params": cell.fixed | winner.changed,
                }
            )
    return yaml.safe_dump(winners, sort_keys=False, allow_unicode=True)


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
