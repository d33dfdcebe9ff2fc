"""Run one fit of a sweep in this process, for debugging. Nothing is recorded.

To step through it: python -m pdb -m harness trial my_sweep.yaml --method mine
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.cli.command import make_parser, run_command
from harness.errors import InputError, suggest
from harness.execution.ray import RayBackend


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser("trial", __doc__, several=False)
    for option, what in (
        ("method", "a method's key"),
        ("target", "a target domain"),
        ("backbone", "a backbone's name"),
    ):
        parser.add_argument(f"--{option}", help=f"{what} in the sweep file (default: the first)")
    parser.add_argument(
        "--trial",
        metavar="N",
        type=int,
        help="run trial N of the cell's search (default: the first refit with default parameters)",
    )
    arguments = parser.parse_args(argv)
    fits: list[Callable[[], None]] = []
    status = run_command(lambda: _run(arguments, fits.append))
    for fit in fits:  # Run outside run_command, so that the method's errors keep their traceback.
        fit()
    return status


def _run(arguments: argparse.Namespace, defer: Callable[[Callable[[], None]], None]) -> bool:
    from harness.cli import terminal  # Imported here, so that --help does not wait for torch.
    from harness.execution.hardware import choose_compute, describe, for_embedding
    from harness.execution.worker import Worker
    from harness.pipeline.embedding import prepare
    from harness.pipeline.plan import make_plan
    from harness.pipeline.rerun import Reruns
    from harness.pipeline.resources import find_resources
    from harness.search.progress import read_state
    from harness.spec.loading import load_sweep
    from harness.spec.manifest import previous_manifest
    from harness.store.ledger import Ledger

    plan = make_plan(load_sweep(arguments.sweeps[0], arguments.assignments))
    workdir = arguments.workdir
    found = [(part, cell) for part in plan.parts for cell in part.cells]
    for option, key in (("method", "label"), ("target", "target"), ("backbone", "backbone")):
        known = dict.fromkeys(getattr(cell, key) for _, cell in found)
        if (wanted := getattr(arguments, option) or next(iter(known), "")) not in known:
            raise InputError(f"--{option} {wanted}: matches no cell; {suggest(wanted, known)}")
        found = [(part, cell) for part, cell in found if getattr(cell, key) == wanted]
    part, chosen = found[0]
    backbones = {chosen.backbone: part.backbones[chosen.backbone]}
    plan = replace(plan, parts=(replace(part, cells=(chosen,), backbones=backbones),))

    resources = find_resources(plan, display := terminal.Terminal())
    with display.computing(workdir.log(plan.name), backend := RayBackend("local")):
        compute = choose_compute(
            backend, plan.options, previous_manifest(workdir.manifest(plan.name))
        )
        ledger, embedding = Ledger(workdir.ledger), for_embedding(backend, plan.options, compute)
        display.say(describe(backend, compute, embedding))
        prepared = prepare(resources, compute, backend, display, Reruns(workdir, ledger), embedding)
    if compute.device == "cuda":
        backend.keep_to_best_gpu()
    [cell] = prepared.cells
    state = read_state(cell, ledger)
    if arguments.trial is not None and arguments.trial not in range(len(state.search)):
        raise InputError(
            f"--trial {arguments.trial}: the search has suggested {len(state.search)} trials "
            "so far, numbered from 0"
        )
    entry = state.default[0] if arguments.trial is None else state.search[arguments.trial]
    job = state.job(entry).model_copy(update={"thresholds": ()})  # Run every fold.
    terminal.say(cell.name, *(f"  {name} = {value}" for name, value in job.params.items()))

    def fit() -> None:
        worker = Worker(prepared.blocks, plan.user_methods, resources.text_loaders([cell]))
        accuracy = worker.run(job)["accuracy"]
        terminal.say(*(f"Accuracy on {domain}: {value:.2f}%" for domain, value in accuracy.items()))

    defer(fit)
    return True


if __name__ == "__main__":
    sys.exit(main())
