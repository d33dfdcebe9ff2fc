"""Time LanDA's training step with 3 sources, batch 256, d = 768, 65 classes and one thread.

    python -m benchmarks.step [--device cuda] [--profile]

Needs only torch and POT.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import torch

from benchmarks import plain
from benchmarks.synthetic import D, World
from landa import Landa, Task
from landa.matmul import inner

SOURCES, BATCH, CLASSES = 3, 256, 65
METHOD = Landa(epochs=4, batch_size=BATCH)
STEPS = 12 * METHOD.epochs
ROUNDS = 5


def train(task: Task) -> None:
    METHOD.train_augmenters(task, METHOD.objective(task), torch.Generator().manual_seed(0))


def products(device: str) -> Callable[[], None]:
    """Return a function that runs only the bfloat16 step's matrix products, on the same kernels."""
    hidden, half, full = D // 2, torch.bfloat16, torch.float32
    shapes = [
        *[(BATCH, D, hidden, half), (BATCH, hidden, D, half)],  # the two layers
        *[(hidden, BATCH, D, half), (BATCH, D, hidden, half), (D, BATCH, hidden, half)],  # backward
        *[(BATCH, D, CLASSES, full), (BATCH, CLASSES, D, half)],  # Eq. 2, both passes
        *[(BATCH, D, BATCH, full), (BATCH, BATCH, D, half), (BATCH, BATCH, D, half)],  # Eq. 4
    ]
    pairs = [
        [torch.randn(SOURCES, *shape, dtype=kind, device=device) for shape in ((n, k), (k, m))]
        for n, k, m, kind in shapes
    ]

    def run() -> None:
        for a, b in pairs * STEPS:
            if a.is_cpu and a.dtype == full:
                for left, right in zip(a, b, strict=True):
                    inner(left, right.T)
            else:
                torch.bmm(a, b)

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--profile", action="store_true", help="profile the bfloat16 step by operator"
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    world = World(dict.fromkeys("abcd", 12 * BATCH), CLASSES)
    half, full = (world.task("d", t, arguments.device) for t in (torch.bfloat16, torch.float32))
    variants: dict[str, Callable[[], object]] = {
        "baseline": partial(plain.augmenters, METHOD, full),
        "float32": partial(train, full),
        "bfloat16": partial(train, half),
        "products alone": products(arguments.device),
    }
    times: dict[str, list[float]] = {name: [] for name in variants}
    # Interleave the variants, so that a temporary slowdown affects all of them.
    for _ in range(ROUNDS):
        for name, variant in variants.items():
            start = time.perf_counter()
            variant()
            torch.get_device_module(arguments.device).synchronize()
            times[name].append((time.perf_counter() - start) / STEPS)
    step = {name: median(seconds) for name, seconds in times.items()}
    for name, seconds in step.items():
        print(
            f"{name:15} {1000 * seconds:6.1f} ms  {step['baseline'] / seconds:5.1f}× the baseline"
        )
    print(f"bfloat16 takes {step['bfloat16'] / step['products alone']:.2f}× its products' time")
    if arguments.profile:
        with torch.profiler.profile() as profile:
            train(half)
        for event in sorted(profile.key_averages(), key=lambda e: -e.self_cpu_time_total)[:18]:
            print(f"{event.self_cpu_time_total / STEPS / 1000:6.2f} ms  {event.key}")


if __name__ == "__main__":
    main()
