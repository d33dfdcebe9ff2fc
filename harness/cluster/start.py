"""Starting Ray on this machine, on loopback alone, or joining a running cluster."""

import atexit
import os
import site
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar

import ray

from harness.errors import InputError

T = TypeVar("T")


@contextmanager
def local(cpus: int | None) -> Iterator[None]:
    """Run Ray here without a word to any other machine.

    Even with usage statistics off, Ray asks the cloud metadata addresses which cloud it is in,
    unless it finds ~/ray_bootstrap_config.yaml. So it starts under a scratch home that has one.
    """
    if ray._private.ray_constants.ENABLE_RAY_CLUSTER:
        raise RuntimeError(
            "Ray was imported before the harness could confine it to loopback; "
            "set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing it"
        )
    home = _scratch_home().name
    caches = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
    settings = {
        "HOME": home,
        "USERPROFILE": home,
        # Workers keep that home, so tell them where the user's caches and packages are.
        "XDG_CACHE_HOME": caches,
        "HF_HOME": os.environ.get("HF_HOME") or str(Path(caches, "huggingface")),
        "PYTHONUSERBASE": site.getuserbase(),
        "OMP_NUM_THREADS": "1",
    }
    try:
        with _environment(settings):
            ray.init(address="local", num_cpus=cpus, include_dashboard=False, _temp_dir=home)
        yield
    finally:
        ray.shutdown()


@cache
def _scratch_home() -> tempfile.TemporaryDirectory[str]:
    """One for the life of the process: Ray reads its token from there once, and keeps it."""
    # Ray's sockets go there too, and a socket's path has about 100 characters at most.
    short = "/tmp" if os.name == "posix" and len(tempfile.gettempdir()) > 24 else None
    home = tempfile.TemporaryDirectory(prefix="landa", dir=short, ignore_cleanup_errors=True)
    atexit.register(home.cleanup)
    Path(home.name, "ray_bootstrap_config.yaml").write_text("{}")
    return home


@contextmanager
def join(address: str) -> Iterator[None]:
    try:
        ray.init(address=address)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def capacities() -> list[tuple[int, int]]:
    """The CPUs and GPUs of each live node."""
    offers = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [(int(offer.get("CPU", 0)), int(offer.get("GPU", 0))) for offer in offers]


def ask_worker(question: Callable[[], T], gpu: bool) -> T:
    """Call `question` where trials will run."""
    answer: T = ray.get(ray.remote(question).options(num_gpus=0.01 if gpu else 0).remote())
    return answer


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
