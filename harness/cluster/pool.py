"""A pool of actors that each build one costly object, and call it on a stream of items."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

import ray

from harness.cluster import Cluster, Node
from harness.errors import InputError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# An actor serves this many cores from one copy of its object, each core with an item of its own.
MAX_LANES = 8


class _Host:
    def __init__(self, build: Callable[[], Callable[[Any], Any]]) -> None:
        # Raised here, an error would reach the driver as the actor's death, and be retried.
        self._refusal: InputError | None = None
        try:
            self._work = build()
        except InputError as error:
            self._refusal = error

    def call(self, item: Any) -> Any:
        if self._refusal:
            raise self._refusal
        return self._work(item)


def pool_map(
    cluster: Cluster,
    build: Callable[[], Callable[[Item], Answer]],
    items: Iterable[Item],
    gpu: bool,
) -> Iterator[Answer]:
    """Yield `build()(item)` for each item, as they finish. Items are read as lanes come free."""
    widths = lanes_per_actor(cluster.nodes(), gpu, cluster.workers)
    host: Any = ray.remote(max_restarts=3, max_task_retries=3)(_Host)
    shared, items = ray.put(build), iter(items)
    actors = []
    running: dict[Any, Any] = {}  # each call in flight, and its actor
    try:
        for lanes in widths:
            # One item more than lanes, so that the next is already there when a lane comes free.
            if first := list(islice(items, lanes + 1)):
                options = {"num_cpus": lanes, "num_gpus": int(gpu), "max_concurrency": lanes}
                actors.append(actor := host.options(**options).remote(shared))
                running |= {actor.call.remote(item): actor for item in first}
        while running:
            [done], _ = ray.wait(list(running))
            actor = running.pop(done)
            running |= {actor.call.remote(item): actor for item in islice(items, 1)}
            yield ray.get(done)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, InputError):
            raise error.cause from None
        raise
    finally:
        for actor in actors:
            ray.kill(actor)


def lanes_per_actor(nodes: Sequence[Node], gpu: bool, workers: int | None) -> list[int]:
    """One actor per GPU, or as few as cover each node's cores; `workers` lanes at most."""
    widths: list[int] = []
    for node in nodes:
        count = min(node.gpus, node.cpus) if gpu else math.ceil(node.cpus / MAX_LANES)
        for _ in range(count):
            left = workers - sum(widths) if workers else MAX_LANES
            if lanes := min(node.cpus // count, MAX_LANES, left):
                widths.append(lanes)
    if not widths:
        raise InputError(f"no node of the Ray cluster offers a {'GPU' if gpu else 'CPU'}")
    return widths
