"""The machine-readable outputs: results.csv, winners.yaml and the recorded splits.

They contain no timestamps or absolute paths, so equal results give identical files.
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
