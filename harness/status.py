"""Say whether a sweep is running, and how much of it is done.

SWEEP may be the name of a folder in runs/.
"""

import argparse
import sys
from collections.abc import Sequence

from harness.cli.command import make_parser, run_command


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser("status", __doc__)
    parser.epilog = "Exit status: 0 finished, 1 running, stopped or with failed cells, 2 bad input."
    arguments = parser.parse_args(argv)
    return run_command(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    # Imported here, so that --help does not wait for torch.
    from harness.cli.heartbeat import read_heartbeat
    from harness.cli.terminal import say, warn
    from harness.pipeline.recorded import load_recorded, name_of
    from harness.reports.frames import refits_frame
    from harness.reports.sections.gaps import describe_gaps
    from harness.search.progress import read_state
    from harness.search.tally import tally
    from harness.store.ledger import Ledger

    workdir, complete = arguments.workdir, True
    for reference in arguments.sweeps:
        name = name_of(reference, arguments.assignments, workdir)
        if line := read_heartbeat(workdir.status(name)):
            say(f"{name} is running. {line}")
            complete = False
            continue
        manifest, warnings = load_recorded(reference, arguments.assignments, workdir)
        warn(*warnings)
        ledger = Ledger(workdir.ledger)
        # Count the trials that a time budget left out as unfinished.
        states = [read_state(cell, ledger) for cell in manifest.cells]
        finished = all(state.finished for state in states) and not manifest.left_out
        rest = f" {manifest.left_out:,} more cells have not run." * bool(manifest.left_out)
        if not finished and manifest.trial_limits:
            rest += " A time budget ended its search; run it again to continue."
        say(f"{name} {'has finished' if finished else 'is not running'}. {tally(states)}.{rest}")
        if failed := [state for state in states if state.failure]:
            say(*describe_gaps(refits_frame(failed)), style="red")
        complete &= finished and not failed
    return complete


if __name__ == "__main__":
    sys.exit(main())
