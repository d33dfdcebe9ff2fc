"""A sweep's report, made from its manifest and the ledger alone."""

from collections.abc import Sequence
from pathlib import Path

from harness.reports.document import tables_markdown
from harness.reports.results import results_csv, winners_yaml
from harness.schema.manifest import Manifest
from harness.storage import write_atomically
from harness.trials.standing import Standing


def write_report(manifest: Manifest, standings: Sequence[Standing], folder: Path) -> None:
    write_atomically(folder / "tables.md", tables_markdown(manifest, standings))
    write_atomically(folder / "results.csv", results_csv(standings))
    write_atomically(folder / "winners.yaml", winners_yaml(standings))
