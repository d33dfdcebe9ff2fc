"""Choose a sweep's device and precision, once, since they are part of every result's key."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch

from harness.cluster import Cluster, gpu_check
from harness.errors import InputError
from harness.schema.cell import Compute
from harness.schema.sweep_file import SweepFile
from harness.store.manifests import load_manifest

T = TypeVar("T")


def choose_compute(cluster: Cluster, file: SweepFile, manifest: Path) -> Compute:
    """Choose the device and precision, and warn if they differ from the sweep's previous run.

    `manifest` is the path of that run's manifest, which need not exist.
    """
    try:
        last = load_manifest(manifest).cells[0].compute
    except InputError:
        return resolve_compute(cluster, file.device, file.precision)
    device, precision = file.device, file.precision
    if cluster.address and last.device == "cuda" and device != "cpu":
        # The GPUs may be down temporarily. Wait for them instead of restarting on CPUs.
        device, precision = "cuda", last.precision if precision == "auto" else precision
    elif last.device == "cuda" and device == "auto" and torch.cuda.is_available():
        device = "cuda"  # If the GPU is only busy, stop instead of restarting on the CPU.
    if (compute := resolve_compute(cluster, device, precision)) != last:
        cluster.notify(
            f"This sweep last ran on {last.device} in {last.precision}, and now on "
            f"{compute.device} in {compute.precision}, so it starts afresh. To resume from the "
            f"earlier results, use --set device={last.device} --set precision={last.precision}."
        )
    return compute


def resolve_compute(cluster: Cluster, device: str, precision: str) -> Compute:
    """Resolve `auto` to CUDA if a GPU works, and to bfloat16 if the hardware supports it."""
    wanted = device
    if cluster.address:
        device = _device_on_cluster(cluster) if device == "auto" else device
    elif device != "cpu":
        if device == "cuda" and not torch.cuda.is_available():
            raise InputError("device: cuda was asked for, but there is no GPU; set device to auto")
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if cluster.address and wanted == "cuda" and precision != "auto":
        return _compute("cuda", precision, False)  # A finished sweep need not start a GPU node.
    if device == "cuda":
        gpu = _on_worker(cluster, gpu_check.check, True) if cluster.address else gpu_check.check()
        if gpu.problem and wanted == "cuda":
            raise InputError(
                f"device: torch cannot run on the GPU ({gpu.problem}); wait until it is free, "
                "install a build of torch or a driver that supports it, or set device to cpu"
            )
        if not gpu.problem:
            return _compute("cuda", precision, gpu.has_bfloat16)
        cluster.notify(f"torch cannot run on the GPU ({gpu.problem}), so the sweep runs on CPUs.")
    ask_worker = cluster.address and precision == "auto"
    native = _on_worker(cluster, _cpu_has_bfloat16, False) if ask_worker else _cpu_has_bfloat16()
    return _compute("cpu", precision, native)


def _compute(device: str, precision: str, has_bfloat16: bool) -> Compute:
    """Resolve the precision. Emulated bfloat16 is slower than float32."""
    if precision == "auto":
        precision = "bfloat16" if has_bfloat16 else "float32"
    return Compute.model_validate({"device": device, "precision": precision})


def _device_on_cluster(cluster: Cluster) -> str:
    """Resolve `auto` on a cluster. If an autoscaler can start a GPU node, wait for that node."""
    from harness.cluster.nodes import NodeWatcher

    with NodeWatcher(cluster, gpu=True) as gpus:
        obtainable = gpus.is_obtainable()
    with NodeWatcher(cluster, gpu=False) as cores:
        if obtainable or any(node.gpus for node in cores.wait()):
            return "cuda"
    cluster.notify("The cluster has no GPU and cannot start one, so the sweep runs on CPUs.")
    return "cpu"


def _on_worker(cluster: Cluster, function: Callable[[], T], gpu: bool) -> T:
    from harness.cluster.nodes import NodeWatcher
    from harness.cluster.start import call_on_worker

    with NodeWatcher(cluster, gpu) as watcher:
        watcher.wait()
    return call_on_worker(function, gpu)


def _cpu_has_bfloat16() -> bool:
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
