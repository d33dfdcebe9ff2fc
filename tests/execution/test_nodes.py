"""Tests of multi-node Ray clusters on loopback, and of the config for Ray's cluster launcher."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from processes import CAN_MOUNT, Nodes, ProcessGroup, ProviderWithoutQuota, needs_proc, sweep
from ray.autoscaler._private.util import validate_config
from sweeping import write_embedded_sweep, write_method

from harness import demo
from harness.store.ledger import Ledger

pytestmark = [needs_proc, pytest.mark.faults]
HERE = Path(__file__).parents[1]


def test_the_launcher_config_is_valid_and_opens_no_public_port():
    text = (HERE.parent / "ray_cluster.yaml").read_text()
    validate_config(config := yaml.safe_load(text))
    head, worker = config["available_node_types"].values()
    assert (head["resources"], worker["min_workers"]) == ({"CPU": 0}, 0)
    assert "InstanceMarketOptions" in worker["node_config"].keys() - head["node_config"].keys()
    # Ray's default security group would allow SSH from anywhere.
    assert all(kind["node_config"]["SecurityGroupIds"] for kind in (head, worker))
    assert "0.0.0.0" not in text
    # Excluded paths would be skipped when the results are downloaded.
    assert not re.search("runs|reports|mlflow", " ".join(config["rsync_exclude"]))
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]


def held_methods(folder, signals):
    """Return the options that add two methods whose one job each lasts until `signals/go` exists.

    Each job first creates `signals/<process id>.held`.
    """
    options = []
    for name in ("held_a", "held_b"):
        body = (
            f"open(f'{signals}/{{os.getpid()}}.held', 'w').close()\n"
            f"        while not os.path.exists('{signals}/go'): time.sleep(0.1)"
        )
        entry = write_method(folder / f"{name}.py", body) | {"search": {}}
        options.append(f"--set=methods.{name}={json.dumps(entry)}")
    return options


def test_a_sweep_survives_workers_that_share_no_disk_join_late_and_die(reference_run, tmp_path):
    path, expected, keys = reference_run
    model = shutil.copytree(demo.MODEL_FOLDER, tmp_path / "model")
    (tmp_path / "tmp").mkdir()
    own = {f"LANDA_{name}": tmp_path / name for name in ("CACHE", "DATA")}
    backbone = f"--set=backbones={{model: 'local-dir:{model}', name: tiny-digits}}"
    ledger = tmp_path / "runs/ledger.jsonl"

    def holds_a_job(node):
        return any((nodes.home / f"{pid}.held").exists() for pid in node.members())

    with Nodes(hidden=tmp_path) as nodes:
        nodes.head()
        env = nodes.env | own | {"RAY_ADDRESS": nodes.address, "TMPDIR": tmp_path / "tmp"}
        # The held jobs keep the sweep from ending, however late the third node starts.
        held = held_methods(tmp_path, nodes.home)
        with sweep(path, backbone, *held, "--workdir", tmp_path, env=env) as driver:
            driver.wait_until(lambda: "Waiting for a node with a CPU" in driver.shown)
            first = nodes.worker()
            assert not CAN_MOUNT or not Path(f"/proc/{first.pid}/root{model}").exists()
            driver.wait_until(lambda: len(list(own["LANDA_CACHE"].glob("*/*/*.safetensors"))) > 1)
            assert any(title.startswith("ray::_Host") for title in first.members().values())
            first.kill_all()

            second = nodes.worker()
            driver.wait_until(lambda: holds_a_job(second))
            third = nodes.worker()
            driver.wait_until(lambda: holds_a_job(third))
            assert 0 < len(Ledger(ledger).results) < len(keys)
            second.kill_all()
            (nodes.home / "go").touch()
            driver.ends()
        assert len(list(nodes.home.glob("*.held"))) == 3  # The lost job ran again.
        errors = [result.error for result in Ledger(ledger).results.values()]
        assert errors == [None] * (len(keys) + 3)  # with the recommended model
        rows = (tmp_path / "reports/small/results.csv").read_text().splitlines(keepends=True)
        assert "".join(row for row in rows if ",held_" not in row) == expected

        with sweep(path, "--workdir", tmp_path, "--set=device=cuda", "--wait=1", env=env) as driver:
            assert "needs a node with a GPU, which the Ray cluster at" in driver.ends(2)


def placement(nodes, gpus, share):
    script = [sys.executable, HERE / "placement.py", nodes.address, gpus, share]
    with ProcessGroup(script, nodes.env) as driver:
        shown = driver.ends(forbid_traceback=False)  # Ray's own output may contain tracebacks
    return shown, *json.loads(shown.partition("FOUND")[2].partition("END")[0])


def test_four_gpus_each_get_an_encoder_and_then_their_share_of_trials():
    with Nodes() as nodes:
        nodes.head(cpus=5, gpus=2)
        nodes.worker(cpus=5, gpus=2)
        _, device, encoders, trials = placement(nodes, gpus=4, share=2)
    assert (device, len(encoders)) == ("cuda", 4)
    assert trials == dict.fromkeys(encoders, 2)


def test_work_waits_for_autoscaled_gpus_instead_of_using_the_head_node():
    with Nodes() as nodes:
        nodes.head(cpus=2, workers={"CPU": 1, "GPU": 1})
        shown, device, encoders, trials = placement(nodes, gpus=2, share=1)
    assert "Waiting for a node with a GPU" in shown
    assert (device, len(encoders), sorted(trials)) == ("cuda", 2, encoders)
    assert not any(place.endswith("[]") for place in encoders)


def test_a_sweep_that_ran_on_gpus_waits_for_them_instead_of_restarting_on_cpus(tmp_path):
    work = shutil.copytree(HERE / "stored/format-1", tmp_path / "work")
    manifest = work / "runs/stored/manifest.json"
    manifest.write_text(manifest.read_text().replace('"device": "cpu"', '"device": "cuda"'))
    with Nodes() as nodes:
        nodes.head(cpus=1)
        env = nodes.env | {"RAY_ADDRESS": nodes.address}
        with sweep(work / "sweep.yaml", "--workdir", work, "--wait=1", env=env) as driver:
            shown = driver.ends(2)
    assert "needs a node with a GPU" in shown
    assert "afresh" not in shown


@pytest.mark.parametrize("workers", [None, {"CPU": 1}], ids=["fixed", "autoscaled"])
def test_auto_falls_back_to_cpus_with_a_message_if_no_gpu_can_start(workers):
    code = (
        "from harness.execution.ray import RayBackend\n"
        "from harness.execution.hardware import resolve_compute\n"
        "with RayBackend() as cluster: print(resolve_compute(cluster, 'auto', 'float32'))"
    )
    with Nodes() as nodes:
        nodes.head(cpus=1, workers=workers)
        env = nodes.env | {"RAY_ADDRESS": nodes.address}
        with ProcessGroup([sys.executable, "-c", code], env) as driver:
            shown = driver.ends()
    assert "has no GPU and cannot start one" in shown
    assert "device='cpu'" in shown


def test_a_gpu_node_that_fails_to_launch_stops_the_sweep_with_the_reason(tmp_path):
    with Nodes() as nodes:
        nodes.head(cpus=1, workers={"CPU": 1, "GPU": 1}, provider=ProviderWithoutQuota)
        path = write_embedded_sweep(tmp_path, device="auto")
        options = ("--workdir", tmp_path, "--wait=2", "--address", nodes.address)
        with sweep(path, *options, env=nodes.env) as driver:
            assert "Your quota of GPUs is 0" in driver.ends(2).rpartition("the work needs")[2]


def test_a_clusters_gpu_that_does_not_work_is_found_before_any_job_runs(tmp_path):
    with Nodes() as nodes:
        nodes.head(cpus=1, gpus=1)
        path = write_embedded_sweep(tmp_path, device="cuda")
        with sweep(
            path, "--workdir", tmp_path, "--address", nodes.address, env=nodes.env
        ) as driver:
            assert "no GPU can be used" in driver.ends(2)


CROWDED = """
import os, sys, time
from placement import Jobs
from harness.execution.ray import RayBackend

def work(job):
    import ray
    time.sleep(0.2)
    if (share := ray.get_runtime_context().get_assigned_resources()["GPU"]) < 0.5:
        raise MemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
    return str(share)

with RayBackend(sys.argv[1]) as cluster:
    from harness.execution.ray.tuning import run_queue
    run_queue(cluster, jobs := Jobs(lambda results: len(results) > 5), lambda: work, 4)
print("FOUND", set(jobs.results), jobs.taken == len(jobs.results))
"""


def test_fewer_trials_share_a_gpu_once_it_has_been_full_and_no_job_is_lost():
    with Nodes() as nodes:
        nodes.head(cpus=4, gpus=1)
        env = nodes.env | {"PYTHONPATH": HERE}
        with ProcessGroup([sys.executable, "-c", CROWDED, nodes.address], env) as driver:
            assert "FOUND {0.5} True" in driver.ends(forbid_traceback=False)
