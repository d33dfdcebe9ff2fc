"""Start a local Ray that listens only on loopback, or join a running cluster."""

import logging
import os
import shutil
import signal
import site
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import ray

from harness.capacity import usable_cores
from harness.errors import InputError
from harness.execution.gpus import VISIBLE
from harness.execution.ray import LOOPBACK, Node
from harness.execution.retrying import summarise_traceback

TEMPORARY_BYTES = 20_000_000  # for Ray's logs and Tune's records
MAX_TEMPORARY_PATH = 20  # Ray's sockets go there, and their paths have at most 107 characters.
T = TypeVar("T")
log = logging.getLogger(__name__)


@contextmanager
def local(cpus: int | None, gpus: Sequence[str] = ()) -> Iterator[None]:
    """Run Ray on this machine without contacting any other host. `gpus` narrows its GPUs.

    Even with usage statistics off, Ray queries the cloud metadata addresses to detect its cloud
    provider, unless ~/ray_bootstrap_config.yaml exists. Ray is therefore started with a temporary
    home directory that contains this file.
    """
    if not _is_confined_to_loopback():
        raise RuntimeError(
            "Ray was imported before the harness could confine it to loopback; "
            "set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing it"
        )
    _require_temporary_space()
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
        # By default, any other program would leave a worker a twentieth of a core.
        "RAY_worker_niceness": os.environ.get("RAY_worker_niceness", "0"),  # noqa: SIM112
        **({VISIBLE: ",".join(gpus)} if gpus else {}),
    }
    try:
        with _environment(settings), _keeping_sigterm_handler():
            _start(cpus or usable_cores(), len(gpus) or None)
        yield
    except Exception:
        _require_temporary_space()  # If it is full, that is the cause, whatever Ray reports.
        raise
    finally:
        ray.shutdown()


def _start(cpus: int, gpus: int | None) -> None:
    try:
        # By itself, Ray would count the MIG slices of one card as one GPU.
        ray.init(address="local", num_cpus=cpus, num_gpus=gpus, include_dashboard=False)
    except Exception as error:  # Ray raises a plain Exception when it times out.
        log.exception("Ray did not start")
        cause = str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
        raise InputError(
            f"Ray did not start on this machine ({cause}). This usually means that the machine is "
            "overloaded or its disk is slow: run the same command again. The log has the details."
        ) from None


@contextmanager
def _keeping_sigterm_handler() -> Iterator[None]:
    """Undo Ray's handlers of SIGTERM, which abort or exit without a word."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    except SystemExit:  # SIGTERM arrived while Ray was starting.
        raise KeyboardInterrupt from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _require_temporary_space() -> None:
    for folder in {tempfile.gettempdir(), _scratch_parent()}:
        if (free := shutil.disk_usage(folder).free) < TEMPORARY_BYTES:
            raise InputError(
                f"{folder}: this temporary folder has {free / 1e6:.0f} MB free, and Ray needs "
                f"{TEMPORARY_BYTES / 1e6:.0f} MB; free some space, or set TMPDIR to another folder "
                f"whose path has at most {MAX_TEMPORARY_PATH} characters"
            )


def _scratch_parent() -> str:
    too_long = os.name == "posix" and len(tempfile.gettempdir()) > MAX_TEMPORARY_PATH
    return "/tmp" if too_long else tempfile.gettempdir()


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
    home = os.path.realpath(tempfile.mkdtemp(prefix="landa", dir=_scratch_parent()))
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
        if (url := urlsplit(f"//{address}")).hostname and url.port:
            # Check the address first, since Ray would retry a wrong one for many minutes.
            socket.create_connection((url.hostname, url.port), timeout=20).close()
        with _keeping_sigterm_handler():
            ray.init(address=address)
    except Exception as error:  # Ray raises its own types, and a plain Exception on a timeout.
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def live_nodes() -> list[Node]:
    offers = sorted((node["NodeID"], node["Resources"]) for node in ray.nodes() if node["Alive"])
    return [Node(int(has.get("CPU", 0)), int(has.get("GPU", 0)), name) for name, has in offers]


def call_on_gpu(function: Callable[[], T]) -> T:
    """Call `function` on a worker that has a GPU, and return its result."""
    # The process is not reused: once it has used CUDA, no process that it forks can.
    remote = ray.remote(num_gpus=0.01, max_calls=1)(lambda: function())
    try:
        result: T = ray.get(remote.remote())
    except ray.exceptions.RayError as error:
        reason = summarise_traceback(str(error), "another program may be using the GPU")
        raise InputError(f"a worker failed ({reason})") from None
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
