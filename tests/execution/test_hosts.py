"""A sweep across two hosts, which are network namespaces with only the link between them."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from processes import Nodes, ProcessGroup, until
from test_nodes import held_methods

pytestmark = pytest.mark.faults
HEAD, WORKER = "10.77.0.1", "10.77.0.2"


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


@pytest.fixture
def hosts():
    names = {address: f"landa-{os.getpid()}-{address[-1]}" for address in (HEAD, WORKER)}
    first, second = names.values()
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", first]).returncode:
        pytest.skip("needs iproute2, and the right to make network namespaces")
    try:
        ip(f"netns add {second}")
        ip(f"link add wire netns {first} type veth peer name wire netns {second}")
        for address, name in names.items():
            for command in (
                f"address add {address}/24 dev wire",
                "link set wire up",
                "link set lo up",
            ):
                ip(f"-netns {name} {command}")
        yield names
    finally:
        for name in names.values():
            subprocess.run(["ip", "netns", "delete", name])


def test_a_sweep_survives_a_link_that_is_cut_and_restored(hosts, reference_run, tmp_path):
    path, expected, _ = reference_run

    def on(address, *command):
        return ["ip", "netns", "exec", hosts[address], *command]

    def start(address, *options):
        ray = [Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus=1"]
        own = [f"--node-ip-address={address}", "--object-store-memory=200000000"]
        return nodes.start(on(address, *ray, *own, *options))

    def holders():
        return len(list(nodes.home.glob("*.held")))

    def set_link(state):
        ip(f"-netns {hosts[WORKER]} link set wire {state}")

    with Nodes() as nodes:
        nodes.env |= {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 1,
            "RAY_health_check_timeout_ms": 3000,
        }
        start(HEAD, "--head", "--port=6379", "--include-dashboard=false")
        worker = start(WORKER, address := f"--address={HEAD}:6379")
        arguments = [path, *held_methods(tmp_path, nodes.home), "--workdir", tmp_path, address]
        command = on(HEAD, sys.executable, "-m", "harness.sweep", *arguments)
        with ProcessGroup(command, nodes.env) as driver:
            driver.wait_until(lambda: holders() == 2)  # Each host runs a job.
            set_link("down")
            time.sleep(3)
            set_link("up")
            time.sleep(5)
            assert (holders(), worker.poll()) == (2, None)  # A short cut loses nothing.

            set_link("down")
            log = tmp_path / "runs/small/sweep.log"
            driver.wait_until(lambda: "marked dead" in log.read_text())
            set_link("up")
            until(lambda: worker.poll() is not None)  # A node that was given up ends itself.
            start(WORKER, address)
            driver.wait_until(lambda: holders() == 3)  # Its job runs again.
            (nodes.home / "go").touch()
            driver.ends()
    rows = (tmp_path / "reports/small/results.csv").read_text().splitlines(keepends=True)
    assert "".join(row for row in rows if ",held_" not in row) == expected
