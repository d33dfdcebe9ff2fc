"""Rebuild a sweep's report from the ledger.

The sweep may be unfinished. This needs no Ray, images or weights.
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
    from harness.pipeline.plan import make_plan
    from harness.reports.comparisons import compare_methods
    from harness.reports.writing import write_report
    from harness.schema.loading import load_sweep
    from harness.store.ledger import Ledger
    from harness.store.manifests import load_manifest
    from harness.trials.progress import read_state

    workdir, complete = arguments.workdir, True
    ledger = Ledger(workdir.ledger)
    for reference in arguments.sweeps:
        plan = make_plan(load_sweep(reference, arguments.assignments))
        manifest = load_manifest(workdir.manifest(plan.name))
        if compare := next((part.file.compare for part in plan.parts if part.file.compare), None):
            manifest = manifest.with_compare(compare)
        findings = compare_methods(manifest, [read_state(cell, ledger) for cell in manifest.cells])
        write_report(findings, workdir)
        terminal.say(f"Tables  {workdir.report(plan.name) / 'tables.md'}")
        if not manifest.matches(plan.cells) or manifest.main_comparisons != plan.main_comparisons:
            terminal.warn(
                f"This report shows {plan.name} as it last ran. The sweep file, --set or landa's "
                "methods have changed since. Only `compare` can be changed without running "
                "the sweep again."
            )
        show_results(findings, workdir)
        complete &= all(state.finished and not state.failure for state in findings.states)
    return complete


if __name__ == "__main__":
    sys.exit(main())
