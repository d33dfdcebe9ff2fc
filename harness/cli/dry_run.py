"""The dry run, which lists what a sweep would download and run, and how much is already done."""

from collections.abc import Collection

from harness.cli import terminal
from harness.cluster import Cluster
from harness.cluster.hardware import choose_compute
from harness.data import description
from harness.embeddings.embed_missing import missing
from harness.pipeline.display import Display
from harness.pipeline.embedding import prepare
from harness.pipeline.resources import find_resources
from harness.planning.plan import Plan
from harness.reports.blocks import Table
from harness.schema.cell import CellPlan
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir
from harness.trials.progress import CellState, Stage, planned, read_state

_TRIALS_AND_REFITS: tuple[tuple[Stage, ...], ...] = (("search",), ("default", "tuned", "oracle"))


class _BufferedDisplay(Display):
    """A display that holds messages back, to print them after the long table of cells."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def say(self, *lines: str) -> None:
        self.lines += lines

    def warn(self, line: str) -> None:
        self.lines.append(line)


def dry_run(
    plan: Plan, workdir: Workdir, cluster: Cluster, rerun: Collection[CellPlan] = ()
) -> None:
    """Print each cell's progress and what is left to download or embed. Nothing is downloaded."""
    resources = find_resources(plan, messages := _BufferedDisplay(), fetch=False)
    for found in resources.images.values():
        messages.say(*description.describe(found), *description.warnings(found))
    cluster.notify = terminal.warn
    with cluster:
        compute = choose_compute(cluster, plan.options, workdir.manifest(plan.name))
    prepared = prepare(resources, compute, None, messages)
    for group in prepared.unembedded:
        files, prompts = missing(group.cache, group.images, group.texts)
        messages.say(
            f"To embed with {group.backbone}: {len(files):,} images and {len(prompts):,} "
            f"prompts of {group.dataset}."
        )

    ledger = Ledger(workdir.ledger)
    ledger.forget_failures()
    states = {(cell.dataset, cell.name): read_state(cell, ledger) for cell in prepared.cells}
    for chosen in rerun:
        states.pop((chosen.dataset, chosen.name), None)
    rows = [_row(cell, states.get((cell.dataset, cell.name))) for cell in plan.cells]
    terminal.say(Table(["Cell", "Data set", "Trials done", "Refits done"], rows), *messages.lines)
    finished = sum(state.finished for state in states.values())
    terminal.say(f"{finished:,} of {len(plan.cells):,} cells are done in {workdir.root}.")


def _row(plan: CellPlan, state: CellState | None) -> list[str]:
    counts = []
    for stages in _TRIALS_AND_REFITS:
        done = sum(state.done(stage) for stage in stages) if state else 0
        total = sum(planned(state.cell if state else plan, stage) for stage in stages)
        counts.append(f"{done} of {total}" if total else "–")
    return [plan.name, plan.dataset, *counts]
