"""The device and precision of a sweep: settled once, since they are part of every result's key."""

from functools import partial

import torch

from harness.cluster import Cluster
from harness.errors import InputError
from harness.schema.manifest import Compute


def resolve_compute(cluster: Cluster, device: str, precision: str) -> Compute:
    """Turn `auto` into CUDA where there is a GPU, and bfloat16 where the hardware has it."""
    if cluster.address:
        device, precision = _of_cluster(cluster, device, precision)
    elif device != "cpu":
        if device == "cuda" and not torch.cuda.is_available():
            raise InputError("device: cuda was asked for, but there is no GPU; set device to auto")
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if precision == "auto":
        precision = _fastest_precision(device)
    return Compute.model_validate({"device": device, "precision": precision})


def _of_cluster(cluster: Cluster, device: str, precision: str) -> tuple[str, str]:
    """A GPU that an autoscaler has yet to start counts, and is waited for."""
    from harness.cluster.start import ask_worker
    from harness.cluster.supply import Supply

    if device == "auto":
        with Supply(cluster, gpu=True) as gpus:
            obtainable = gpus.is_obtainable()
        with Supply(cluster, gpu=False) as cores:
            device = "cuda" if obtainable or any(node.gpus for node in cores.wait()) else "cpu"
        if device == "cpu":
            cluster.tell("The cluster has no GPU and cannot start one, so its CPUs do the work.")
    if precision == "auto":
        with Supply(cluster, gpu=device == "cuda") as supply:
            supply.wait()
        precision = ask_worker(partial(_fastest_precision, device), gpu=device == "cuda")
    return device, precision


def _fastest_precision(device: str) -> str:
    """Without these instructions bfloat16 is emulated, and slower than float32."""
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return "bfloat16" if native else "float32"
