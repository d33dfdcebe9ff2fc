"""Tests with a local Ray: its network address, retries of failed workers, and hardware choice."""

import os
import socket
from pathlib import Path

import pytest
import ray

from harness.errors import InputError
from harness.execution import retrying
from harness.execution.hardware import choose_compute, resolve_compute
from harness.execution.ray import Node, RayBackend
from harness.execution.ray.pool import pool_map, slots
from harness.execution.ray.tuning import run_queue
from harness.spec.loading import load_sweep
from harness.spec.manifest import load_manifest

STORED = Path(__file__).parents[1] / "stored" / "format-1"


def test_local_ray_listens_on_loopback_and_skips_cloud_detection(cluster):
    home = Path.home()
    assert [node.cpus for node in cluster.nodes()] == [2]
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    inherited = ray.get(ray.remote(lambda: dict(os.environ)).remote())
    assert Path(inherited["HOME"], "ray_bootstrap_config.yaml").read_text() == "{}"
    assert inherited["RAY_USAGE_STATS_ENABLED"] == "0"
    assert not Path(inherited["HF_HOME"]).is_relative_to(inherited["HOME"])
    assert Path.home() == home != Path(inherited["HOME"])


class Jobs:
    def __init__(self, jobs):
        self.waiting, self.count, self.results = list(jobs), len(jobs), {}

    @property
    def finished(self):
        return len(self.results) == self.count

    def take(self):
        return self.waiting.pop(0) if self.waiting else None

    def deliver(self, job, result):
        assert job not in self.results
        self.results[job] = result


def test_tune_reuses_workers_and_retries_the_job_of_a_lost_worker(cluster, tmp_path):
    def work(job):
        with (tmp_path / job).open("a") as attempts:
            attempts.write("x")
        if job == "always" or (job == "once" and (tmp_path / job).read_text() == "x"):
            os._exit(1)
        return str(os.getpid())

    plain = [f"job{number}" for number in range(20)]
    jobs = Jobs([*plain, "once", "always"])
    run_queue(cluster, jobs, lambda: work, None)
    assert [job for job, result in jobs.results.items() if result is None] == ["always"]
    attempts = {job: len((tmp_path / job).read_text()) for job in jobs.results}
    assert attempts == dict.fromkeys(plain, 1) | {"once": 2, "always": 4}
    assert len({jobs.results[job] for job in plain}) <= 4


def test_running_out_of_gpu_memory_is_retried_and_then_explained(cluster, tmp_path, monkeypatch):
    def work(job):
        with (tmp_path / job).open("a") as attempts:
            attempts.write("x")
        if job != "once" or (tmp_path / job).read_text() == "x":
            raise MemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return job

    monkeypatch.setattr(cluster, "notify", (messages := []).append)
    monkeypatch.setattr(retrying, "RETRIES", 1)
    run_queue(cluster, jobs := Jobs(["once", "always"]), lambda: work, None)
    assert jobs.results == {"once": "once", "always": None}
    [message] = messages
    assert "CUDA out of memory. Tried to allocate 2.00 GiB; lower --workers" in message

    monkeypatch.setattr(retrying, "MAX_LOST_IN_A_ROW", 1)
    with pytest.raises(InputError, match=r"fail on every job .*CUDA out of memory"):
        run_queue(cluster, Jobs(["all"]), lambda: work, None)


def test_the_pool_survives_a_lost_worker_and_explains_a_repeated_failure(cluster, tmp_path):
    def work(item):
        if item == 5 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return item

    assert sorted(pool_map(cluster, lambda: work, range(30), gpu=False)) == list(range(30))
    with pytest.raises(InputError, match="No module named 'absent'; install the same landa"):
        list(pool_map(cluster, lambda: __import__("absent"), [1], gpu=False))


def test_an_address_where_nothing_listens_is_refused_at_once():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"cannot join the Ray cluster at .*refused"):
            RayBackend(f"127.0.0.1:{not_listening.getsockname()[1]}").nodes()


@pytest.mark.parametrize(
    ("nodes", "gpu", "workers", "threads"),
    [
        ([Node(2, 0)], False, None, [2]),
        ([Node(12, 0), Node(4, 0)], False, None, [6, 6, 4]),
        ([Node(12, 0)], False, 7, [6, 1]),
        ([Node(4, 0), Node(64, 2)], True, None, [8, 8]),
        ([Node(64, 4)], True, 6, [2, 2, 1, 1]),
        ([Node(64, 4)], True, 2, [1, 1]),
    ],
)
def test_embedding_actors_cover_the_cluster(nodes, gpu, workers, threads):
    assert [slot.threads for slot in slots(nodes, gpu, workers)] == threads


def test_explicit_hardware_is_kept_and_a_missing_gpu_is_an_error():
    chosen = resolve_compute(RayBackend(), "cpu", "bfloat16")
    assert (chosen.device, chosen.precision) == ("cpu", "bfloat16")
    if resolve_compute(RayBackend(), "auto", "auto").device == "cpu":
        with pytest.raises(InputError, match="no GPU can be used"):
            resolve_compute(RayBackend(), "cuda", "auto")


def test_the_default_precision_is_float32_even_where_bfloat16_is_fast(monkeypatch):
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"amx_bf16": True})
    assert resolve_compute(RayBackend(), "cpu", "auto").precision == "float32"


def test_a_sweep_warns_when_different_hardware_makes_it_restart():
    [file] = load_sweep(str(STORED / "sweep.yaml"), ["device=cpu"]).parts.values()
    local, messages = RayBackend(), []
    manifest = load_manifest(STORED / "runs/stored/manifest.json")
    local.notify = messages.append
    assert (choose_compute(local, file, manifest).precision, messages) == ("float32", [])
    choose_compute(local, file.model_copy(update={"precision": "bfloat16"}), manifest)
    assert messages[0].endswith("--set device=cpu --set precision=float32.")
