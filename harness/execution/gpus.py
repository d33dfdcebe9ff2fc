"""Find this machine's GPUs, and say why any of them cannot be used.

NVML, the driver's own library, counts them. torch would count none if the driver is too old for it.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pynvml

from harness.execution.retrying import summarise_traceback

VISIBLE = "CUDA_VISIBLE_DEVICES"
TIMEOUT = 300  # seconds; importing torch from a network disk can take minutes
LITTLE_MEMORY = 8e9  # bytes
_PROGRAM = """
import json, sys, torch

try:
    x = torch.ones(8, 8, device=f"cuda:{sys.argv[1]}")
    (x @ x).sum().item()
    free, total = torch.cuda.mem_get_info(x.device)
    card = torch.cuda.get_device_properties(x.device)
    found = {"name": card.name, "uuid": f"GPU-{card.uuid}", "free": free, "total": total}
except Exception as error:
    found = {"problem": f"{type(error).__name__}: {error}"}
print(json.dumps(found | {"cuda": torch.version.cuda}))
"""


@dataclass(frozen=True)
class Gpu:
    number: int  # among the visible ones, as torch counts them
    id: str  # for CUDA_VISIBLE_DEVICES
    name: str = ""
    free: int = 0  # bytes
    total: int = 0
    is_exclusive: bool = False  # whether it takes only one process at a time
    problem: str | None = None


def _ask(query: Callable[[], Any]) -> Any:
    """Return NVML's answer, or None if there is no driver or it cannot answer."""
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        try:
            return query()
        finally:
            pynvml.nvmlShutdown()
    return None


def _driver_fault() -> str | None:
    """Say why a driver that is installed does not start."""
    try:
        pynvml.nvmlInit()
        pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        if error.value != pynvml.NVML_ERROR_LIBRARY_NOT_FOUND:
            return f"NVIDIA's driver does not start ({error}); after an update, it needs a reboot"
    return None


def visible_ids() -> list[str]:
    """List the GPUs that this process may use, whether or not they work. This is quick."""
    count = _ask(pynvml.nvmlDeviceGetCount) or int(bool(_driver_fault()))
    if VISIBLE not in os.environ:
        return [str(number) for number in range(count)]
    given = (own.strip() for own in os.environ[VISIBLE].split(","))
    return [own for own in given if count and own not in ("", "-1", "NoDevFiles")]


def survey() -> list[Gpu]:
    """Try each visible GPU in a process of its own, so that this one holds none, and none waits."""
    ids = visible_ids()
    with ThreadPoolExecutor(8) as threads:
        return without_busy(list(threads.map(_try, range(len(ids)), ids)))


def _try(number: int, own: str) -> Gpu:
    command = [sys.executable, "-P", "-c", _PROGRAM, str(number)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        return Gpu(number, own, problem=f"it did not answer within {TIMEOUT} s")
    answers = (json.loads(line) for line in done.stdout.splitlines() if line.startswith("{"))
    answer: dict[str, Any] = next(answers, {"problem": done.stderr, "cuda": "0"})
    cuda, uuid = answer.pop("cuda"), answer.pop("uuid", None)
    if "problem" in answer:
        return Gpu(number, own, problem=explain(answer["problem"], cuda))
    mode = _ask(partial(_mode, uuid))
    return Gpu(
        number, own, **answer, is_exclusive=mode == pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS
    )


def _mode(uuid: str) -> int:
    return int(pynvml.nvmlDeviceGetComputeMode(pynvml.nvmlDeviceGetHandleByUUID(uuid)))


def explain(error: str, torch_cuda: str | None) -> str:
    """Say why torch failed on a GPU. `torch_cuda` is the version of CUDA that it was built for."""
    if not torch_cuda:
        return "this torch is built without CUDA; install a CUDA build from pytorch.org"
    if fault := _driver_fault():
        return fault
    major = (_ask(pynvml.nvmlSystemGetCudaDriverVersion) or 0) // 1000
    if 0 < major < int(torch_cuda.partition(".")[0]):
        return (
            f"this torch needs CUDA {torch_cuda}, and driver "
            f"{_ask(pynvml.nvmlSystemGetDriverVersion)} has only CUDA {major}; update the driver, "
            f"or install a build of torch for CUDA {major} from pytorch.org"
        )
    if "busy or unavailable" in error:
        return "another program has it in exclusive mode; wait until that ends"
    return summarise_traceback(error, "another program may be using it")


def without_busy(gpus: Sequence[Gpu]) -> list[Gpu]:
    """Set aside the busy or small GPUs that have far less room than the best."""
    most = max((gpu.free for gpu in gpus), default=0)

    def judged(gpu: Gpu) -> Gpu:
        if gpu.problem or gpu.free >= min(most / 2, max(gpu.total / 2, LITTLE_MEMORY)):
            return gpu
        problem = f"it has {gpu.free / 1e9:.1f} GB free, and another has {most / 1e9:.1f} GB"
        return replace(gpu, problem=problem)

    return list(map(judged, gpus))
