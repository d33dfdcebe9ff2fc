"""The dry run, which lists what a sweep would download and run, and estimates what that costs."""

from collections.abc import Collection

from harness.cli import terminal
from harness.cli.units import format_bytes, format_duration
from harness.execution.hardware import choose_compute, describe, for_embedding
from harness.execution.ray import RayBackend
from harness.pipeline import data_summary
from harness.pipeline.display import Display
from harness.pipeline.embedding import prepare
from harness.pipeline.estimates.totals import Estimate, estimate
from harness.pipeline.rerun import Reruns
from harness.pipeline.resources import find_resources
from harness.reports.blocks import Table
from harness.search.progress import CellState, read_state
from harness.search.tally import count_planned
from harness.spec.cell import CellPlan, Compute
from harness.spec.manifest import previous_manifest
from harness.spec.plan import Plan
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir


class _BufferedDisplay(Display):
    """A display that holds messages back, to print them after the long table of cells."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def say(self, *lines: str) -> None:
        self.lines += lines

    def warn(self, line: str) -> None:
        self.lines.append(line)


def dry_run(
    plan: Plan,
    workdir: Workdir,
    backend: RayBackend,
    rerun: Collection[CellPlan] = (),
    time_budget: float | None = None,
    with_estimate: bool = True,
) -> None:
    """Print each cell's progress and what is left to download or embed. Nothing is downloaded."""
    resources = find_resources(plan, messages := _BufferedDisplay(), fetch=False)
    terminal.show_plan(plan.name, resources.chosen)
    for found in resources.images.values():
        messages.say(
            *data_summary.describe(found),
            *data_summary.samples(found),
            *data_summary.warnings(found),
        )
    backend.notify = terminal.warn
    with backend:
        compute = choose_compute(
            backend, plan.options, previous_manifest(workdir.manifest(plan.name))
        )
        embedding = for_embedding(backend, plan.options, compute)
        messages.say(describe(backend, compute, embedding))
    ledger = Ledger(workdir.ledger)
    prepared = prepare(resources, compute, None, messages, Reruns(workdir, ledger), embedding)
    for group in prepared.unembedded:
        files, prompts = group.missing
        messages.say(
            f"To embed with {group.backbone}: {len(files):,} images and {len(prompts):,} "
            f"prompts of {group.dataset}."
        )

    ledger.forget_failures()
    states = {c.identity: read_state(c, ledger) for c in filter(plan.is_chosen, prepared.cells)}
    for chosen in rerun:
        states.pop(chosen.identity, None)
    rows = [_row(cell, states.get(cell.identity)) for cell in resources.chosen]
    terminal.say(Table(["Cell", "Data set", "Trials done", "Refits done"], rows), *messages.lines)
    finished = sum(state.finished for state in states.values())
    terminal.say(f"{finished:,} of {len(rows):,} cells are done in {workdir.root}.")
    if not with_estimate or finished == len(rows):
        return
    if backend.address:
        terminal.say("For an estimate, repeat this on a worker node, with --address local.")
        return
    terminal.say("", "Timing short fits for an estimate. --no-estimate skips this.")
    if gpus := backend.usable_gpus() if "cuda" in (compute.device, embedding.device) else []:
        backend.keep_to_best_gpu()
    _show_estimate(estimate(prepared, states, compute, backend.workers, gpus), compute, time_budget)


def _show_estimate(found: Estimate, compute: Compute, time_budget: float | None) -> None:
    durations, workers = found.durations(time_budget), found.workers
    times = (f"{format_duration(s)} for {part}" for part, s in durations.items() if s >= 1)
    places = {
        "of downloads": found.downloads,
        "in the cache": found.cache,
        "in the work directory": found.workdir,
    }
    sizes = (f"{format_bytes(size)} {place}" for place, size in places.items() if size)
    if any(places.values()):
        terminal.say(
            f"Estimate for {workers} worker{'s' * (workers != 1)} on this machine "
            f"({compute.device}, {compute.precision}), without the time for downloads:",
            f"  Time    about {format_duration(sum(durations.values()))}: {', '.join(times)}",
            f"  Memory  about {format_bytes(found.memory)}",
            f"  Disk    about {format_bytes(sum(places.values()))}: {', '.join(sizes)}",
        )
    terminal.warn(*(f"The estimate leaves out {what}." for what in dict.fromkeys(found.left_out)))


def _row(plan: CellPlan, state: CellState | None) -> list[str]:
    counts = []
    for stages in (terminal.JOB_KINDS["search trial"], terminal.JOB_KINDS["refit"]):
        done = sum(state.done(stage) for stage in stages) if state else 0
        total = count_planned([state.cell if state else plan], stages)
        counts.append(f"{done} of {total}" if total else "–")
    return [plan.name, plan.dataset, *counts]
