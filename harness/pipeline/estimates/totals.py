"""Add up the time, memory and disk space that the unfinished part of a sweep needs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from harness.capacity import free_memory, usable_cores
from harness.embeddings.prompts import templates
from harness.execution.gpus import Gpu
from harness.execution.ray.placement import trials_that_fit
from harness.pipeline.embedding import Prepared
from harness.pipeline.estimates.backbones import Speed, time_backbone
from harness.pipeline.estimates.fits import NotTimedError, time_method
from harness.pipeline.estimates.sizes import Sizes, sizes_of
from harness.pipeline.resources import required_data
from harness.pipeline.trials import WORKER_BYTES, gpu_memory, text_encoder_memory, worker_memory
from harness.search.progress import STAGES, CellState, planned
from harness.search.timing import JobTimes, jobs_to_run
from harness.spec.cell import CellPlan, Compute

# These are assumed values. benchmarks/estimate.py checks the totals against real runs.
START_SECONDS = 20.0  # starting Ray and its workers, and writing the report
JOB_SECONDS = 0.05  # the driver's work for each job
DRIVER_BYTES = 1_000_000_000  # with Ray's own processes
BYTES_PER_JOB, BYTES_PER_SWEEP = 20_000, 2_000_000  # in the ledger, MLflow and the report
COPIES_OF_WEIGHTS = 4  # in memory, while a backbone is loaded
States = Mapping[tuple[str, str], CellState]  # by the cell's identity


@dataclass
class Estimate:
    """Seconds on one core, and bytes."""

    embedding: float = 0.0
    search: float = 0.0
    refits: float = 0.0  # with the calibrations and the fits for figures
    overhead: float = 0.0  # work that does not run in parallel
    cores: int = 1  # that embed
    workers: int = 1
    memory: int = 0
    downloads: int = 0
    cache: int = 0
    workdir: int = 0
    left_out: list[str] = field(default_factory=list)  # what could not be estimated, and why

    def durations(self, time_budget: float | None = None) -> dict[str, float]:
        """Return the wall-clock seconds of each part of the run."""
        search = self.search / self.workers
        return {
            "embedding": self.embedding / self.cores,
            "search": min(search, time_budget or search),
            "refits": self.refits / self.workers,
            "the harness's own work": self.overhead,
        }


def estimate(
    prepared: Prepared, states: States, compute: Compute, workers: int | None, gpus: Sequence[Gpu]
) -> Estimate:
    """Estimate what is left to do, given the `states` of the cells that have been embedded."""
    resources, total, speeds = prepared.resources, Estimate(), dict[str, Speed | None]()
    arrays: list[int] = []
    unfinished: list[tuple[list[CellPlan], Sizes, int]] = []  # by method, with the embeddings' d
    for (dataset, backbone), cells in resources.groups.items():
        if not (sizes := sizes_of(dataset, resources.images.get(dataset))):
            total.left_out.append(f"{dataset} (its size is not known until it is downloaded)")
            continue
        if embedded := prepared.embedded.get((dataset, backbone)):
            d = embedded.d
        else:
            if backbone not in speeds:
                speeds[backbone] = _time_backbone(
                    total, prepared, dataset, backbone, prepared.embedding
                )
            if not (speed := speeds[backbone]):
                continue
            _add_embedding(total, prepared, cells, sizes, speed)
            d = speed.d
        arrays.append(4 * d * sizes.images(_domains(cells)))
        by_method: dict[tuple[str, int | None], list[CellPlan]] = defaultdict(list)
        for cell in filter(resources.plan.is_chosen, cells):
            if not (cell.identity in states and states[cell.identity].finished):
                by_method[cell.entry, cell.shots].append(cell)
        unfinished += [(own, sizes, d) for own in by_method.values()]

    for need in required_data(resources.plan.chosen_parts).values():
        total.downloads += sum(download.size or 0 for download in need.pending())
    each = worker_memory(max(arrays, default=0), compute.device)
    each += text_encoder_memory(resources, resources.chosen)
    total.cores = workers or usable_cores()
    total.workers = workers or max(1, min(total.cores, free_memory() // each))
    if prepared.embedding.device == "cuda":  # A GPU's time was measured with the GPU to itself.
        total.cores = len(gpus)
    sharing = 1.0  # the workers that take turns on each GPU
    if compute.device == "cuda":
        fitting = trials_that_fit(gpus, gpu_memory(max(arrays, default=0)), lambda _: None)
        per_gpu = resources.plan.options.trials_per_gpu or fitting
        total.workers = min(total.workers, len(gpus) * per_gpu)
        sharing = max(1, total.workers / len(gpus))
    for own, sizes, d in unfinished:
        _add_fits(total, prepared, own, states, sizes, d, compute, sharing)
    total.workdir += BYTES_PER_SWEEP * bool(total.workdir)
    total.overhead += START_SECONDS * bool(total.workdir)
    total.memory = DRIVER_BYTES + max(total.memory, 2 * sum(arrays) + total.workers * each)
    return total


def _domains(cells: list[CellPlan]) -> set[str]:
    return {domain for cell in cells for domain in cell.prompts}


def _time_backbone(
    total: Estimate, prepared: Prepared, dataset: str, backbone: str, compute: Compute
) -> Speed | None:
    resources = prepared.resources
    found, checkpoint = resources.images.get(dataset), resources.weights.get(backbone)
    paths = [image.path for image in found.images] if found else []
    has_text = resources.plan.has_text(dataset, backbone)
    speed = time_backbone(resources.plan.backbones[backbone], checkpoint, compute, paths, has_text)
    if speed:
        total.downloads += 0 if checkpoint else speed.weights
        total.memory = max(total.memory, WORKER_BYTES + COPIES_OF_WEIGHTS * speed.weights)
    else:
        total.left_out.append(f"{backbone} (its size is not known until it is downloaded)")
    return speed


def _add_embedding(
    total: Estimate, prepared: Prepared, cells: list[CellPlan], sizes: Sizes, speed: Speed
) -> None:
    images = sizes.images(_domains(cells))
    prompts = sizes.classes * len({template for cell in cells for template in templates(cell)})
    for group in prepared.unembedded:
        if (group.dataset, group.backbone) == (cells[0].dataset, cells[0].backbone):
            files, texts = group.missing
            images, prompts = len(files), len(texts)
    total.embedding += images * speed.image + prompts * speed.prompt
    total.overhead += speed.loading
    total.cache += 4 * speed.d * (images + prompts)


def _add_fits(
    total: Estimate,
    prepared: Prepared,
    cells: list[CellPlan],
    states: States,
    sizes: Sizes,
    d: int,
    compute: Compute,
    sharing: float,
) -> None:
    """Time one typical cell of a method, and add the unfinished jobs of all of `cells`."""
    regular = [cell for cell in cells if cell.keeps_model] or cells
    typical = sorted(regular, key=lambda cell: sum(sizes.sources(cell)))[len(regular) // 2]
    try:
        timing = time_method(typical, sizes, d, compute, prepared.resources).slowed(sharing)
    except NotTimedError as error:
        total.left_out.append(f"{typical.entry} ({error})")
        return
    total.refits += timing.pretraining(typical)
    times = JobTimes(states[cell.identity] for cell in cells if cell.identity in states)
    for cell, stage in ((cell, stage) for cell in cells for stage in STAGES):
        state = states.get(cell.identity)
        if not (left := planned(cell, stage) - (state.done(stage) if state else 0)):
            continue
        each = times.expected(cell, stage, partial(timing.cost, cell, sizes)) or 0
        seconds = each * jobs_to_run(cell, stage, state)
        if stage == "search":
            total.search += seconds
        else:
            total.refits += seconds
        total.overhead += left * JOB_SECONDS
        # The weights of a default refit are kept as well as those of the tuned one, and a
        # recommended model has a copy of each candidate's.
        is_kept = cell.keeps_model and (stage == "default" or (stage == "tuned" and cell.space))
        copies = bool(is_kept) + (stage == "final") + (stage == "default" and cell.is_candidate)
        total.workdir += left * BYTES_PER_JOB + copies * timing.weights
