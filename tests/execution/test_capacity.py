"""Tests of how many workers run, and on which GPUs."""

import os

import pytest
import torch

from harness.capacity import free_memory, usable_cores
from harness.errors import InputError
from harness.execution.ray import Node, RayBackend, tuning
from harness.execution.ray.placement import trial_slots, trials_on_each_gpu
from landa.fitting import training_device

GROUP = "slurm/job_7"


def system(root, files):
    for name, text in files.items():
        path = root / ("proc/self" if name == "cgroup" else "sys/fs/cgroup") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    return root


def test_the_memory_limit_of_a_parent_cgroup_of_version_2_applies(tmp_path):
    files = {
        "cgroup": f"0::/{GROUP}/step_0",
        f"{GROUP}/step_0/memory.max": "max",
        f"{GROUP}/memory.max": 9000,
        f"{GROUP}/memory.current": 5000,
        f"{GROUP}/memory.stat": "anon 2000\ninactive_file 3000",
    }
    assert free_memory(system(tmp_path, files)) == 7000


def test_the_memory_limit_of_a_container_with_cgroups_of_version_1_applies(tmp_path):
    files = {
        "cgroup": "4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f\n1:name=systemd:/docker/1f",
        "memory/memory.limit_in_bytes": 9000,
        "memory/memory.usage_in_bytes": 5000,
        "memory/memory.stat": "total_inactive_file 1000",
    }
    assert free_memory(system(tmp_path, files)) == 5000


def test_slurms_allocation_lowers_the_cores_and_never_raises_them(monkeypatch):
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    cores = usable_cores()
    for allocated, expected in (("1", 1), ("100000", cores), ("", cores)):
        monkeypatch.setenv("SLURM_CPUS_PER_TASK", allocated)
        assert usable_cores() == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_the_cpu_affinity_applies():
    allowed = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, [min(allowed)])
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)


class Jobs:
    """A queue that records the largest number of jobs that ran at once."""

    def __init__(self, count):
        self.waiting, self.running, self.most = count, 0, 0

    @property
    def finished(self):
        return not self.waiting and not self.running

    def take(self):
        if not self.waiting:
            return None
        self.waiting, self.running = self.waiting - 1, self.running + 1
        self.most = max(self.most, self.running)
        return str(self.waiting)

    def deliver(self, job, result):
        self.running -= 1


def test_only_as_many_workers_run_as_fit_in_memory(cluster, monkeypatch):
    cluster.nodes()
    monkeypatch.setattr(cluster, "workers", None)
    monkeypatch.setattr(cluster, "notify", (messages := []).append)
    tuning.run_queue(cluster, jobs := Jobs(4), lambda: str, None, 10 * free_memory())
    assert jobs.most == 1
    assert "1 at a time instead of 2" in messages[0]


@pytest.mark.parametrize(
    ("nodes", "workers", "on_each", "slots"),
    [
        ([Node(64, 4)], None, 4, 16),
        ([Node(64, 4)], 4, 1, 4),
        ([Node(64, 4)], 8, 2, 8),
        ([Node(8, 4)], None, 2, 8),
        ([Node(1, 4), Node(16, 1)], 4, 3, 4),
    ],
)
def test_trials_are_spread_over_the_gpus(nodes, workers, on_each, slots):
    assert trials_on_each_gpu(nodes, 4, workers) == on_each
    assert trial_slots(nodes, on_each, workers) == slots


def test_workers_have_the_priority_of_the_sweep(cluster):
    [niceness] = cluster.map(lambda: lambda item: os.nice(0), [1], gpu=False)
    assert niceness == os.nice(0)


def test_the_library_trains_on_the_cpu_instead_of_apples_gpu():
    devices = [training_device(torch.device(name)).type for name in ("mps", "cuda", "cpu")]
    assert devices == ["cpu", "cuda", "cpu"]


@pytest.mark.parametrize("address", ["ray://127.0.0.1:10001", "http://127.0.0.1:8265"])
def test_an_address_for_a_remote_client_is_refused(address):
    with pytest.raises(InputError, match="must run on a node of the cluster"):
        RayBackend(address)
