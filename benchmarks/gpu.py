"""Compare every method on a GPU with the CPU, and time LanDA with several processes on the GPU.

    python -m benchmarks.gpu [--device cuda] [--processes 1 2 4 8 16] [--epochs 5]

Needs only torch, POT and safetensors. `benchmarks.step --device cuda` times a single step.
"""

import argparse
import multiprocessing
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch

from benchmarks.synthetic import OFFICE_HOME, World
from landa import METHODS, Landa, Method, contract

CLASSES = 65


def short_methods() -> Iterator[tuple[str, Method]]:
    """Yield each built-in method, with a schedule that is just long enough for the toy task."""
    for name, kind in METHODS.items():
        short: dict[str, Any] = {"epochs": 10, "batch_size": 32, "steps": 150, "styles": 10}
        if kind.reads_pixels:
            short |= {"hidden": 8, "batch_size": 10, "lr": 0.01, "dropout": 0.1, "noise": 0.1}
            short |= {"averaging": 0.5, "recompute_statistics": True}
        yield name, kind(**{k: v for k, v in short.items() if k in kind.parameter_types()})


def compare(device: str) -> bool:
    agree = True
    for name, method in short_methods():
        try:
            same, largest = contract.agrees_with_the_cpu(method, device)
            print(f"{name:20} {same:6.1%} equal predictions, probabilities within {largest:.1e}")
        except (AssertionError, RuntimeError) as error:
            print(f"{name:20} fails: {error}")
            agree = False
    return agree


def _fit(device: str, epochs: int, barrier: Any) -> tuple[float, float]:
    """Return the seconds and the peak GB of a fit that starts with the other processes' fits."""
    torch.set_num_threads(1)
    task = World(OFFICE_HOME, CLASSES).task("art", torch.float32, device)
    Landa(epochs=1, probe_epochs=1).fit(task, 0)  # This loads the device's kernels.
    barrier.wait(timeout=600)
    start = time.perf_counter()
    Landa(epochs=epochs).fit(task, 0)  # It ends by reading its curves, so it waits for the device.
    return time.perf_counter() - start, torch.cuda.max_memory_reserved() / 1e9


def fits_a_second(device: str, processes: int, epochs: int) -> tuple[float, float]:
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        barrier = manager.Barrier(processes)
        runs = [pool.submit(_fit, device, epochs, barrier) for _ in range(processes)]
        seconds, memory = map(max, zip(*(run.result() for run in runs), strict=True))
    return processes / seconds, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 2, 4, 8, 16])
    parser.add_argument("--epochs", type=int, default=5, help="of the timed fit; LanDA has 50")
    parser.add_argument("--timing-only", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    agree = arguments.timing_only or compare(arguments.device)
    core, _ = fits_a_second("cpu", 1, arguments.epochs)
    print(f"LanDA at Office-Home's size takes {1 / core:.1f} s on one CPU core.")
    for count in arguments.processes:
        rate, memory = fits_a_second(arguments.device, count, arguments.epochs)
        print(
            f"With {count} on {arguments.device}: {count / rate:.1f} s a fit, {rate / core:.1f}× "
            f"the core's throughput, and {memory:.1f} GB each on the GPU.",
            flush=True,
        )
    sys.exit(not agree)


if __name__ == "__main__":
    main()
