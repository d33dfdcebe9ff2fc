"""Choose a sweep's device and precision, once, since they are part of every result's key."""

from harness.errors import InputError, abridge
from harness.execution.backend import Backend, NoGpuError
from harness.spec.cell import Compute
from harness.spec.manifest import Manifest
from harness.spec.sweep_file import SweepFile


def choose_compute(backend: Backend, file: SweepFile, previous: Manifest | None) -> Compute:
    """Choose the device and precision, and warn if they differ from the sweep's previous run.

    `previous` is that run's manifest, if there was one.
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


def for_embedding(backend: Backend, file: SweepFile, trials: Compute) -> Compute:
    """Return the device and precision of the backbone. By default they are those of the trials."""
    device = file.embedding_device
    return resolve_compute(backend, device, trials.precision) if device else trials


def describe(backend: Backend, trials: Compute, embedding: Compute) -> str:
    """Say where a sweep runs, and in which precision."""

    def place(compute: Compute) -> str:
        if compute.device == "cpu" or backend.address:
            return {"cpu": "CPUs", "cuda": "the cluster's GPUs"}[compute.device]
        return abridge(f"GPU {gpu.id} ({gpu.name})" for gpu in backend.usable_gpus())

    own = f", and embedding on {place(embedding)}" * (embedding != trials)
    return f"Running on {place(trials)}{own}, in {trials.precision}."


def _device(backend: Backend, wanted: str) -> str:
    # A finished sweep need not start a GPU node. That is checked when it gets work.
    if wanted == "cpu" or (backend.address and wanted == "cuda"):
        return wanted
    if wanted == "auto" and not backend.has_gpu():
        return "cpu"
    try:
        backend.usable_gpus()
    except NoGpuError as error:
        if wanted == "cuda":
            raise InputError(f"device: {error}. To run without one, set device to cpu") from None
        backend.notify(f"The sweep runs on CPUs, because {error}.")
        return "cpu"
    return "cuda"
