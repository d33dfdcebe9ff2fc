"""Rebuild a sweep's report from the ledger.

The sweep may be unfinished. This needs only runs/, and SWEEP may be the name of a folder in it.
"""

import argparse
import sys
from collections.abc import Sequence

from harness.cli.command import make_parser, run_command


def main(argv: Sequence[str] | None = None) -> int:
    arguments = make_parser("report", __doc__).parse_args(argv)
    return run_command(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    # Imported here, so that --help does not wait for torch.
    from harness.cli import terminal
    from harness.cli.summary import show_results
    from harness.pipeline.recorded import load_recorded
    from harness.reports.comparisons import compare_methods
    from harness.reports.writing import write_report
    from harness.store.ledger import Ledger, describe_damage
    from harness.tracking.database import relocate
    from harness.trials.progress import read_state

    workdir, complete = arguments.workdir, True
    ledger = Ledger(workdir.ledger)
    relocate(workdir)
    for reference in arguments.sweeps:
        manifest, warnings = load_recorded(reference, arguments.assignments, workdir)
        findings = compare_methods(manifest, [read_state(cell, ledger) for cell in manifest.cells])
        write_report(findings, workdir)
        terminal.say(f"Tables  {workdir.report(manifest.name) / 'tables.md'}")
        if ledger.damaged_lines and not all(state.finished for state in findings.states):
            warnings.append(f"{describe_damage(ledger)} Run the sweep again to redo their work.")
        terminal.warn(*warnings)
        show_results(findings, workdir)
        complete &= all(state.finished and not state.failure for state in findings.states)
    return complete


if __name__ == "__main__":
    sys.exit(main())
