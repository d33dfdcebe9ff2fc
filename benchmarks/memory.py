"""Measure a trial worker's peak memory and time, at Mini-DomainNet's size and ten times that.

    python -m benchmarks.memory

It runs a one-epoch LanDA refit on the three largest domains, in a new process. That process
memory-maps its arrays from files, as a worker does from Ray's object store, and the mapped pages
count towards the peak. Linux only.
"""

import multiprocessing
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.synthetic import MINI_DOMAINNET, World
from harness.store.ledger import Result
from harness.trials.jobs import refit_job
from harness.trials.worker import Worker


def _refit(job: str, folder: Path) -> tuple[float, float]:
    blocks = {
        block.name: {path.stem: np.load(path, mmap_mode="r") for path in block.iterdir()}
        for block in folder.iterdir()
    }
    result = Result.model_validate_json(Worker(blocks)(job))
    if result.error:
        raise RuntimeError(result.error)
    [peak] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return result.seconds, int(peak) * 1024 / 1e9


def main() -> None:
    # Imported here so that the worker process does not load it and count its memory.
    from benchmarks.harnessed import build_cells

    *sources, target = MINI_DOMAINNET
    keys = {"scenarios": [{"sources": sources, "target": target}], "methods": ["landa"]}
    for scale, classes in ((1, 40), (10, 345)):
        world = World({name: scale * size for name, size in MINI_DOMAINNET.items()}, classes)
        [cell], blocks = build_cells(world, **keys, params={"epochs": 1, "probe_epochs": 1})
        with tempfile.TemporaryDirectory() as folder:
            for name, block in blocks.items():
                Path(folder, name).mkdir()
                for key, array in block.items():
                    np.save(Path(folder, name, key), array)
            job = refit_job(cell, cell.defaults, 0).model_dump_json()
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
                seconds, peak = worker.submit(_refit, job, Path(folder)).result()
        print(f"{scale:2}× the images, {classes} classes: {seconds:.1f} s, {peak:.2f} GB")


if __name__ == "__main__":
    main()
