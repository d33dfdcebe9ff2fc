"""Run every scenario × backbone × method of a sweep, log to MLflow, and write the tables.

To resume a sweep, or to extend it, run the same command again.
"""

import argparse
import sys
from collections.abc import Sequence

from harness.cli.command import (
    add_cluster_options,
    backend_from_arguments,
    make_parser,
    run_command,
)
from harness.cli.units import parse_duration


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser("sweep", __doc__)
    add_cluster_options(
        parser, "trials to run in parallel (default: as many as the cores, GPUs and memory allow)"
    )
    parser.add_argument(
        "--only",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="run only the cells with this method, target, backbone or dataset; the report keeps "
        "the others",
    )
    parser.add_argument(
        "--time-budget",
        metavar="TIME",
        type=parse_duration,
        help="end each sweep's search after this long, such as 45m or 2h, and refit its winners",
    )
    parser.add_argument(
        "--rerun",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="run finished cells again, chosen as by --only, or `all`",
    )
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="list the cells and downloads, and estimate the time, memory and disk that they need",
    )
    parser.add_argument(
        "--no-estimate",
        action="store_true",
        help="with --dry-run, skip the short fits from which the estimate is made",
    )
    arguments = parser.parse_args(argv)
    return run_command(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> bool:
    # Import in steps, so that --help and errors in the sweep file do not wait for torch or MLflow.
    from harness.spec.loading import load_sweep

    sweeps = [load_sweep(reference, arguments.assignments) for reference in arguments.sweeps]

    from harness.pipeline.plan import make_plan
    from harness.spec.filters import choose_cells, require_overlap

    plans = [make_plan(sweep) for sweep in sweeps]
    cells = [cell for plan in plans for cell in plan.cells]
    rerun = choose_cells(cells, arguments.rerun, "--rerun")
    if arguments.only:
        only = choose_cells(cells, arguments.only, "--only")
        plans = [narrowed for plan in plans if (narrowed := plan.narrowed(only)).chosen]
        require_overlap(rerun, [cell for plan in plans for cell in plan.chosen])

    from harness.cli.dry_run import dry_run
    from harness.cli.summary import show_run
    from harness.cli.terminal import Terminal, warn
    from harness.pipeline.run import run_sweep

    states, workdir, budget = [], arguments.workdir, arguments.time_budget
    for plan in plans:
        warn(*plan.warnings)
        backend = backend_from_arguments(arguments)
        if arguments.dry_run:
            dry_run(plan, workdir, backend, rerun, budget, not arguments.no_estimate)
        else:
            display = Terminal(bool(budget))
            run = run_sweep(plan, workdir, backend, display, rerun=rerun, time_budget=budget)
            show_run(run, workdir)
            states += run.trials.chosen
    if arguments.dry_run:
        return not any(plan.search_faults for plan in plans)
    return all(state.finished and not state.failure for state in states)


if __name__ == "__main__":
    sys.exit(main())
