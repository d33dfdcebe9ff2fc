"""All that the harness asks of Ray: starting it, a pool of actors, and one Tune run.

Ray is slow to import and reads these settings when it is imported, so they are made here, and the
modules that import it are loaded only when there is work for it.
"""

import logging
import os
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

# Despite its name, setting this to 0 makes Ray listen on loopback alone, on Linux too.
LOOPBACK = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
PATIENCE = 300.0  # seconds to wait for a node that no autoscaler can start
RETRIES = 3  # of work whose worker is lost
OUT_OF_MEMORY = "lower trials_per_gpu or --workers, or the method's batch_size"


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int
    id: str = ""


class Cluster(ExitStack):
    """A Ray cluster that is joined or started when first needed, and left on exit."""

    def __init__(
        self, address: str | None = None, workers: int | None = None, patience: float = PATIENCE
    ) -> None:
        super().__init__()
        address = address or os.environ.get("RAY_ADDRESS")
        self.address = None if address in ("", "local") else address
        self.workers, self.patience = workers, patience
        self.tell: Callable[[str], None] = logging.getLogger(__name__).warning  # the user
        self._connected = False
        if self.address is None and "ray" not in sys.modules:
            os.environ[LOOPBACK] = "0"

    def nodes(self, gpu: bool = False) -> list[Node]:
        """Connect, if this is the first call, and list the nodes that can take work just now."""
        from harness.cluster import start

        if not self._connected:
            self.enter_context(
                start.join(self.address) if self.address else start.local(self.workers)
            )
            self._connected = True
        return [node for node in start.live_nodes() if node.cpus and (node.gpus or not gpu)]


def explain(trace: str, to_save_memory: str = OUT_OF_MEMORY) -> str:
    """Why a worker gave no answer, in one line, with the way out where there is one."""
    errors = re.findall(r"^(?:\w+\.)*(\w*(?:Error|Exception): .*)", trace, re.MULTILINE)
    reason = (errors or trace.strip().splitlines()[:1] or ["no reason given"])[-1][:200].rstrip(
        ". "
    )
    if "No module named" in reason:
        return f"{reason}; install the same landa and libraries on every node"
    return f"{reason}; {to_save_memory}" if re.search("(?i)memory|alloc", reason) else reason
