"""Run the jobs that are not in the ledger."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from harness.execution.backend import Backend, WorkerNeeds
from harness.execution.block_cache import CACHE_BYTES
from harness.execution.worker import Worker
from harness.export.tracking.tracker import Tracker
from harness.pipeline.display import Display
from harness.pipeline.embedding import Prepared
from harness.pipeline.resources import Resources
from harness.search.progress import CellState, read_states
from harness.search.schedule import Schedule
from harness.spec.cell import CellPlan
from harness.spec.manifest import Manifest
from harness.store.fits import WeightStore
from harness.store.ledger import Ledger, describe_damage
from harness.store.migrate import checksums_in_cards
from harness.store.workdir import Workdir

# A worker's memory is estimated from the peaks that benchmarks/memory.py measures.
WORKER_BYTES = 1_000_000_000
COPIES_OF_ARRAYS = 4
COPIES_ON_A_GPU = 5  # torch keeps the blocks that it has freed there


@dataclass(frozen=True)
class Trials:
    """The result of `run_trials`."""

    states: list[CellState]  # of every cell in the manifest
    chosen: list[CellState]  # of those that this run was asked for
    jobs_run: int
    changed_models: list[str]  # the cells whose model predicts differently after being refitted

    @property
    def limits(self) -> dict[int, int]:
        """The trials that each cell got, by its position, if a time budget ended its search."""
        return {n: state.trial_limit for n, state in enumerate(self.states) if state.trial_limit}


def run_trials(
    prepared: Prepared,
    manifest: Manifest,
    workdir: Workdir,
    ledger: Ledger,
    backend: Backend,
    display: Display,
    tracker: Tracker | None,
    time_budget: float | None,
) -> Trials:
    """Run the chosen cells' jobs on `backend`, while the `tracker` copies results to MLflow."""
    plan = prepared.resources.plan
    cells, timeout = list(filter(plan.is_chosen, manifest.cells)), plan.options.trial_timeout
    listeners = [display.cell_listener(cells), *([tracker.update] if tracker else [])]
    weights = WeightStore(workdir.fits)
    # Earlier releases kept the weights' checksums only in the saved models.
    weights.adopt_checksums(checksums_in_cards(workdir.models(manifest.name)))
    schedule = Schedule(cells, ledger, listeners, weights, plan.methods, timeout, time_budget)
    if not schedule.finished:
        if ledger.damaged_lines:
            display.warn(f"{describe_damage(ledger)} Any result that is missing is computed again.")
        with tracker or nullcontext():
            unfinished = [schedule.states[index].cell for index in schedule.unfinished]
            encoders = prepared.resources.text_loaders(unfinished)
            build = partial(Worker, prepared.blocks, plan.user_methods, encoders)
            backend.run(schedule, build, _worker_needs(prepared, unfinished))
    states = chosen = list(schedule.states.values())
    if len(chosen) < len(manifest.cells):
        # Read the ledger again, because the schedule's copy has forgotten the failures.
        ran = {state.cell.identity: state for state in chosen}
        stored = read_states(manifest, Ledger(workdir.ledger))
        states = [ran.get(state.cell.identity, state) for state in stored]
    return Trials(states, chosen, schedule.jobs_run, schedule.changed_models)


def _worker_needs(prepared: Prepared, cells: Sequence[CellPlan]) -> WorkerNeeds:
    groups = prepared.embedded.values()
    largest = max(sum(a.nbytes for b in g.blocks.values() for a in b.values()) for g in groups)
    device = prepared.cells[0].compute.device
    encoders = text_encoder_memory(prepared.resources, cells)
    on_gpu = gpu_memory(largest) + encoders if device == "cuda" else 0
    per_gpu = prepared.resources.plan.options.trials_per_gpu
    return WorkerNeeds(worker_memory(largest, device) + encoders, on_gpu, per_gpu)


def gpu_memory(arrays: int) -> int:
    """Estimate a worker's bytes on a GPU: CUDA's own, its cache, and copies of `arrays`."""
    return WORKER_BYTES + CACHE_BYTES + COPIES_ON_A_GPU * arrays


def text_encoder_memory(resources: Resources, cells: Iterable[CellPlan]) -> int:
    """Estimate the bytes that a worker needs to load and train through the cells' text encoders."""
    needed = {cell.backbone for cell in cells if cell.reads_words} & resources.weights.keys()
    files = [path for name in needed for path in resources.weights[name].files.values()]
    return WORKER_BYTES * bool(files) + 2 * sum(path.stat().st_size for path in files)


def worker_memory(arrays: int, device: str) -> int:
    """Estimate a worker's bytes, given those of its arrays. On CUDA they are copied to the GPU."""
    return 2 * WORKER_BYTES if device == "cuda" else WORKER_BYTES + COPIES_OF_ARRAYS * arrays
