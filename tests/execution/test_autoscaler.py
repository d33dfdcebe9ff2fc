"""Tests of the fallback for a Ray version whose internals have changed."""

import sys

from harness.execution.ray.autoscaler import cannot_start


def test_cannot_start_is_true_when_ray_internals_are_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray.autoscaler.v2.utils", None)  # makes its import fail
    assert cannot_start({"CPU": 1, "GPU": 1})
