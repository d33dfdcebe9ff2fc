"""Try an operation on each GPU. torch also lists those that its build or the driver cannot use."""

import subprocess
import sys

from harness.execution.retrying import summarise_traceback

TIMEOUT = 300  # seconds; importing torch from a network disk can take minutes
_PROGRAM = """
import torch

for gpu in range(max(1, torch.cuda.device_count())):
    x = torch.ones(8, 8, device=f"cuda:{gpu}")
    (x @ x).sum().item()
"""


def check() -> str | None:
    """Return why torch cannot run on the GPUs, or None if it can.

    The check runs in another process, so that this one takes none of the GPUs' memory.
    """
    command = [sys.executable, "-P", "-c", _PROGRAM]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        return f"it did not answer within {TIMEOUT} s"
    if done.returncode:
        return summarise_traceback(done.stderr, "another program may be using it")
    return None
