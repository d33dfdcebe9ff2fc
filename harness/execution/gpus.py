"""Find this machine's GPUs, and say why any of them cannot be used.

NVML, the driver's own library, counts them. torch would count none if the driver is too old for it.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pynvml

from harness.execution.retrying import summarise_traceback

VISIBLE = "CUDA_VISIBLE_DEVICES"
TIMEOUT = 300  # seconds; importing torch from a network disk can take minutes
_PROGRAM = """
import json, sys, torch

for number in range(int(sys.argv[1])):
    try:
        x = torch.ones(8, 8, device=f"cuda:{number}")
        (x @ x).sum().item()
        free, total = torch.cuda.mem_get_info(number)
        card = torch.cuda.get_device_properties(number)
        found = {"name": card.name, "uuid": f"GPU-{card.uuid}", "free": free, "total": total}
    except Exception as error:
        found = {"problem": f"{type(error).__name__}: {error}"}
    print(json.dumps(found | {"cuda": torch.version.cuda}), flush=True)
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


def visible_ids() -> list[str]:
    """List the GPUs that this process may use, whether or not they work. This is quick."""
    count = _ask(pynvml.nvmlDeviceGetCount) or 0
    if VISIBLE not in os.environ:
        return [str(number) for number in range(count)]
    given = (own.strip() for own in os.environ[VISIBLE].split(","))
    return [own for own in given if count and own not in ("", "-1", "NoDevFiles")]


def survey() -> list[Gpu]:
    """Try an operation on each visible GPU, in another process, so that this one holds none."""
    if not (ids := visible_ids()):
        return []
    command = [sys.executable, "-P", "-c", _PROGRAM, str(len(ids))]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
        lines, failure = done.stdout.splitlines(), done.stderr
    except subprocess.TimeoutExpired:
        lines, failure = [], f"it did not answer within {TIMEOUT} s"
    answers = [json.loads(line) for line in lines if line.startswith("{")]
    found = []
    for number, own in enumerate(ids):
        answer = answers[number] if number < len(answers) else {"problem": failure, "cuda": "0"}
        cuda, uuid = answer.pop("cuda"), answer.pop("uuid", None)
        if "problem" in answer:
            answer["problem"] = explain(answer["problem"], cuda)
        elif _ask(partial(_mode, uuid)) == pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS:
            answer["is_exclusive"] = True
        found.append(Gpu(number, own, **answer))
    return without_busy(found)


def _mode(uuid: str) -> int:
    return int(pynvml.nvmlDeviceGetComputeMode(pynvml.nvmlDeviceGetHandleByUUID(uuid)))


def explain(error: str, torch_cuda: str | None) -> str:
    """Say why torch failed on a GPU. `torch_cuda` is the version of CUDA that it was built for."""
    if not torch_cuda:
        return "this torch is built without CUDA; install a CUDA build from pytorch.org"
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
    """Set aside the GPUs that are over half full, unless all are. They would limit the others."""
    if not (roomy := [gpu for gpu in gpus if not gpu.problem and 2 * gpu.free >= gpu.total]):
        return list(gpus)
    problem = "other programs hold over half of its memory"
    return [gpu if gpu in roomy or gpu.problem else replace(gpu, problem=problem) for gpu in gpus]
