"""The harness's interface to Ray: starting it, an actor pool, and one Tune run.

Ray reads the environment variables below at import, so they are set here. It is slow to import, so
the modules that use it are loaded only when there is work to run.
"""

import logging
import os
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from harness.errors import InputError

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

# Despite its name, setting this to 0 makes Ray listen only on loopback, on Linux too.
LOOPBACK = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
NODE_WAIT_SECONDS = 300.0  # seconds to wait for a node that no autoscaler can start
RETRIES = 3  # how many times to retry work whose worker failed
OUT_OF_MEMORY = "lower trials_per_gpu or --workers, or the method's batch_size"


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int
    id: str = ""


class Cluster(ExitStack):
    """A Ray cluster that is joined or started on first use, and disconnected on exit."""

    def __init__(
        self,
        address: str | None = None,
        workers: int | None = None,
        wait_seconds: float = NODE_WAIT_SECONDS,
    ) -> None:
        super().__init__()
        address = address or os.environ.get("RAY_ADDRESS")
        self.address = None if address in ("", "local") else address
        if self.address and "://" in self.address:
            raise InputError(
                f"{self.address.partition('://')[0]}:// addresses cannot be used, because the "
                "sweep must run on a node of the cluster. Run it there with --address auto or "
                "HOST:6379, or send it there with `ray job submit`"
            )
        self.workers, self.wait_seconds = workers, wait_seconds
        # Shows a message to the user.
        self.notify: Callable[[str], None] = logging.getLogger(__name__).warning
        self._connected = False
        if self.address is None and "ray" not in sys.modules:
            os.environ[LOOPBACK] = "0"

    def nodes(self, gpu: bool = False) -> list[Node]:
        """List the nodes that can currently run work. The first call connects to Ray."""
        from harness.execution.ray import start

        if not self._connected:
            self.enter_context(
                start.join(self.address) if self.address else start.local(self.workers)
            )
            self._connected = True
        return [node for node in start.live_nodes() if node.cpus and (node.gpus or not gpu)]


def summarise_traceback(trace: str, to_save_memory: str = OUT_OF_MEMORY) -> str:
    """Summarise a worker's traceback in one line, with a suggested fix if one is known."""
    errors = re.findall(r"^(?:\w+\.)*(\w*(?:Error|Exception): .*)", trace, re.MULTILINE)
    reason = (errors or trace.strip().splitlines()[:1] or ["no reason given"])[-1][:200].rstrip(
        ". "
    )
    if "No module named" in reason:
        return f"{reason}; install the same landa and libraries on every node"
    return f"{reason}; {to_save_memory}" if re.search("(?i)memory|alloc", reason) else reason
