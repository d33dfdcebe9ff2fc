"""The nodes that can take work, which come and go, and waiting for the first of them."""

import time
from typing import Any, Self

import ray

from harness.cluster import Cluster, Node
from harness.cluster.autoscaler import cannot_start
from harness.errors import InputError

PAUSE = 0.5  # seconds between two looks at the cluster
ASKING_PAUSE = 5.0
MOST_REQUESTS = 64


def _nothing() -> None:
    pass


class NodeWatcher:
    """Of nodes with a core, and with a GPU if `gpu`."""

    def __init__(self, cluster: Cluster, gpu: bool) -> None:
        self._cluster, self._gpu = cluster, gpu
        self._shape = {"CPU": 1, "GPU": 1} if gpu else {"CPU": 1}
        self._wanted = "a node with a GPU" if gpu else "a node with a CPU"
        self._nodes: list[Node] = []
        self._looked = self._asked = self._deadline = 0.0
        self._waiting = False
        self._requests: list[Any] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.want_more(False)

    def nodes(self) -> list[Node]:
        """Cheap to call often. Says when there are none, and gives up if none can come."""
        if time.monotonic() - self._looked > PAUSE:
            self._look()
            if self._nodes or not cannot_start(self._shape):
                self._deadline = 0.0
            elif not self._deadline:
                self._deadline = time.monotonic() + self._cluster.patience
                self._cluster.tell(
                    f"No autoscaler can start {self._wanted} here. "
                    f"Waiting {self._cluster.patience:g} s (--wait) for one to be added by hand."
                )
            elif time.monotonic() > self._deadline:
                or_cpu = ", or set device to cpu" if self._gpu else ""
                raise InputError(
                    f"the work needs {self._wanted}, which the Ray cluster at "
                    f"{self._cluster.address} lacks and cannot start; add one{or_cpu}"
                )
        return self._nodes

    def wait(self) -> list[Node]:
        while not self.nodes():
            time.sleep(PAUSE)
        return self._nodes

    def is_obtainable(self) -> bool:
        """Wait until there is such a node, or until it is known that none can be started."""
        while not self._look():
            if cannot_start(self._shape):
                return False
            time.sleep(PAUSE)
        return True

    @property
    def is_elastic(self) -> bool:
        """Whether more nodes could come, and would be used."""
        return bool(self._cluster.address) and not self._cluster.workers

    def want_more(self, wanted: bool) -> None:
        """An autoscaler starts nodes for tasks that wait. So let some wait: as many again."""
        if not wanted:
            while self._requests:
                ray.cancel(self._requests.pop())
        elif time.monotonic() - self._asked > ASKING_PAUSE:
            self._asked = time.monotonic()
            self._requests = ray.wait(self._requests, num_returns=len(self._requests), timeout=0)[1]
            have = sum(node.gpus if self._gpu else node.cpus for node in self._nodes)
            request = ray.remote(num_cpus=1, num_gpus=int(self._gpu))(_nothing)
            count = min(max(1, have), MOST_REQUESTS) - len(self._requests)
            self._requests += [request.remote() for _ in range(count)]

    def _look(self) -> list[Node]:
        self._nodes, self._looked = self._cluster.nodes(self._gpu), time.monotonic()
        if not self._nodes:
            self.want_more(True)
        if not self._nodes and not self._waiting:
            self._cluster.tell(f"Waiting for {self._wanted} to join the cluster.")
        elif self._nodes and self._waiting:
            self._cluster.tell(f"Going on: {self._wanted} has joined.")
            self.want_more(False)
        self._waiting = not self._nodes
        return self._nodes
