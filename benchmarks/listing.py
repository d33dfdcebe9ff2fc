"""Measure how finding and checking listed images scales, from 50,000 files to 500,000.

    python -m benchmarks.listing [FILES]

It writes FILES tiny files to a temporary folder, and loads a tenth of them and then all of them,
from folders, lists and a table. Each load runs in a new process with an empty cache, so it reads,
locates, hashes and splits every file. A ratio of 10 is linear. Linux only.
"""

import multiprocessing
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from harness.data.collection import load_images
from harness.pipeline.data_summary import describe, warnings
from harness.spec.dataset import Dataset

DOMAINS = ("art", "photo", "sketch", "toy")
CLASSES = 100


def _write(root: Path, count: int) -> None:
    """Write `count` files in class folders, with lists and a table that give a foreign prefix."""
    table = ["path,label,domain,split\n"]
    lists: dict[str, list[str]] = {}
    for index in range(count):
        domain, label = DOMAINS[index % len(DOMAINS)], index // len(DOMAINS) % CLASSES
        part = "test" if index // (len(DOMAINS) * CLASSES) % 4 == 3 else "train"
        name = f"{domain}/class{label}/{index:07}.jpg"
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
        table.append(f"/elsewhere/{name},class{label},{domain},{part}\n")
        lists.setdefault(f"{domain}_{part}.txt", []).append(f"/elsewhere/{name} {label}\n")
    for name, lines in (lists | {"labels.csv": table}).items():
        (root / name).write_text("".join(lines))


def _megabytes(field: str) -> float:
    [size] = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(size) * 1024 / 1e6


def _load(root: Path, kind: str, count: int) -> tuple[float, float]:
    """Return the processor time of one load, and how far it raised the peak memory."""
    os.environ["LANDA_CACHE"] = str(root.with_name(f"cache-{root.name}-{kind}"))
    labels: dict[str, Any] = {
        "lists": {part: str(root / f"{{domain}}_{part}.txt") for part in ("train", "test")},
        "table": str(root / "labels.csv"),
        "layout": None,  # It is detected.
    }
    prompts = {domain: f"{domain} {{}}" for domain in DOMAINS}
    spec = Dataset.model_validate(
        {"name": "x", "root": root, "prompts": prompts, kind: labels[kind]}
    )
    before, start = _megabytes("VmRSS"), time.process_time()
    found = load_images(spec, DOMAINS)
    if len(found.images) != count or not [*describe(found), *warnings(found)]:
        raise RuntimeError(f"found {len(found.images):,} of {count:,} images")
    return time.process_time() - start, _megabytes("VmHWM") - before


def main() -> None:
    largest = int(sys.argv[1]) if len(sys.argv) > 1 else 500_000
    with tempfile.TemporaryDirectory() as folder:
        roots = {count: Path(folder, str(count)) for count in (largest // 10, largest)}
        for count, root in roots.items():
            _write(root, count)
        for kind in ("layout", "lists", "table"):
            costs = []
            for count, root in roots.items():
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
                    costs.append(worker.submit(_load, root, kind, count).result())
                print(f"{kind}, {count:,} files: {costs[-1][0]:.1f} s, {costs[-1][1]:.0f} MB")
            seconds, memory = (large / small for small, large in zip(*costs, strict=True))
            print(f"{kind}: {seconds:.1f}× the time and {memory:.1f}× the memory", flush=True)


if __name__ == "__main__":
    main()
