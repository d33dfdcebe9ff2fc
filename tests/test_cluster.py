"""Ray itself: where it listens, and what becomes of a lost worker."""

import os
from pathlib import Path

import pytest
import ray

from harness.cluster import Cluster, Node
from harness.cluster.hardware import resolve_compute
from harness.cluster.pool import lanes_per_actor
from harness.cluster.tuning import run_agenda
from harness.errors import InputError


def test_a_local_ray_is_on_loopback_and_has_no_reason_to_ask_which_cloud(cluster):
    home = Path.home()
    assert cluster.nodes() == [Node(cpus=2, gpus=0)] or cluster.nodes()[0].gpus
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


def test_tune_reuses_workers_and_retries_a_lost_one_as_the_same_job(cluster, tmp_path):
    def work(job):
        with (tmp_path / job).open("a") as attempts:
            attempts.write("x")
        if job == "always" or (job == "once" and (tmp_path / job).read_text() == "x"):
            os._exit(1)
        return str(os.getpid())

    plain = [f"job{number}" for number in range(20)]
    jobs = Jobs([*plain, "once", "always"])
    run_agenda(cluster, jobs, lambda: work, None)
    assert [job for job, result in jobs.results.items() if result is None] == ["always"]
    attempts = {job: len((tmp_path / job).read_text()) for job in jobs.results}
    assert attempts == dict.fromkeys(plain, 1) | {"once": 2, "always": 4}
    assert len({jobs.results[job] for job in plain}) <= 4


@pytest.mark.parametrize(
    ("nodes", "gpu", "workers", "lanes"),
    [
        ([Node(2, 0)], False, None, [2]),
        ([Node(12, 0), Node(4, 0)], False, None, [6, 6, 4]),
        ([Node(12, 0)], False, 7, [6, 1]),
        ([Node(4, 0), Node(64, 2)], True, None, [8, 8]),
    ],
)
def test_embedding_actors_cover_the_cluster(nodes, gpu, workers, lanes):
    assert lanes_per_actor(nodes, gpu, workers) == lanes


def test_a_choice_of_hardware_stands_and_an_absent_gpu_is_refused():
    chosen = resolve_compute(Cluster(), "cpu", "bfloat16")
    assert (chosen.device, chosen.precision) == ("cpu", "bfloat16")
    if resolve_compute(Cluster(), "auto", "auto").device == "cpu":
        with pytest.raises(InputError, match="there is no GPU"):
            resolve_compute(Cluster(), "cuda", "auto")
