"""Ask Ray's autoscaler which nodes it cannot start, or fails to. Ray has no public API for this.

This is the only module that reads Ray's internals. It is used only while a cluster lacks a node.
"""

import json
import logging
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray

MAX_LOST_NODES = 3
log = logging.getLogger(__name__)


def cannot_start(resources: Mapping[str, int]) -> bool:
    """Whether no autoscaler will start a node with `resources`, which a pending task requests.

    Returns True if this version of Ray cannot be queried. The sweep then waits for a node only as
    long as --wait allows.
    """
    try:
        return _is_infeasible(resources)
    except (ImportError, AttributeError, TypeError) as error:
        log.info("This version of Ray does not report what its autoscaler can start: %s", error)
        return True


class Launches:
    """Follows the autoscaler's attempts to start a node, which it would repeat for ever."""

    def __init__(self) -> None:
        self._past: set[tuple[str, int]] | None = None  # the refusals that no longer matter
        self._launched: set[str] = set()
        self._nodes_at_first: int | None = None

    def failure(self) -> str:
        """Return why no node is on its way, or "" if one may be."""
        with suppress(ImportError, AttributeError, TypeError):
            if state := _state():
                starting = {node.instance_id for node in state.pending_instances}
                self._launched |= starting
                nodes = len(ray.nodes())  # The list keeps those that have left.
                self._nodes_at_first = self._nodes_at_first or nodes
                joined = nodes - self._nodes_at_first  # They may be of another type.
                if (lost := len(self._launched - starting) - joined) >= MAX_LOST_NODES:
                    return f"{lost} nodes were launched but never joined; `ray monitor` says why"
                refusals = {
                    (r.ray_node_type_name, r.start_ts) for r in state.failed_instance_requests
                }
                if self._past is None or starting:
                    self._past = refusals
                if refusals - self._past:
                    return _last_refusal()
        return ""


def _last_refusal() -> str:
    """Return the cloud's reason. Only the autoscaler's log, on the head node, has it."""
    from ray._private.worker import global_worker

    reasons = ["the cloud refuses to launch it; `ray monitor` says why"]
    assert global_worker.node, "the driver is connected"
    path = Path(global_worker.node.get_logs_dir_path(), "monitor.log")
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 100_000))
        end = file.read().decode(errors="replace")
        reasons += re.findall(r"-- Failed to launch \d+ nodes of type \S+: (.{1,500})", end)
    return reasons[-1]


def _state() -> Any:
    """Return the state of the autoscaler, or None if it is the older one."""
    from ray.autoscaler.v2.utils import is_autoscaler_v2
    from ray.core.generated import autoscaler_pb2
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    if not is_autoscaler_v2(fetch_from_server=True):
        return None
    reply = autoscaler_pb2.GetClusterStatusReply()  # type: ignore[attr-defined]
    reply.ParseFromString(internal_kv_get_gcs_client().get_cluster_status())
    return reply.autoscaling_state


def _is_infeasible(resources: Mapping[str, int]) -> bool:
    from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
    from ray.autoscaler._private.util import format_readonly_node_type
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    if state := _state():
        return any(own.resources_bundle == resources for own in state.infeasible_resource_requests)
    gcs = internal_kv_get_gcs_client()
    # The older autoscaler does not report infeasible requests. A manually started cluster cannot
    # grow, and can be recognised because each node's type is derived from its id.
    status = json.loads(gcs.internal_kv_get(DEBUG_AUTOSCALING_STATUS.encode(), None) or "{}")
    kinds = status.get("autoscaler_report", {}).get("active_nodes", ())
    return any(format_readonly_node_type(node["NodeID"]) in kinds for node in ray.nodes())
