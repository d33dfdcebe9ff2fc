"""Run one fit of a sweep in this process, where a debugger can stop in it. Nothing is recorded.

For example: python -m pdb -m harness.trial my_sweep.yaml --method mine
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.cluster import Cluster
from harness.command import exit_status, make_parser
from harness.errors import InputError, suggest


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser("trial", __doc__, several=False)
    for option, what in (("method", "its key"), ("target", "a domain"), ("backbone", "its name")):
        parser.add_argument(f"--{option}", help=f"{what} in the sweep file (default: the first)")
    parser.add_argument(
        "--trial",
        metavar="N",
        type=int,
        help="this trial of the cell's search (default: the first refit on its defaults)",
    )
    arguments = parser.parse_args(argv)
    fits: list[Callable[[], None]] = []
    status = exit_status(lambda: _run(arguments, fits.append))
    for fit in fits:  # outside, so that whatever the method raises keeps its traceback
        fit()
    return status


def _run(arguments: argparse.Namespace, later: Callable[[Callable[[], None]], None]) -> bool:
    from harness import terminal  # Imported here, so that --help does not wait for torch.
    from harness.cluster.hardware import settle_compute
    from harness.ledger import Ledger
    from harness.pipeline import prepare
    from harness.plan import plan_sweep
    from harness.schema.loading import load_sweep
    from harness.trials.standing import read_standing
    from harness.trials.worker import Worker

    sweep, workdir = load_sweep(arguments.sweeps[0], arguments.assignments), arguments.workdir
    found = [(part, cell) for part in plan_sweep(sweep) for cell in part.cells]
    for option, key in (("method", "label"), ("target", "target"), ("backbone", "backbone")):
        known = dict.fromkeys(getattr(cell, key) for _, cell in found)
        if (wanted := getattr(arguments, option) or next(iter(known), "")) not in known:
            raise InputError(f"--{option} {wanted}: no cell has it; {suggest(wanted, known)}")
        found = [(part, cell) for part, cell in found if getattr(cell, key) == wanted]
    part, plan = found[0]
    part = replace(part, cells=(plan,), backbones={plan.backbone: part.backbones[plan.backbone]})

    preparation = prepare(sweep.name, [part])
    with terminal.attending(workdir.log(sweep.name), Cluster("local")) as (cluster, bars):
        compute = settle_compute(cluster, part.file, workdir.manifest(sweep.name))
        [cell] = preparation.embed(compute, cluster, bars.counter, bars.warn)
    standing = read_standing(cell, Ledger(workdir.ledger))
    if arguments.trial is not None and arguments.trial not in range(len(standing.search)):
        raise InputError(
            f"--trial {arguments.trial}: the search has suggested {len(standing.search)} so far, "
            "counted from 0"
        )
    entry = standing.default[0] if arguments.trial is None else standing.search[arguments.trial]
    job = standing.job(entry)
    terminal.say(cell.name, *(f"  {name} = {value}" for name, value in job.params.items()))

    def fit() -> None:
        accuracy = Worker(preparation.blocks).run(job)["accuracy"]
        terminal.say(*(f"Accuracy on {domain}: {value:.2f}%" for domain, value in accuracy.items()))

    later(fit)
    return True


if __name__ == "__main__":
    sys.exit(main())
