"""Tell the errors that the machine caused from those of the method."""

import re

import torch

_TYPES = (ModuleNotFoundError, MemoryError, torch.OutOfMemoryError, torch.AcceleratorError)
# Lack of memory on a CPU, and the failures of CUDA's driver and libraries, have no common type.
_OUT_OF_MEMORY = re.compile(
    r"allocate memory|not enough memory|out of memory|ALLOC_FAILED|bad_alloc"
)
_GPU_FAULT = re.compile(
    r"CUDA (\w+ )?(error|driver|failure)|No CUDA GPUs|NVIDIA driver|NVML|re-initialize CUDA"
    r"|CU(BLAS|DNN|SOLVER|SPARSE|RAND)_STATUS|(cuDNN|cuFFT|cusolver|NCCL) error|valid cuDNN algo"
)
# CUDA reports these in the same way, but an index out of range, an invalid input or a step that
# cannot be replayed causes them.
_INVALID_USE = re.compile(
    r"device-side assert|STATUS_(INVALID_VALUE|BAD_PARAM|NOT_SUPPORTED)|is capturing|during capture"
)


def is_machine_error(error: BaseException) -> bool:
    """Whether the machine caused this error, so that the job is retried and nothing is recorded."""
    if _INVALID_USE.search(message := str(error)):
        return False
    gpu_fault = isinstance(error, RuntimeError | AssertionError) and _GPU_FAULT.search(message)
    return isinstance(error, _TYPES) or bool(gpu_fault or _OUT_OF_MEMORY.search(message))
