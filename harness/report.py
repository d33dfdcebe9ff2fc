"""Write a sweep's report again from the ledger, finished or not, without Ray, images or weights."""

import argparse
import sys
from collections.abc import Sequence

from harness.command import exit_status, make_parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = make_parser("report", __doc__).parse_args(argv)
    return exit_status(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    # Imported here, so that --help does not wait for torch.
    from harness import terminal
    from harness.ledger import Ledger
    from harness.plan import all_cells, main_comparisons, plan_sweep
    from harness.reports import write_report
    from harness.schema.loading import load_sweep
    from harness.schema.manifest import Manifest
    from harness.trials.standing import read_standing

    workdir, whole = arguments.workdir, True
    ledger = Ledger(workdir.ledger)
    for reference in arguments.sweeps:
        sweep = load_sweep(reference, arguments.assignments)
        name, parts = sweep.name, plan_sweep(sweep)
        manifest = Manifest.load(workdir.manifest(name))
        if compare := next((part.file.compare for part in parts if part.file.compare), None):
            manifest = manifest.comparing(compare)
        standings = [read_standing(cell, ledger) for cell in manifest.cells]
        write_report(manifest, standings, workdir)
        terminal.say(f"Tables  {workdir.report(name) / 'tables.md'}")
        if not manifest.ran(all_cells(parts)) or manifest.main_comparisons != main_comparisons(
            parts
        ):
            terminal.warn(
                f"This is {name} as it last ran. The file, --set or landa's methods differ now. "
                "Only `compare` can be changed without running the sweep."
            )
        terminal.show_results(manifest, standings, workdir)
        whole &= all(standing.finished and not standing.failure for standing in standings)
    return whole


if __name__ == "__main__":
    sys.exit(main())
