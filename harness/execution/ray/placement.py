"""How many trials run at once, and how they share the GPUs."""

from collections.abc import Sequence

from harness.execution.ray import Node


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
