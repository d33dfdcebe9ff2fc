"""Ask Ray's autoscaler which nodes it cannot start. Ray has no public API for this.

This is the only module that reads Ray's internals. It is used only while a cluster lacks a node.
"""

import json
import logging
from collections.abc import Mapping

import ray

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


def _is_infeasible(resources: Mapping[str, int]) -> bool:
    from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
    from ray.autoscaler._private.util import format_readonly_node_type
    from ray.autoscaler.v2.utils import is_autoscaler_v2
    from ray.core.generated import autoscaler_pb2
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    gcs = internal_kv_get_gcs_client()
    if is_autoscaler_v2(fetch_from_server=True):
        reply = autoscaler_pb2.GetClusterStatusReply()  # type: ignore[attr-defined]
        reply.ParseFromString(gcs.get_cluster_status())
        infeasible = reply.autoscaling_state.infeasible_resource_requests
        return any(request.resources_bundle == resources for request in infeasible)
    # The older autoscaler does not report infeasible requests. A manually started cluster cannot
    # grow, and can be recognised because each node's type is derived from its id.
    status = json.loads(gcs.internal_kv_get(DEBUG_AUTOSCALING_STATUS.encode(), None) or "{}")
    kinds = status.get("autoscaler_report", {}).get("active_nodes", ())
    return any(format_readonly_node_type(node["NodeID"]) in kinds for node in ray.nodes())
