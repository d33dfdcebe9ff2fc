"""Time LanDA's training step at Office-Home's size: 3 sources, d = 768, 65 classes, one thread.

    python -m benchmarks.step [--batch N] [--precision bfloat16] [--device cuda] [--profile]

Needs only torch and POT.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from statistics import median

import torch

from benchmarks import plain
from benchmarks.synthetic import OFFICE_HOME, D, World
from landa import Landa, Task
from landa.matmul import inner
from landa.training.augmenters import Augmenters

SOURCES, CLASSES = 3, 65
ROUNDS = 7


class WithoutGraphs(Landa):
    """LanDA, whose steps a GPU launches operator by operator, as it does for any subclass."""


def train(method: Landa, task: Task) -> None:
    method.train_augmenters(task, method.objective(task), torch.Generator().manual_seed(0))


def products_and_adam(method: Landa, task: Task) -> Callable[[], None]:
    """Return a function that runs only the steps' matrix products and Adam.

    The products leave out Sinkhorn's matrix-vector products, and each uses the faster CPU kernel.
    """
    batch, hidden, own, full = method.augmenter_batch(task), D // 2, task.precision, torch.float32
    shapes = [
        *[(batch, D, hidden, own), (batch, hidden, D, own)],  # the two layers
        *[(hidden, batch, D, own), (batch, D, hidden, own), (D, batch, hidden, own)],  # backward
        *[(batch, D, CLASSES, full), (batch, CLASSES, D, own)],  # Eq. 2, both passes
        *[(batch, D, batch, full), (batch, batch, D, own), (batch, batch, D, own)],  # Eq. 4
    ]
    products: list[Callable[[], object]] = []
    for n, k, m, kind in shapes:
        a, b = (torch.randn(SOURCES, *s, dtype=kind, device=task.device) for s in ((n, k), (k, m)))
        kernels: list[Callable[[], object]] = [partial(torch.bmm, a, b), partial(_by_source, a, b)]
        products.append(min(kernels, key=lambda f: min(seconds(f, task) for _ in range(ROUNDS))))
    weights = list(Augmenters(SOURCES, D, hidden, torch.Generator()).to(task.device).parameters())
    for weight in weights:
        weight.grad = torch.randn_like(weight)
    optimiser = torch.optim.AdamW(weights, fused=True)

    products.append(optimiser.step)

    def run() -> None:
        for operation in products * method.augmenter_steps(task):
            operation()

    return run


def _by_source(a: torch.Tensor, b: torch.Tensor) -> list[torch.Tensor]:
    return [inner(left, right.T) for left, right in zip(a, b, strict=True)]


def seconds(work: Callable[[], object], task: Task) -> float:
    start = time.perf_counter()
    work()
    torch.get_device_module(task.device).synchronize()
    return time.perf_counter() - start


def count_operators(method: Landa, task: Task) -> float:
    """Count a step's calls of torch's operators, without the calls that those make themselves."""
    with torch.profiler.profile() as profile:
        train(method, task)
    calls = (event for event in profile.events() or () if "::" in event.name.partition(" ")[0])
    operators = {event for event in calls if not event.name.startswith("autograd::")}
    return sum(event.cpu_parent not in operators for event in operators) / method.augmenter_steps(
        task
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, help="images per source (default: LanDA's, 98)")
    parser.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--profile", action="store_true", help="list the time of each operator")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    method = Landa(epochs=3, batch_size=arguments.batch or "auto")
    launched = WithoutGraphs(**asdict(method))
    precision = getattr(torch, arguments.precision)
    task = World(OFFICE_HOME, CLASSES).task("art", precision, arguments.device)
    steps = method.augmenter_steps(task)
    variants: dict[str, Callable[[], object]] = {
        "baseline": partial(plain.augmenters, method, task),
        "landa": partial(train, method, task),
        "products and Adam": products_and_adam(method, task),
    }
    if arguments.device != "cpu":
        variants["without graphs"] = partial(train, launched, task)
    # Interleave the variants, so that a temporary slowdown affects all of them.
    rounds = [
        {n: seconds(work, task) / steps for n, work in variants.items()} for _ in range(ROUNDS)
    ]
    for name in variants:
        ratio = median(times[name] / times["landa"] for times in rounds)
        print(f"{name:18} {1000 * median(times[name] for times in rounds):5.1f} ms  {ratio:.2f}×")
    ratio = median(times["landa"] / times["products and Adam"] for times in rounds)
    print(f"The step takes {ratio:.2f}× the time of its products and Adam.")
    total, rest = (count_operators(one, task) for one in (launched, replace(launched, gamma=0)))
    print(f"It calls {total:.0f} operators, of which the transport loss calls {total - rest:.0f}.")
    if arguments.profile:
        with torch.profiler.profile() as profile:
            train(method, task)
        for event in sorted(profile.key_averages(), key=lambda e: -e.self_cpu_time_total)[:18]:
            milliseconds = event.self_cpu_time_total / steps / 1000
            print(f"{milliseconds:6.2f} ms  {event.count / steps:4.0f} calls  {event.key}")


if __name__ == "__main__":
    main()
