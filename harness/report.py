"""Rebuild a sweep's report from the ledger.

The sweep may be unfinished. This needs only runs/, and SWEEP may be the name of a folder in it.
"""

import argparse
import shlex
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harness.cli.command import make_parser, run_command

if TYPE_CHECKING:
    from harness.search.progress import CellState


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser("report", __doc__)
    parser.add_argument(
        "--optuna",
        action="store_true",
        help="also write the searches to runs/<name>/optuna.db, which optuna-dashboard opens",
    )
    arguments = parser.parse_args(argv)
    return run_command(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    # Imported here, so that --help does not wait for torch.
    from harness.cli import terminal
    from harness.cli.summary import describe_earlier, show_results
    from harness.export.tracking.database import relocate
    from harness.pipeline.recorded import load_recorded
    from harness.reports.statistics.comparisons import compare_methods
    from harness.reports.writing import write_report
    from harness.search.progress import read_states
    from harness.search.recommendation import read_recommendations
    from harness.store.ledger import Ledger, describe_damage

    workdir, complete = arguments.workdir, True
    ledger = Ledger(workdir.ledger)
    relocate(workdir)
    for reference in arguments.sweeps:
        manifest, warnings = load_recorded(reference, arguments.assignments, workdir)
        states = read_states(manifest, ledger)
        findings = compare_methods(manifest, states, read_recommendations(states, ledger))
        earlier = write_report(findings, workdir)
        terminal.say(f"Tables  {workdir.report(manifest.name) / 'tables.md'}")
        terminal.say(*describe_earlier(earlier))
        if arguments.optuna:
            terminal.say(_export(states, workdir.optuna(manifest.name)))
        if ledger.damaged_lines and not findings.finished:
            warnings.append(f"{describe_damage(ledger)} Run the sweep again to redo their work.")
        terminal.warn(*warnings)
        show_results(findings, workdir)
        complete &= all(state.finished and not state.failure for state in states)
    return complete


def _export(states: "Sequence[CellState]", path: Path) -> str:
    """Write the studies to `path`, and return the line that says how to open them."""
    from harness.export.tracking.database import database_uri
    from harness.search.studies import export_studies
    from harness.store.outputs import replace_file

    with tempfile.TemporaryDirectory() as folder:
        if not export_studies(states, database_uri(draft := Path(folder, path.name))):
            return "No search trial has finished, so there is nothing to export to Optuna."
        replace_file(path, draft.read_bytes())  # optuna-dashboard stores the user's notes in it.
    return f"Optuna  optuna-dashboard {shlex.quote(database_uri(path))}"


if __name__ == "__main__":
    sys.exit(main())
