"""Run the harness's trial stage (Tune, the ledger and MLflow) on precomputed embeddings."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.synthetic import World
from harness.cli.redirection import redirect_output
from harness.embeddings.arrays import Block, add_block
from harness.execution.hardware import resolve_compute
from harness.execution.ray import RayBackend
from harness.export.tracking.tracker import Tracker
from harness.pipeline.plan import make_plan
from harness.search.schedule import Schedule
from harness.spec.cell import Cell, Inputs
from harness.spec.loading import Sweep
from harness.spec.manifest import Manifest
from harness.spec.sweep_file import SweepFile
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir
from landa import METHODS


def build_cells(world: World, **keys: Any) -> tuple[list[Cell], dict[str, Block]]:
    """Build the cells of a sweep file with the given keys, and their synthetic arrays."""
    prompts = {domain: f"{domain} {{}}" for domain in world.sizes}
    dataset = {"name": "synthetic", "root": ".", "prompts": prompts}
    defaults = {"name": "benchmark", "dataset": dataset, "backbones": "RN50", "figures": False}
    defaults["calibrate"] = False  # The baseline does not calibrate.
    plans = make_plan(Sweep("benchmark", {Path(): SweepFile(**defaults | keys)})).cells
    blocks: dict[str, Block] = {}

    def images(domain: str, count: int) -> str:
        x, y = (tensor.numpy() for tensor in world.images(domain, count))
        return add_block(blocks, {"x": x, "y": y, "validation": y < 0})

    train = {domain: images(domain, size) for domain, size in world.sizes.items()}
    test = {domain: images(domain, size * 3 // 7) for domain, size in world.sizes.items()}
    text = {d: add_block(blocks, {"x": world.text(d).numpy()}) for d in (None, *world.sizes)}
    device = keys.get("device", "cpu")
    compute, cells = resolve_compute(RayBackend(), device, keys.get("precision", "auto")), []
    for plan in plans:
        inputs = Inputs(
            train={domain: train[domain] for domain in plan.sources},
            test={domain: test[domain] for domain in plan.prompts},
            text={domain: text[domain] for domain in plan.prompts},
            class_text=text[None],
            prompt_text=dict.fromkeys(METHODS[plan.method].prompts, text[None]),
            labels={},
        )
        cells.append(Cell(**dict(plan), inputs=inputs, compute=compute, standard_data=False))
    return cells, blocks


@contextmanager
def scratch() -> Iterator[Path]:
    """Create a temporary work directory, and redirect Ray's output to a log file in it."""
    with tempfile.TemporaryDirectory() as folder, redirect_output(Path(folder, "log")):
        yield Path(folder)


def run(
    cells: Sequence[Cell],
    build: Callable[[], Callable[[str], str]],
    cluster: RayBackend,
    folder: Path,
) -> tuple[Schedule, float]:
    """Run all jobs of `cells`. Return the schedule and the time at which MLflow logging ended."""
    from harness.execution.ray.tuning import run_queue

    workdir = Workdir(folder)
    manifest = Manifest(
        name="benchmark", notes=(), data=(), classes={}, compare=None, versions={}, cells=()
    )
    with Tracker(manifest, workdir) as tracker:
        schedule = Schedule(cells, Ledger(workdir.ledger), [tracker.update])
        run_queue(cluster, schedule, build, None)
    if tracker.failure or any(s.failure or not s.finished for s in schedule.states.values()):
        raise RuntimeError(f"the sweep failed or did not finish: {tracker.failure}")
    return schedule, time.time()
