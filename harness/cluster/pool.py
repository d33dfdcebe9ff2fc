"""A pool of actors that each build one costly object, and call it on a stream of items."""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from harness.cluster import RETRIES, Cluster, Node, explain
from harness.cluster.nodes import PAUSE, NodeWatcher
from harness.cluster.start import live_nodes
from harness.errors import InputError

Item = TypeVar("Item")
Answer = TypeVar("Answer")
log = logging.getLogger(__name__)

# An actor serves this many cores from one copy of its object, each core with an item of its own.
MAX_LANES = 8
OUT_OF_MEMORY = "each core embeds a batch of its own, so lower --workers"
SLOW_START = 120.0  # seconds


class Slot(NamedTuple):
    """The place of one actor."""

    node: str
    number: int
    lanes: int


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

    def ready(self) -> None:
        pass


def pool_map(
    cluster: Cluster,
    build: Callable[[], Callable[[Item], Answer]],
    items: Iterable[Item],
    gpu: bool,
) -> Generator[Answer]:
    """Yield `build()(item)` for each item, as they finish. Items are read as lanes come free.

    A node that joins gets actors, and the items of one that is lost go to the others.
    """
    with NodeWatcher(cluster, gpu) as watcher:
        watcher.wait()  # which connects
        pool, fresh = _Pool(ray.put(build), gpu), iter(items)
        stalled = time.monotonic() + SLOW_START
        try:
            while True:
                places = slots(watcher.wait(), gpu, cluster.workers)
                # Read ahead by enough to tell whether another actor would have work.
                room = MAX_LANES + 1 - len(pool.waiting)
                pool.waiting.extend((item, 0) for item in islice(fresh, max(0, room)))
                if not pool.waiting and not pool.running:
                    return
                pool.slot(places)
                if pool.deal() and pool.waiting:
                    continue
                if watcher.is_elastic:
                    watcher.want_more(bool(pool.waiting) and not pool.starting)
                if pool.running:
                    stalled = time.monotonic() + SLOW_START
                elif time.monotonic() > stalled:
                    stalled = math.inf
                    cluster.tell(
                        "No embedding worker has come up yet. One takes a node's free GPU and up "
                        f"to {MAX_LANES} of its cores: on a busy cluster, ask for fewer --workers."
                    )
                yield from pool.collect()
        finally:
            for slot in list(pool.actors):
                pool.drop(slot)


class _Pool:
    def __init__(self, build: Any, gpu: bool) -> None:
        self._build, self._gpu = build, gpu
        self.actors: dict[Slot, Any] = {}
        self.waiting: deque[tuple[Any, int]] = deque()  # each item, and how often it has failed
        # An actor gets no items until it is up: on a busy cluster, that may be never.
        self.starting: dict[Any, Slot] = {}
        self.running: dict[Any, tuple[Slot, Any, int]] = {}
        self._false_starts: Counter[Slot] = Counter()

    def slot(self, places: Sequence[Slot]) -> None:
        """Start actors on the free slots, but no more than the waiting items can feed."""
        for slot in set(self.actors) - set(places):
            self.drop(slot)
        for slot in (slot for slot in places if slot not in self.actors):
            if len(self.waiting) > len(self.starting) or len(self.waiting) > MAX_LANES:
                here = NodeAffinitySchedulingStrategy(slot.node, soft=False)
                host: Any = ray.remote(_Host)
                self.actors[slot] = host.options(
                    num_cpus=slot.lanes,
                    num_gpus=int(self._gpu),
                    max_concurrency=slot.lanes,
                    scheduling_strategy=here,
                ).remote(self._build)
                self.starting[self.actors[slot].ready.remote()] = slot

    def deal(self) -> bool:
        """Hand out items. One more than an actor has lanes, so that a lane never waits."""
        load, before = Counter(slot for slot, *_ in self.running.values()), len(self.running)
        for slot in set(self.actors) - set(self.starting.values()):
            for _ in range(min(slot.lanes + 1 - load[slot], len(self.waiting))):
                item, failures = self.waiting.popleft()
                self.running[self.actors[slot].call.remote(item)] = (slot, item, failures)
        return len(self.running) > before

    def collect(self) -> Iterator[Any]:
        calls = [*self.starting, *self.running]
        for call in ray.wait(calls, timeout=PAUSE)[0]:
            try:
                answer = ray.get(call)
            except ray.exceptions.RayError as error:
                if isinstance(cause := getattr(error, "cause", None), InputError):
                    raise cause from None
                self._fail(call, error)
            else:
                if self.starting.pop(call, None) is None:
                    del self.running[call]
                    yield answer

    def _fail(self, call: Any, error: Exception) -> None:
        log.warning("A worker failed: %s", error)
        if slot := self.starting.get(call):
            self._false_starts[slot] += any(node.id == slot.node for node in live_nodes())
            failures = self._false_starts[slot]
        else:
            slot, item, failures = self.running[call]
            self.running[call] = (slot, item, failures := failures + 1)
        if failures > RETRIES:
            reason = explain(str(error), OUT_OF_MEMORY)
            raise InputError(f"a worker failed {failures} times on one task ({reason})")
        self.drop(slot)

    def drop(self, slot: Slot) -> None:
        """End an actor, and take back its items."""
        ray.kill(self.actors.pop(slot))
        self.starting = {call: own for call, own in self.starting.items() if own != slot}
        for call in [call for call, (own, *_) in self.running.items() if own == slot]:
            self.waiting.appendleft(self.running.pop(call)[1:])


def slots(nodes: Sequence[Node], gpu: bool, workers: int | None) -> list[Slot]:
    """One actor per GPU, or as few as cover each node's cores; `workers` lanes at most."""
    found: list[Slot] = []
    for node in nodes:
        count = min(node.gpus, node.cpus) if gpu else math.ceil(node.cpus / MAX_LANES)
        for number in range(count):
            left = workers - sum(slot.lanes for slot in found) if workers else MAX_LANES
            if lanes := min(node.cpus // count, MAX_LANES, left):
                found.append(Slot(node.id, number, lanes))
    return found
