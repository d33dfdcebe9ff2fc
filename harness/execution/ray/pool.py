"""A pool of Ray actors that each build one expensive callable and apply it to a stream of items."""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from harness.errors import InputError
from harness.execution.ray import Node, RayBackend
from harness.execution.ray.nodes import PAUSE, NodeWatcher
from harness.execution.ray.start import live_nodes
from harness.execution.retrying import RETRIES, Attempt, RetryQueue, summarise_traceback

Item = TypeVar("Item")
Output = TypeVar("Output")
log = logging.getLogger(__name__)

# An actor runs up to this many threads, one per core. They share one copy of its callable, and each
# processes its own item.
MAX_THREADS = 8
OUT_OF_MEMORY = "on CPUs, lower --workers; on a GPU, free its memory or set embedding_device to cpu"
SLOW_START = 120.0  # seconds without a running actor before the user is warned


class Slot(NamedTuple):
    """Where one actor runs, and how many threads it has."""

    node: str
    number: int
    threads: int


class _Host:
    def __init__(self, build: Callable[[], Callable[[Any], Any]]) -> None:
        # Defer the error to `call`. If the constructor raised it, the driver would see a dead actor
        # and retry.
        self._build_error: InputError | None = None
        try:
            self._work = build()
        except InputError as error:
            self._build_error = error

    def call(self, item: Any) -> Any:
        if self._build_error:
            raise self._build_error
        return self._work(item)

    def ready(self) -> None:
        pass


def pool_map(
    cluster: RayBackend,
    build: Callable[[], Callable[[Item], Output]],
    items: Iterable[Item],
    gpu: bool,
) -> Generator[Output]:
    """Yield `build()(item)` for each item, in order of completion. Items are read lazily.

    Actors are started on nodes that join. If a node is lost, its items go to the remaining actors.
    """
    with NodeWatcher(cluster, gpu) as watcher:
        watcher.wait()  # this also connects to Ray
        queue = RetryQueue(partial(next, iter(items), None), _give_up)
        pool = _Pool(ray.put(build), gpu, queue)
        warn_at = time.monotonic() + SLOW_START
        try:
            while True:
                available = slots(watcher.wait(), gpu, cluster.workers)
                pool.read_ahead()
                if not (pool.waiting or pool.running or queue.waiting):
                    return
                pool.start_actors(available)
                if pool.dispatch() and pool.waiting:
                    continue
                if watcher.is_elastic:
                    watcher.request_more(bool(pool.waiting) and not pool.starting)
                if pool.running:
                    warn_at = time.monotonic() + SLOW_START
                elif time.monotonic() > warn_at:
                    warn_at = math.inf
                    cluster.notify(
                        "No embedding worker has started yet. Each needs up to "
                        f"{MAX_THREADS} free cores on one node{', and a free GPU' * gpu}. On a "
                        "busy cluster, lower --workers."
                    )
                yield from pool.collect()
        finally:
            for slot in list(pool.actors):
                pool.drop(slot)


def _give_up(item: Any, reason: str) -> None:
    raise InputError(f"a worker failed {RETRIES + 1} times on one task ({reason})")


class _Pool:
    def __init__(self, build: Any, gpu: bool, queue: RetryQueue[Any]) -> None:
        self._build, self._gpu, self._queue = build, gpu, queue
        self.actors: dict[Slot, Any] = {}
        self.waiting: deque[Attempt[Any]] = deque()
        # An actor gets no items until it has started, which may never happen on a busy cluster.
        self.starting: dict[Any, Slot] = {}
        self.running: dict[Any, tuple[Slot, Attempt[Any]]] = {}

    def read_ahead(self) -> None:
        """Take enough items from the queue to know whether another actor would have work."""
        while len(self.waiting) <= MAX_THREADS and (attempt := self._queue.take()):
            self.waiting.append(attempt)

    def start_actors(self, available: Sequence[Slot]) -> None:
        """Start actors in the free slots, but only as many as the waiting items can keep busy."""
        for slot in set(self.actors) - set(available):
            self.drop(slot)
        for slot in (slot for slot in available if slot not in self.actors):
            if len(self.waiting) > len(self.starting) or len(self.waiting) > MAX_THREADS:
                here = NodeAffinitySchedulingStrategy(slot.node, soft=False)
                host: Any = ray.remote(_Host)
                self.actors[slot] = host.options(
                    num_cpus=slot.threads,
                    num_gpus=int(self._gpu),
                    max_concurrency=slot.threads,
                    scheduling_strategy=here,
                ).remote(self._build)
                self.starting[self.actors[slot].ready.remote()] = slot

    def dispatch(self) -> bool:
        """Send waiting items to the actors, and return whether any were sent.

        Each actor gets one more item than it has threads, so that no thread is idle.
        """
        load, before = Counter(slot for slot, _ in self.running.values()), len(self.running)
        for slot in set(self.actors) - set(self.starting.values()):
            for _ in range(min(slot.threads + 1 - load[slot], len(self.waiting))):
                attempt = self.waiting.popleft()
                self.running[self.actors[slot].call.remote(attempt.item)] = (slot, attempt)
        return len(self.running) > before

    def collect(self) -> Iterator[Any]:
        if not (calls := [*self.starting, *self.running]):
            time.sleep(PAUSE)  # Only a retry is left, and it is not due yet.
        for call in ray.wait(calls, timeout=PAUSE)[0]:
            try:
                output = ray.get(call)
            except ray.exceptions.RayError as error:
                if isinstance(cause := getattr(error, "cause", None), InputError):
                    raise cause from None
                self._fail(call, error)
            else:
                if self.starting.pop(call, None) is None:
                    del self.running[call]
                    yield output

    def _fail(self, call: Any, error: Exception) -> None:
        log.warning("A worker failed: %s", error)
        reason = summarise_traceback(str(error), OUT_OF_MEMORY)
        if slot := self.starting.get(call):
            # A failed start counts against the item that the actor would have got.
            if self.waiting and any(node.id == slot.node for node in live_nodes()):
                self._queue.fail(self.waiting.popleft(), reason)
        else:
            slot, attempt = self.running.pop(call)
            self._queue.fail(attempt, reason)
        self.drop(slot)

    def drop(self, slot: Slot) -> None:
        """Kill an actor and requeue its items."""
        ray.kill(self.actors.pop(slot))
        self.starting = {call: own for call, own in self.starting.items() if own != slot}
        for call in [call for call, (own, _) in self.running.items() if own == slot]:
            self.waiting.appendleft(self.running.pop(call)[1])


def slots(nodes: Sequence[Node], gpu: bool, workers: int | None) -> list[Slot]:
    """Place one actor per GPU, or the fewest actors that cover each node's cores.

    `workers` limits the total number of threads, which are then spread over the GPUs.
    """
    found: list[Slot] = []
    gpus = sum(min(node.gpus, node.cpus) for node in nodes) if gpu else 0
    for node in nodes:
        count = min(node.gpus, node.cpus) if gpu else math.ceil(node.cpus / MAX_THREADS)
        for number in range(count):
            left = workers - sum(slot.threads for slot in found) if workers else MAX_THREADS
            if workers and gpu:
                left = math.ceil(left / (gpus - len(found)))
            if threads := min(node.cpus // count, MAX_THREADS, left):
                found.append(Slot(node.id, number, threads))
    return found
