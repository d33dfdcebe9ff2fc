"""The device and precision of a sweep: settled once, since they are part of every result's key."""

import torch

from harness.cluster import Cluster
from harness.errors import InputError
from harness.schema.manifest import Compute


def resolve_compute(cluster: Cluster, device: str, precision: str) -> Compute:
    """Turn `auto` into CUDA where there is a GPU, and bfloat16 where the hardware has it."""
    if device != "cpu":
        present = (
            any(n.gpus for n in cluster.nodes()) if cluster.address else torch.cuda.is_available()
        )
        if device == "cuda" and not present:
            raise InputError("device: cuda was asked for, but there is no GPU; set device to auto")
        device = "cuda" if present else "cpu"
    if precision == "auto":
        question = _gpu_has_bfloat16 if device == "cuda" else _cpu_has_bfloat16
        if cluster.address:
            from harness.cluster.start import ask_worker

            cluster.nodes()
            fast = ask_worker(question, gpu=device == "cuda")
        else:
            fast = question()
        precision = "bfloat16" if fast else "float32"
    return Compute.model_validate({"device": device, "precision": precision})


def _gpu_has_bfloat16() -> bool:
    return torch.cuda.is_bf16_supported(including_emulation=False)


def _cpu_has_bfloat16() -> bool:
    # Elsewhere bfloat16 is emulated, and slower than float32.
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
