"""All that the harness asks of Ray: starting it, a pool of actors, and one Tune run.

Ray is slow to import and reads these settings when it is imported, so they are made here, and the
modules that import it are loaded only when there is work for it.
"""

import os
from contextlib import ExitStack
from dataclasses import dataclass

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int


class Cluster(ExitStack):
    """A Ray cluster that is joined or started when first needed, and left on exit."""

    def __init__(self, address: str | None = None, workers: int | None = None) -> None:
        super().__init__()
        address = address or os.environ.get("RAY_ADDRESS")
        self.address = None if address in ("", "local") else address
        self.workers = workers
        self._connected = False
        if self.address is None:
            # Despite its name, this is what makes Ray listen on loopback alone, on Linux too.
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

    def nodes(self) -> list[Node]:
        """Connect, if this is the first call, and list the nodes that can take work."""
        from harness.cluster import start

        if not self._connected:
            self.enter_context(
                start.join(self.address) if self.address else start.local(self.workers)
            )
            self._connected = True
        return [Node(cpus, gpus) for cpus, gpus in start.capacities() if cpus]
