"""Sweeps and Ray nodes as subprocesses that a test can watch and kill. All use loopback only."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FakeMultiNodeProvider,
)
from ray.autoscaler.node_launch_exception import NodeLaunchException

# Runs a script in its own mount namespace, where a folder can be hidden or replaced by a tiny disk.
UNSHARE = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]


def _can_mount():
    with suppress(OSError):
        return not subprocess.run(
            [*UNSHARE, "mount -t tmpfs x /mnt"], capture_output=True
        ).returncode
    return False


CAN_MOUNT = _can_mount()
needs_mounts = pytest.mark.skipif(not CAN_MOUNT, reason="needs unprivileged mount namespaces")
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def until(condition, wait_seconds=180):
    """Poll `condition` and return its first true value, or fail after `wait_seconds` seconds."""
    deadline = time.monotonic() + wait_seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out waiting for the condition"
        time.sleep(0.01)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class ProcessGroup(subprocess.Popen):
    """A subprocess and all of its descendants, run in a new session as in a terminal."""

    def __init__(self, arguments, env=None, **options):
        self._output = tempfile.NamedTemporaryFile(buffering=0)  # noqa: SIM115
        super().__init__(
            list(map(str, arguments)),
            env=os.environ | {name: str(value) for name, value in (env or {}).items()},
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **options,
        )

    @property
    def shown(self):
        """The output so far, with whitespace collapsed."""
        return " ".join(Path(self._output.name).read_text().split())

    def members(self):
        """Return the command line of each live process in the session, by process id."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                state, _, _, session, *_ = (folder / "stat").read_text().rpartition(")")[2].split()
                if int(session) == self.pid and state != "Z":
                    found[int(folder.name)] = (folder / "cmdline").read_text()
        return found

    def wait_until(self, condition):
        """Wait until `condition` is true, and fail if the process exits first."""

        def reached():
            ended = self.poll() is not None
            found = condition()
            assert found or not ended, self.shown
            return found

        return until(reached)

    def ends(self, status=0, forbid_traceback=True):
        """Wait for exit with `status` and return the output."""
        assert self.wait(timeout=300) == status, self.shown
        assert "Traceback" not in self.shown or not forbid_traceback, self.shown
        return self.shown

    def kill_all(self):
        while members := self.members():
            for pid in members:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self.wait()

    def __exit__(self, *error):
        self.kill_all()


def sweep(*arguments, env=None):
    return ProcessGroup([sys.executable, "-m", "harness.sweep", *arguments], env)


# `ray start --address` refuses to run on loopback only, so this script starts the node directly.
_WORKER = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
address, cpus, gpus = sys.argv[1:]
node = Node(RayParams(
    gcs_address=address, num_cpus=int(cpus), num_gpus=int(gpus), object_store_memory=200_000_000,
    min_worker_port=0, max_worker_port=0, node_manager_port=0, dashboard_agent_listen_port=0,
), head=False)
print("Ray runtime started")
signal.pause()
"""


class ProviderWithoutQuota(FakeMultiNodeProvider):
    def create_node_with_resources_and_labels(self, *arguments, **options):
        raise NodeLaunchException("VcpuLimitExceeded", "Your quota of GPUs is 0", None)


class Nodes(ExitStack):
    """A Ray cluster of real processes that listens on loopback only, as a local sweep does."""

    def __init__(self, hidden=None):
        super().__init__()
        self._hidden = hidden if CAN_MOUNT else None
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        # Without this file, Ray queries cloud metadata services to detect its provider.
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        self.address = f"127.0.0.1:{free_port()}"
        self.env = {
            "HOME": self.home,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,
            "RAY_USAGE_STATS_ENABLED": 0,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": os.urandom(16).hex(),
            "RAY_TMPDIR": self.home,
            "AUTOSCALER_UPDATE_INTERVAL_S": 1,
            "RAY_health_check_period_ms": 1000,
        }

    def head(self, cpus=0, gpus=0, workers=None, provider=FakeMultiNodeProvider):
        """Start the head node.

        If `workers` gives a worker node's resources, Ray's autoscaler starts such nodes on this
        machine.
        """
        command = [
            Path(sys.executable).with_name("ray"),
            "start",
            "--block",
            f"--num-cpus={cpus}",
            f"--num-gpus={gpus}",
            "--object-store-memory=200000000",
            "--min-worker-port=0",
            "--max-worker-port=0",
            "--dashboard-agent-listen-port=0",
            "--head",
            f"--port={self.address.partition(':')[2]}",
            "--include-dashboard=false",
        ]
        if not workers:
            return self.start(command)
        node_types = {"ray.head.default": ({"CPU": cpus}, 0), "worker": (workers, 2)}
        config = {
            "cluster_name": "test",
            "max_workers": 2,
            "provider": {
                "type": "external",
                "module": f"{provider.__module__}.{provider.__name__}",
                "gcs_address": self.address,
                "head_node_id": FAKE_HEAD_NODE_ID,
                "launch_multiple": True,
                "use_node_id_as_ip": True,
                "disable_node_updaters": True,
                "disable_launch_config_check": True,
            },
            "available_node_types": {
                name: {"resources": resources, "max_workers": max_workers, "node_config": {}}
                for name, (resources, max_workers) in node_types.items()
            },
            "head_node_type": "ray.head.default",
            "auth": {},
            "idle_timeout_minutes": 5,
            **{f"{kind}setup_commands": [] for kind in ("", "head_", "worker_")},
            "cluster_synced_files": [],
            "file_mounts": {},
        }
        (path := self.home / "autoscaling.json").write_text(json.dumps(config))
        fake = {
            "PYTHONPATH": Path(__file__).parent,
            "RAY_FAKE_CLUSTER": 1,
            "RAY_enable_autoscaler_v2": 1,  # as under `ray up`
            "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
            "RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD_NODE_ID,
        }
        return self.start([*command, f"--autoscaling-config={path}"], fake)

    def worker(self, cpus=1, gpus=0):
        command = [sys.executable, "-c", _WORKER, self.address, cpus, gpus]
        if self._hidden:
            command = [*UNSHARE, 'mount -t tmpfs none "$0"; exec "$@"', self._hidden, *command]
        return self.start(command)

    def start(self, command, env=None):
        env = self.env | {"PYTHONUNBUFFERED": 1} | (env or {})
        node = self.enter_context(ProcessGroup(command, env, cwd=self.home))
        node.wait_until(lambda: "Ray runtime started" in node.shown)
        return node
