"""Choose a sweep's device and precision, once, since they are part of every result's key."""

from harness.errors import InputError
from harness.execution.backend import Backend
from harness.spec.cell import Compute
from harness.spec.manifest import Manifest
from harness.spec.sweep_file import SweepFile


def choose_compute(backend: Backend, file: SweepFile, previous: Manifest | None) -> Compute:
    """Choose the device and precision, and warn if they differ from the sweep's previous run.

    `manifest` is the path of that run's manifest, which need not exist.
    """
    device, precision = file.device, file.precision
    if not previous:
        return resolve_compute(backend, device, precision)
    last = previous.cells[0].compute
    # The GPU may only be busy, or a cluster's be down for a while. Do not restart on the CPU then.
    if last.device == "cuda" and device == "auto" and (backend.address or backend.has_gpu()):
        device = "cuda"
    if (compute := resolve_compute(backend, device, precision)) != last:
        backend.notify(
            f"This sweep last ran on {last.device} in {last.precision}, and now on "
            f"{compute.device} in {compute.precision}, so it starts afresh. To resume from the "
            f"earlier results, use --set device={last.device} --set precision={last.precision}."
        )
    return compute


def resolve_compute(backend: Backend, device: str, precision: str) -> Compute:
    """Resolve `auto` to CUDA if a GPU works, and to float32 on all hardware.

    bfloat16 changes predictions, so it is used only where it is asked for.
    """
    precision = "float32" if precision == "auto" else precision
    return Compute.model_validate({"device": _device(backend, device), "precision": precision})


def _device(backend: Backend, wanted: str) -> str:
    if wanted == "cpu" or (backend.address and wanted == "cuda"):
        return wanted  # A finished sweep need not start a GPU node.
    if not backend.has_gpu():
        if wanted == "cuda":
            raise InputError("device: cuda was asked for, but there is no GPU; set device to auto")
        return "cpu"
    if not (problem := backend.check_gpu()):
        return "cuda"
    if wanted == "cuda":
        raise InputError(
            f"device: torch cannot run on the GPU ({problem}); wait until it is free, "
            "install a build of torch or a driver that supports it, or set device to cpu"
        )
    backend.notify(f"torch cannot run on the GPU ({problem}), so the sweep runs on CPUs.")
    return "cpu"
