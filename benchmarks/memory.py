"""Measure a trial worker's peak memory and time, on synthetic embeddings of two sizes.

    python -m benchmarks.memory [landa | text_kernel] [cpu | cuda]

It runs one refit, of one epoch for LanDA, with the smallest domain as the target, in a new process.
That process memory-maps its arrays from files, as a worker does from Ray's object store, and the
mapped pages count towards the peak. On a GPU, the peak is what torch reserved there. Linux only.
"""

import multiprocessing
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch

from benchmarks.synthetic import MINI_DOMAINNET, OFFICE_HOME, World
from harness.data.built_in import CATALOG
from harness.execution.worker import Worker
from harness.search.jobs import refit_job
from harness.store.ledger import Result


def _largest_first(sizes: dict[str, int], scale: float = 1) -> dict[str, int]:
    return {name: round(scale * sizes[name]) for name in sorted(sizes, key=lambda n: -sizes[n])}


SIZES = {  # The training images of each domain, and the number of classes.
    "landa": [
        ("Mini-DomainNet", MINI_DOMAINNET, 40),
        ("Ten times Mini-DomainNet", _largest_first(MINI_DOMAINNET, 10), 345),
    ],
    "text_kernel": [
        ("Office-Home", _largest_first(OFFICE_HOME), 65),
        ("DomainNet", _largest_first(CATALOG["domainnet"].counts, 0.7), 345),
    ],
}


def _refit(job: str, folder: Path) -> tuple[float, float]:
    blocks = {
        block.name: {path.stem: np.load(path, mmap_mode="r") for path in block.iterdir()}
        for block in folder.iterdir()
    }
    result = Result.model_validate_json(Worker(blocks)(job))
    if result.error:
        raise RuntimeError(result.error)
    if torch.cuda.is_initialized():
        return result.seconds, torch.cuda.max_memory_reserved() / 1e9
    [peak] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return result.seconds, int(peak) * 1024 / 1e9


def main(method: str = "landa", device: str = "cpu") -> None:
    # Imported here so that the worker process does not load it and count its memory.
    from benchmarks.harnessed import build_cells
    from harness.pipeline.trials import gpu_memory, worker_memory

    params = {"epochs": 1, "probe_epochs": 1} if method == "landa" else {}
    for label, sizes, classes in SIZES[method]:
        *sources, target = sizes
        keys = {"scenarios": [{"sources": sources, "target": target}], "methods": [method]}
        [cell], blocks = build_cells(World(sizes, classes), **keys, params=params, device=device)
        with tempfile.TemporaryDirectory() as folder:
            for name, block in blocks.items():
                Path(folder, name).mkdir()
                for key, array in block.items():
                    np.save(Path(folder, name, key), array)
            job = refit_job(cell, cell.defaults, 0).model_dump_json()
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
                seconds, peak = worker.submit(_refit, job, Path(folder)).result()
        arrays = sum(array.nbytes for block in blocks.values() for array in block.values())
        allowed = gpu_memory(arrays) if device == "cuda" else worker_memory(arrays, device)
        print(
            f"{label}, {classes} classes: {seconds:.1f} s, {peak:.2f} GB "
            f"(a sweep allows for {allowed / 1e9:.2f} GB)",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
