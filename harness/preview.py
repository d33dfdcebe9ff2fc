"""A dry run: what a sweep would fetch and do, and how much of it is done. It fetches nothing."""

from collections.abc import Sequence

from harness import terminal
from harness.cluster import Cluster
from harness.cluster.hardware import settle_compute
from harness.embeddings.checkpoints import is_here
from harness.embeddings.filling import missing
from harness.errors import Problems
from harness.finding import backbones, find_generated, find_images, find_weights, needs
from harness.images import record
from harness.ledger import Ledger
from harness.plan import Part, all_cells
from harness.preparation import Preparation
from harness.reports.blocks import Table
from harness.schema.manifest import CellPlan
from harness.storage import Workdir
from harness.trials.standing import Stage, Standing, planned, read_standing

_KINDS: tuple[tuple[Stage, ...], ...] = (("search",), ("default", "tuned", "oracle"))


def dry_run(name: str, parts: Sequence[Part], workdir: Workdir, cluster: Cluster) -> None:
    plans, problems = all_cells(parts), Problems()
    terminal.show_plan(name, parts)
    remarks: list[str] = []  # shown after the cells, which can fill several screens
    preparation = _what_is_here(name, parts, problems, remarks)
    problems.raise_if_any()

    cluster.tell = terminal.warn
    with cluster:
        compute = settle_compute(cluster, parts[0].file, workdir.manifest(name))
    ledger, standings = Ledger(workdir.ledger), {}
    for group in preparation.groups(compute):
        files, prompts = missing(group.cache, group.images, group.texts)
        if files or prompts:
            remarks.append(
                f"To embed with {group.backbone}: {len(files):,} images and {len(prompts):,} "
                f"prompts of {group.dataset}."
            )
        else:
            for cell in preparation.assemble(group, compute, remarks.append):
                standings[cell.dataset, cell.name] = read_standing(cell, ledger)

    rows = [_row(plan, standings.get((plan.dataset, plan.name))) for plan in plans]
    terminal.say(Table(["Cell", "Data set", "Trials done", "Refits done"], rows), *remarks)
    finished = sum(standing.finished for standing in standings.values())
    terminal.say(f"{finished:,} of {len(plans):,} cells are done in {workdir.root}.")


def _what_is_here(
    name: str, parts: Sequence[Part], problems: Problems, remarks: list[str]
) -> Preparation:
    """Remark on what is still to be fetched, and check the rest."""
    here = set()
    for dataset, need in needs(parts).items():
        with problems.collect():
            remarks += (lines := need.announce())
            if not lines:
                need.meet(lambda title: lambda done, total: None)  # at most, draws the digits
                here.add(dataset)
    images = find_images([part for part in parts if part.dataset.name in here], problems)
    for found in images.values():
        remarks += [*record.describe(found), *record.warnings(found)]

    wanted = backbones(parts)
    present = {label: backbone for label, backbone in wanted.items() if is_here(backbone)}
    if absent := [label for label in wanted if label not in present]:
        remarks.append(f"Weights to fetch, unless the hub's cache has them: {', '.join(absent)}.")
    weights, generated = find_weights(present, problems), find_generated(parts, images, problems)
    return Preparation(name, parts, images, weights, generated)


def _row(plan: CellPlan, standing: Standing | None) -> list[str]:
    counts = []
    for stages in _KINDS:
        done = sum(standing.done(stage) for stage in stages) if standing else 0
        total = sum(planned(standing.cell if standing else plan, stage) for stage in stages)
        counts.append(f"{done} of {total}" if total else "–")
    return [plan.name, plan.dataset, *counts]
