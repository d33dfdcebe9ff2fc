"""How many trials run at once, and how they share the GPUs."""

from collections.abc import Callable, Sequence

from harness.execution.gpus import Gpu
from harness.execution.ray import Node
from harness.spec.sweep_file import TRIALS_PER_GPU


def trials_that_fit(gpus: Sequence[Gpu], memory: int, notify: Callable[[str], None]) -> int:
    """Decide how many trials of `memory` bytes share a GPU, and say why if they are few."""
    if any(gpu.is_exclusive for gpu in gpus):
        notify(
            "Running one trial on each GPU, because a GPU in exclusive mode takes one process. To "
            "share it, ask for the default compute mode, or start NVIDIA's MPS and set "
            "trials_per_gpu."
        )
        return 1
    free = min(gpu.free for gpu in gpus)
    if (count := max(1, free // memory)) < TRIALS_PER_GPU:
        notify(
            f"Running {count} trial{'s' * (count != 1)} on each GPU: a trial needs about "
            f"{memory / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. "
            "trials_per_gpu overrides this."
        )
    return min(count, TRIALS_PER_GPU)


def trial_slots(nodes: Sequence[Node], trials_per_gpu: int | None, most: int | None) -> int:
    """Count the trials that the nodes can run at once, up to `most`. Each needs a core."""
    slots = sum(
        min(node.cpus, node.gpus * trials_per_gpu) if trials_per_gpu else node.cpus
        for node in nodes
    )
    return max(1, min(slots, most or slots))


def trials_on_each_gpu(nodes: Sequence[Node], trials_per_gpu: int, most: int | None) -> int:
    """Return the fewest trials on a GPU that still fill every slot.

    Ray fills one GPU before it uses the next, so a larger number would leave GPUs idle.
    """
    slots = trial_slots(nodes, trials_per_gpu, most)
    return next(n for n in range(1, trials_per_gpu + 1) if trial_slots(nodes, n, most) == slots)
