"""The harness with a version of Ray whose internals have changed."""

import sys

from harness.cluster.autoscaler import cannot_start


def test_without_rays_internals_no_node_is_expected_to_start(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray.autoscaler.v2.utils", None)  # makes its import fail
    assert cannot_start({"CPU": 1, "GPU": 1})
