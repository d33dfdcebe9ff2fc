"""Choose a sweep's device and precision, once, since they are part of every result's key."""

from pathlib import Path

import torch

from harness.errors import InputError
from harness.execution import gpu_check
from harness.execution.ray import Cluster
from harness.spec.cell import Compute
from harness.spec.manifests import load_manifest
from harness.spec.sweep_file import SweepFile


def choose_compute(cluster: Cluster, file: SweepFile, manifest: Path) -> Compute:
    """Choose the device and precision, and warn if they differ from the sweep's previous run.

    `manifest` is the path of that run's manifest, which need not exist.
    """
    device, precision = file.device, file.precision
    try:
        last = load_manifest(manifest).cells[0].compute
    except InputError:
        return resolve_compute(cluster, device, precision)
    if cluster.address and last.device == "cuda" and device != "cpu":
        device = "cuda"  # The GPUs may be down for a while. Wait instead of restarting on CPUs.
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
    """Resolve `auto` to CUDA if a GPU works, and to float32 on all hardware.

    bfloat16 changes predictions, so it is used only where it is asked for.
    """
    precision = "float32" if precision == "auto" else precision
    return Compute.model_validate({"device": _device(cluster, device), "precision": precision})


def _device(cluster: Cluster, wanted: str) -> str:
    if wanted == "cpu" or (cluster.address and wanted == "cuda"):
        return wanted  # A finished sweep need not start a GPU node.
    if cluster.address:
        if _device_on_cluster(cluster) == "cpu":
            return "cpu"
    elif not torch.cuda.is_available():
        if wanted == "cuda":
            raise InputError("device: cuda was asked for, but there is no GPU; set device to auto")
        return "cpu"
    if not (problem := _on_gpu_node(cluster) if cluster.address else gpu_check.check()):
        return "cuda"
    if wanted == "cuda":
        raise InputError(
            f"device: torch cannot run on the GPU ({problem}); wait until it is free, "
            "install a build of torch or a driver that supports it, or set device to cpu"
        )
    cluster.notify(f"torch cannot run on the GPU ({problem}), so the sweep runs on CPUs.")
    return "cpu"


def _device_on_cluster(cluster: Cluster) -> str:
    """Resolve `auto` on a cluster. If an autoscaler can start a GPU node, wait for that node."""
    from harness.execution.ray.nodes import NodeWatcher

    with NodeWatcher(cluster, gpu=True) as gpus:
        obtainable = gpus.is_obtainable()
    with NodeWatcher(cluster, gpu=False) as cores:
        if obtainable or any(node.gpus for node in cores.wait()):
            return "cuda"
    cluster.notify("The cluster has no GPU and cannot start one, so the sweep runs on CPUs.")
    return "cpu"


def _on_gpu_node(cluster: Cluster) -> str | None:
    """Run `gpu_check.check` on a node that has a GPU."""
    from harness.execution.ray.nodes import NodeWatcher
    from harness.execution.ray.start import call_on_gpu

    with NodeWatcher(cluster, gpu=True) as watcher:
        watcher.wait()
    return call_on_gpu(gpu_check.check)
