"""Compare two sweeps' accuracy on their targets, paired by test image and seed.

Each is a sweep file, a sweep's name, or the path of its folder in the runs/ of any work directory.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.cli.command import add_workdir_option, run_command


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="landa compare", description=__doc__)
    parser.add_argument("first", metavar="FIRST", help="the sweep whose gain is measured")
    parser.add_argument("second", metavar="SECOND", help="the sweep to subtract from it")
    add_workdir_option(parser)
    arguments = parser.parse_args(argv)
    return run_command(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    # Imported here, so that --help does not wait for torch.
    from harness.cli.terminal import show, warn
    from harness.pipeline.recorded import load_recorded
    from harness.reports.between_sweeps import Recorded, compare_sweeps
    from harness.store.workdir import Workdir

    def find(reference: str) -> Recorded:
        folder = Path(reference).expanduser().absolute()
        if folder.is_dir() and folder.parent.name == "runs":
            return Recorded(reference, folder.name, Workdir(folder.parents[1]))
        manifest, warnings = load_recorded(reference, (), arguments.workdir)
        warn(*warnings)
        return Recorded(manifest.name, manifest.name, arguments.workdir)

    show(list(compare_sweeps(find(arguments.first), find(arguments.second))))
    return True


if __name__ == "__main__":
    sys.exit(main())
