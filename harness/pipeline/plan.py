"""The first stage: from sweep files to a plan, with the two facts that planning cannot read."""

from dataclasses import replace

from harness.data import precomputed
from harness.errors import Problems
from harness.planning.grid import plan_sweep
from harness.planning.plan import Part, Plan
from harness.schema.loading import Sweep


def make_plan(sweep: Sweep) -> Plan:
    """Plan `sweep`, given what its files of embeddings hold and which images are generated."""
    problems, contents = Problems(), {}
    for path, file in sweep.parts.items():
        if embeddings := file.dataset.embeddings:
            with problems.collect(f"{path}: "):
                contents[embeddings] = precomputed.read(embeddings).contents
    problems.raise_if_any()
    plan = plan_sweep(sweep, contents)
    return replace(plan, parts=tuple(map(_set_aside_ungenerated, plan.parts)))


def _set_aside_ungenerated(part: Part) -> Part:
    """Move the cells whose images are not generated yet, and their derived cells, to `waiting`."""
    late = {
        (cell.scenario, cell.generated)
        for cell in part.cells
        if not all(pair.is_finished for pair in part.pairs(cell))
    }
    cells = tuple(cell for cell in part.cells if (cell.scenario, cell.generated) not in late)
    waiting = tuple(cell for cell in part.cells if (cell.scenario, cell.generated) in late)
    return replace(part, cells=cells, waiting=waiting)
