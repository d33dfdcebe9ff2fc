"""The cores and memory that this process may use, under the limits of Slurm or a container."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import joblib
import psutil

# The files with a cgroup's limit, its use, and the line of memory.stat that counts the part of that
# use which is reclaimable file cache, in versions 2 and 1 of cgroups.
_MEMORY_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def usable_cores() -> int:
    """Count the cores that the CPU affinity, a container's quota and Slurm allow."""
    cores = joblib.cpu_count()
    with suppress(KeyError, ValueError):
        cores = min(cores, int(os.environ["SLURM_CPUS_PER_TASK"]))
    return max(1, cores)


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
