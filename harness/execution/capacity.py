"""The cores and memory that this process may use, under the limits of Slurm or a container."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# The files with a cgroup's limit, its use, and the line of memory.stat that counts the part of that
# use which is reclaimable file cache, in versions 2 and 1 of cgroups.
_MEMORY_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)
_CPU_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))


def usable_cores(root: Path = Path("/")) -> int:
    """Count the cores that the CPU affinity, Slurm and the cgroups' quotas allow."""
    affinity = getattr(os, "sched_getaffinity", None)  # Only Linux has it.
    limits = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["SLURM_CPUS_PER_TASK"]))
    for folder in _cgroups(root):
        for names in _CPU_FILES:
            with suppress(OSError, ValueError):  # The quota is "max" or -1 if there is none.
                quota, period = " ".join((folder / name).read_text() for name in names).split()
                limits += [math.ceil(int(quota) / int(period))] if int(quota) > 0 else []
    return max(1, min(limits))


def free_memory(root: Path = Path("/")) -> int:
    """Return the bytes that can be allocated without swapping or exceeding a cgroup's limit."""
    amounts = [psutil.virtual_memory().available]
    for folder in _cgroups(root):
        for limit, use, cache in _MEMORY_FILES:
            with suppress(OSError, ValueError, KeyError):
                lines = (folder / "memory.stat").read_text().splitlines()
                used = int((folder / use).read_text()) - int(dict(map(str.split, lines))[cache])
                amounts.append(int((folder / limit).read_text()) - used)
    return max(0, min(amounts))


def _cgroups(root: Path) -> Iterator[Path]:
    """Yield the folders of this process's cgroups and their ancestors, where Slurm sets limits."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            path = Path(group.lstrip("/"))
            for folder in (path, *path.parents):
                yield root / "sys/fs/cgroup" / controllers / folder
