"""The files for programs: results.csv and winners.yaml. Neither holds a time or a path."""

from collections.abc import Sequence

import yaml

from harness.spreadsheet import to_csv
from harness.trials.standing import Standing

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


def results_csv(standings: Sequence[Standing]) -> str:
    """One row per refit and test domain."""
    rows = []
    for standing in standings:
        cell = standing.cell
        where = (cell.dataset, cell.backbone, "+".join(cell.sources), cell.target, cell.label)
        for refit in standing.default + standing.tuned:
            for domain, accuracy in refit.accuracy.items():
                assert refit.result
                scores = (f"{accuracy:.4f}", f"{refit.result.balanced[domain]:.4f}")
                rows.append((*where, refit.stage, refit.number, domain, *scores))
    return to_csv(COLUMNS, sorted(rows))


def winners_yaml(standings: Sequence[Standing]) -> str:
    """Each searched cell's winner. Its `params` can be pasted into a sweep file."""
    winners = []
    for standing in standings:
        cell, winner = standing.cell, standing.winner
        if winner and not cell.control:
            scores = {"score": winner.score, "default_score": standing.search[0].score}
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
