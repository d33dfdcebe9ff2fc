"""Run every scenario × backbone × method of a sweep, log to MLflow, and write the tables.

To resume a sweep, or to extend it, run the same command again.
"""

import argparse
import sys
from collections.abc import Sequence

from harness.command import add_cluster_options, cluster_of, exit_status, make_parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser("sweep", __doc__)
    add_cluster_options(parser, "trials at once (default: one a core, or a share of a GPU each)")
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="list the cells, trials and downloads, and what is already done; run nothing",
    )
    arguments = parser.parse_args(argv)
    return exit_status(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    # Imported by stages, so that --help and a misspelt key do not wait for torch or MLflow.
    from harness.schema.loading import load_sweep

    sweeps = [load_sweep(reference, arguments.assignments) for reference in arguments.sweeps]

    from harness.plan import plan_sweep

    plans = [(sweep.name, plan_sweep(sweep)) for sweep in sweeps]

    from harness.pipeline import run_sweep
    from harness.preview import dry_run

    standings = []
    for name, parts in plans:
        cluster = cluster_of(arguments)
        if arguments.dry_run:
            dry_run(name, parts, arguments.workdir, cluster)
        else:
            standings += run_sweep(name, parts, arguments.workdir, cluster)
    return all(standing.finished and not standing.failure for standing in standings)


if __name__ == "__main__":
    sys.exit(main())
