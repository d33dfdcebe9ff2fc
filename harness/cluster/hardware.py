"""Choose a sweep's device and precision, once, since they are part of every result's key."""

from functools import partial
from pathlib import Path

import torch

from harness.cluster import Cluster
from harness.errors import InputError
from harness.schema.cell import Compute
from harness.schema.sweep_file import SweepFile
from harness.store.manifests import load_manifest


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
    if (compute := resolve_compute(cluster, device, precision)) != last:
        cluster.notify(
            f"This sweep last ran on {last.device} in {last.precision}, and now on "
            f"{compute.device} in {compute.precision}, so it starts afresh. To resume from the "
            f"earlier results, use --set device={last.device} --set precision={last.precision}."
        )
    return compute


def resolve_compute(cluster: Cluster, device: str, precision: str) -> Compute:
    """Resolve `auto` to CUDA if there is a GPU, and to bfloat16 if the hardware supports it."""
    if cluster.address:
        device, precision = _resolve_on_cluster(cluster, device, precision)
    elif device != "cpu":
        if device == "cuda" and not torch.cuda.is_available():
            raise InputError("device: cuda was asked for, but there is no GPU; set device to auto")
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if precision == "auto":
        precision = _fastest_precision(device)
    return Compute.model_validate({"device": device, "precision": precision})


def _resolve_on_cluster(cluster: Cluster, device: str, precision: str) -> tuple[str, str]:
    """Resolve `auto` on a cluster. If an autoscaler can start a GPU node, wait for that node."""
    from harness.cluster.nodes import NodeWatcher
    from harness.cluster.start import call_on_worker

    if device == "auto":
        with NodeWatcher(cluster, gpu=True) as gpus:
            obtainable = gpus.is_obtainable()
        with NodeWatcher(cluster, gpu=False) as cores:
            device = "cuda" if obtainable or any(node.gpus for node in cores.wait()) else "cpu"
        if device == "cpu":
            cluster.notify(
                "The cluster has no GPU and cannot start one, so the sweep runs on CPUs."
            )
    if precision == "auto":
        with NodeWatcher(cluster, gpu=device == "cuda") as watcher:
            watcher.wait()
        precision = call_on_worker(partial(_fastest_precision, device), gpu=device == "cuda")
    return device, precision


def _fastest_precision(device: str) -> str:
    """Return bfloat16 if the hardware supports it natively. Emulated, it is slower than float32."""
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return "bfloat16" if native else "float32"
