"""Start a local Ray that listens only on loopback, or join a running cluster."""

import os
import site
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import ray

from harness.cluster import LOOPBACK, Node, summarise_traceback
from harness.errors import InputError

T = TypeVar("T")


@contextmanager
def local(cpus: int | None) -> Iterator[None]:
    """Run Ray on this machine without contacting any other host.

    Even with usage statistics off, Ray queries the cloud metadata addresses to detect its cloud
    provider, unless ~/ray_bootstrap_config.yaml exists. Ray is therefore started with a temporary
    home directory that contains this file.
    """
    if not _is_confined_to_loopback():
        raise RuntimeError(
            "Ray was imported before the harness could confine it to loopback; "
            "set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing it"
        )
    home = _scratch_home()[0]
    caches = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
    settings = {
        "HOME": home,
        "USERPROFILE": home,
        "RAY_TMPDIR": home,
        # Workers inherit the temporary home, so point them to the user's caches and packages.
        "XDG_CACHE_HOME": caches,
        "HF_HOME": os.environ.get("HF_HOME") or str(Path(caches, "huggingface")),
        "PYTHONUSERBASE": site.getuserbase(),
        "OMP_NUM_THREADS": "1",
    }
    try:
        with _environment(settings):
            ray.init(address="local", num_cpus=cpus, include_dashboard=False)
        yield
    finally:
        ray.shutdown()


def _is_confined_to_loopback() -> bool:
    """Whether Ray will listen only on loopback.

    Ray reads the variable once, at import, so also check the value that it stored, if accessible.
    """
    constants = sys.modules.get("ray._private.ray_constants")
    return os.environ.get(LOOPBACK) == "0" and not getattr(constants, "ENABLE_RAY_CLUSTER", False)


@cache
def _scratch_home() -> tuple[str, "subprocess.Popen[bytes]"]:
    """Create Ray's temporary home directory, and start the process that will delete it.

    There is one per process, because Ray reads its token from there once and then caches it.
    """
    # Ray also puts its sockets there, and a socket path is limited to about 100 characters.
    short = "/tmp" if os.name == "posix" and len(tempfile.gettempdir()) > 20 else None
    home = os.path.realpath(tempfile.mkdtemp(prefix="landa", dir=short))
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    cleanup = subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("cleanup.py"), home],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    return home, cleanup  # caching the process object keeps its stdin pipe open


@contextmanager
def join(address: str) -> Iterator[None]:
    try:
        if (url := urlsplit(f"//{address}")).hostname and "://" not in address and url.port:
            # Check the address first, since Ray would retry a wrong one for many minutes.
            socket.create_connection((url.hostname, url.port), timeout=20).close()
        ray.init(address=address)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def live_nodes() -> list[Node]:
    offers = sorted((node["NodeID"], node["Resources"]) for node in ray.nodes() if node["Alive"])
    return [Node(int(has.get("CPU", 0)), int(has.get("GPU", 0)), name) for name, has in offers]


def call_on_worker(function: Callable[[], T], gpu: bool) -> T:
    """Call `function` on a worker of the kind that will run the trials, and return its result."""
    try:
        result: T = ray.get(
            ray.remote(lambda: function()).options(num_gpus=0.01 if gpu else 0).remote()
        )
    except ray.exceptions.RayError as error:
        raise InputError(f"a worker failed ({summarise_traceback(str(error))})") from None
    return result


@contextmanager
def _environment(settings: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)
