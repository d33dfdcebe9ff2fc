"""Turn sweep files into a plan.

`harness.planning` reads no data, so this module looks up the two things that a plan needs from
disk: the contents of precomputed embedding files, and which images have been generated.
"""

from dataclasses import replace

from harness.data import precomputed
from harness.errors import Problems
from harness.spec.grid import plan_sweep
from harness.spec.loading import Sweep
from harness.spec.plan import FilePlan, Plan


def make_plan(sweep: Sweep) -> Plan:
    """Plan `sweep`, setting aside the cells whose images have not been generated yet."""
    problems, contents = Problems(), {}
    for path, file in sweep.parts.items():
        if embeddings := file.dataset.embeddings:
            with problems.collect(f"{path}: "):
                contents[embeddings] = precomputed.read(embeddings).contents
    problems.raise_if_any()
    plan = plan_sweep(sweep, contents)
    return replace(plan, parts=tuple(map(_set_aside_ungenerated, plan.parts)))


def _set_aside_ungenerated(part: FilePlan) -> FilePlan:
    """Move the cells whose images are not generated yet, and their derived cells, to `waiting`."""
    ungenerated = {
        (cell.scenario, cell.generated)
        for cell in part.cells
        if not all(pair.is_finished for pair in part.pairs(cell))
    }
    cells = tuple(cell for cell in part.cells if (cell.scenario, cell.generated) not in ungenerated)
    waiting = tuple(cell for cell in part.cells if (cell.scenario, cell.generated) in ungenerated)
    return replace(part, cells=cells, waiting=waiting)
