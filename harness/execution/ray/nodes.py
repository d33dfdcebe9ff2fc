"""Track the nodes that can run work as they join and leave, and wait when there are none."""

import time
from typing import Any, Self

import ray

from harness.errors import InputError
from harness.execution.ray import Node, RayBackend
from harness.execution.ray.autoscaler import Launches, cannot_start

PAUSE = 0.5  # seconds between polls of the cluster
REQUEST_PAUSE = 5.0  # seconds between requests for more nodes
MAX_REQUESTS = 64


def _placeholder() -> None:
    pass


class NodeWatcher:
    """Tracks the cluster's nodes that have a CPU core and, if `gpu` is set, a GPU."""

    def __init__(self, cluster: RayBackend, gpu: bool) -> None:
        self._cluster, self._gpu = cluster, gpu
        self._resources = {"CPU": 1, "GPU": 1} if gpu else {"CPU": 1}
        self._wanted = "a node with a GPU" if gpu else "a node with a CPU"
        self._nodes: list[Node] = []
        self._polled_at = self._requested_at = self._deadline = 0.0
        self._waiting, self._launches = False, Launches()
        self._requests: list[Any] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.request_more(False)

    def nodes(self) -> list[Node]:
        """Return the usable nodes. The list is cached, so this is cheap to call often.

        If there are none, tell the user. If no autoscaler can start one, or its attempts fail,
        raise after --wait seconds.
        """
        if time.monotonic() - self._polled_at > PAUSE:
            self._poll()
            self._count_down(not self._nodes and cannot_start(self._resources))
        return self._nodes

    def wait(self) -> list[Node]:
        """Block until there is a usable node, and return all usable nodes."""
        while not self.nodes():
            time.sleep(PAUSE)
        return self._nodes

    def is_obtainable(self) -> bool:
        """Wait until a usable node exists (True), or it is known that none can start (False)."""
        while not self._poll():
            if cannot_start(self._resources):
                return False
            self._count_down(is_impossible=False)
            time.sleep(PAUSE)
        return True

    def _count_down(self, is_impossible: bool) -> None:
        failure = "" if self._nodes else self._launches.failure()
        seconds = self._cluster.wait_seconds
        if not (failure or is_impossible):
            self._deadline = 0.0
        elif not self._deadline:
            self._deadline = time.monotonic() + seconds
            self._cluster.notify(
                f"The autoscaler fails to start {self._wanted}: {failure}. Waiting {seconds:g} s "
                "(--wait) for it to succeed."
                if failure
                else f"No autoscaler can start {self._wanted} here. Waiting {seconds:g} s (--wait) "
                "for one to be added manually."
            )
        elif time.monotonic() > self._deadline:
            raise InputError(
                f"the work needs {self._wanted}, which the Ray cluster at {self._cluster.address} "
                f"lacks and cannot start{f' ({failure})' * bool(failure)}; add one"
                + ", or set device to cpu"
                * self._gpu
            )

    @property
    def is_elastic(self) -> bool:
        """Whether more nodes could join the cluster, and the sweep would use them."""
        return bool(self._cluster.address) and not self._cluster.workers

    def request_more(self, wanted: bool) -> None:
        """Ask the autoscaler for more nodes, or cancel the request if `wanted` is false.

        An autoscaler starts nodes for pending tasks, so this submits enough placeholder tasks to
        double the cluster's capacity.
        """
        if not wanted:
            while self._requests:
                ray.cancel(self._requests.pop())
        elif time.monotonic() - self._requested_at > REQUEST_PAUSE:
            self._requested_at = time.monotonic()
            self._requests = ray.wait(self._requests, num_returns=len(self._requests), timeout=0)[1]
            have = sum(node.gpus if self._gpu else node.cpus for node in self._nodes)
            request = ray.remote(num_cpus=1, num_gpus=int(self._gpu))(_placeholder)
            count = min(max(1, have), MAX_REQUESTS) - len(self._requests)
            self._requests += [request.remote() for _ in range(count)]

    def _poll(self) -> list[Node]:
        self._nodes, self._polled_at = self._cluster.nodes(self._gpu), time.monotonic()
        if not self._nodes:
            self.request_more(True)
        if not self._nodes and not self._waiting:
            self._cluster.notify(f"Waiting for {self._wanted} to join the cluster.")
        elif self._nodes and self._waiting:
            self._cluster.notify(f"Resuming: {self._wanted} has joined.")
            self.request_more(False)
            self._launches = Launches()
        self._waiting = not self._nodes
        return self._nodes
