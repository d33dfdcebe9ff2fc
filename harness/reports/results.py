"""The files that programs read: results.csv, winners.yaml and the recorded splits.

None of them holds a time or an absolute path, so equal results give equal files.
"""

from collections.abc import Sequence

import yaml

from harness.data.collection import ImageSet
from harness.reports.spreadsheet import to_csv
from harness.trials.progress import CellState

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


def results_csv(states: Sequence[CellState]) -> str:
    """One row per refit and test domain."""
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


def winners_yaml(states: Sequence[CellState]) -> str:
    """Each searched cell's winner. Its `params` can be pasted into a sweep file."""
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
    """Every image in the order of the arrays, then the skipped ones with their reasons."""
    rows = [
        (found.relative(i.path), i.domain, found.classes[i.label], i.label, i.part, i.digest)
        for i in found.images
    ]
    skipped = [
        (found.relative(s.path), s.domain, "", "", f"skipped: {s.reason}", "")
        for s in found.skipped
    ]
    return to_csv(("path", "domain", "class", "label", "part", "sha256"), [*rows, *skipped])
