"""Compare the methods on a GPU with one CPU core, and time LanDA with several processes on the GPU.

    python -m benchmarks.gpu [agreement] [fits] [sharing] [--processes 1 2 4 8]

Needs only torch, POT and safetensors. `benchmarks.step --device cuda` times a single step.
"""

import argparse
import multiprocessing
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from operator import eq
from statistics import fmean
from typing import Any, NamedTuple

import torch

from benchmarks.synthetic import OFFICE_HOME, World
from landa import METHODS, Landa, Method, contract
from landa.training.stepping import Stepping

PARTS = ("agreement", "fits", "sharing")
CLASSES, TARGET = 65, "art"
STEPS = 2000  # of STEM and M3SDA, as on the leaderboard
SPAWN = multiprocessing.get_context("spawn")


def with_known(kind: type[Method], values: dict[str, Any]) -> Method:
    return kind(**{k: v for k, v in values.items() if k in kind.parameter_types()})


def short_methods() -> Iterator[tuple[str, Method]]:
    """Yield each built-in method, with a schedule that is just long enough for the toy task."""
    for name, kind in METHODS.items():
        short: dict[str, Any] = {"epochs": 10, "batch_size": 32, "steps": 150, "styles": 10}
        if issubclass(kind, Stepping):
            short |= {"lr": 0.001}
        if kind.reads_pixels:
            short |= {"hidden": 8, "batch_size": 10, "lr": 0.01, "dropout": 0.1, "noise": 0.1}
            short |= {"averaging": 0.5, "recompute_statistics": True}
        yield name, with_known(kind, short)


def agreement() -> bool:
    agree = True
    for name, method in short_methods():
        try:
            same, largest = contract.agrees_with_the_cpu(method)
            print(f"{name:20} {same:6.1%} equal predictions, probabilities within {largest:.1e}")
            if isinstance(method, Stepping):
                print(f"{'':20} It draws other random numbers there, and is about as accurate.")
        except (AssertionError, RuntimeError) as error:
            print(f"{name:20} fails: {error}")
            agree = False
    return agree


class Timed(NamedTuple):
    seconds: float
    gigabytes: float  # the most memory that torch reserved on the GPU
    predicted: list[int]


def timed_fit(method: Method, device: str, barrier: Any = None) -> Timed:
    """Time a fit at Office-Home's size, with its predictions for 1,000 target images."""
    torch.set_num_threads(1)
    world = World(OFFICE_HOME, CLASSES)
    task, (x, _) = world.task(TARGET, torch.float32, device), world.images(TARGET, 1000)
    text = dict.fromkeys(method.prompts, task.class_text)
    task = replace(task, prompt_text=text, unlabelled=(x := x.to(device)))
    short = {name: 1 for name in ("epochs", "probe_epochs", "steps") if hasattr(method, name)}
    replace(method, **short).fit(task, 0).predict(x).cpu()  # This loads the device's kernels.
    if barrier:
        barrier.wait(timeout=600)
    start = time.perf_counter()
    predicted = method.fit(task, 0).predict(x).tolist()
    return Timed(time.perf_counter() - start, torch.cuda.max_memory_reserved() / 1e9, predicted)


def fits() -> None:
    """Time each method that trains on embeddings. The core works while the GPU does."""
    methods = {
        name: with_known(kind, {"steps": STEPS})
        for name, kind in METHODS.items()
        if not (kind.reads_pixels or kind.reads_words or kind.reads_generated)
        and (kind.reads_images or kind.sees_target)
    }
    with ProcessPoolExecutor(4, SPAWN) as cores:
        on_cpu = {name: cores.submit(timed_fit, one, "cpu") for name, one in methods.items()}
        on_gpu = {name: timed_fit(one, "cuda") for name, one in methods.items()}
    for name, gpu in on_gpu.items():
        core = on_cpu[name].result()
        same = f"{fmean(map(eq, core.predicted, gpu.predicted)):.1%} equal predictions"
        if isinstance(methods[name], Stepping):
            same = "with other random numbers"
        print(
            f"{name:20} {core.seconds:6.2f} s on a core, {gpu.seconds:6.2f} s on the GPU, "
            f"{core.seconds / gpu.seconds:5.1f}×, {same}"
        )


def fits_a_second(device: str, processes: int) -> tuple[float, float]:
    with SPAWN.Manager() as manager, ProcessPoolExecutor(processes, SPAWN) as pool:
        barrier = manager.Barrier(processes)
        runs = [pool.submit(timed_fit, Landa(), device, barrier) for _ in range(processes)]
        timed = [run.result() for run in runs]
    return processes / max(t.seconds for t in timed), max(t.gigabytes for t in timed)


def sharing(counts: Sequence[int]) -> None:
    core, _ = fits_a_second("cpu", 1)
    print(f"LanDA takes {1 / core:.1f} s on one CPU core.")
    for count in counts:
        rate, memory = fits_a_second("cuda", count)
        print(
            f"With {count} on the GPU: {count / rate:.1f} s a fit, {rate / core:.1f}× "
            f"the core's throughput, and {memory:.1f} GB reserved by each."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 2, 4, 8])
    arguments = parser.parse_args()
    if not set(arguments.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    torch.set_num_threads(1)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    agree = "agreement" not in arguments.parts or agreement()
    if "fits" in arguments.parts:
        fits()
    if "sharing" in arguments.parts:
        sharing(arguments.processes)
    sys.exit(not agree)


if __name__ == "__main__":
    main()
