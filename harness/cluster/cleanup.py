"""Outlives a driver, however that ends, and clears away what its local Ray left.

Ray's agents survive a driver that is killed. This runs as a script, with Ray's folder as its
argument, and as its input a pipe that only the driver holds.
"""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

import psutil


def clear_away(folder: Path) -> None:
    """Ray's processes are known by their names, and this Ray's by the logs that they hold open."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            command = " ".join(process.cmdline())
            is_rays = command.startswith("ray::") or f"{folder}/ray/session_" in command
            if is_rays and any(Path(f.path).is_relative_to(folder) for f in process.open_files()):
                process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.read()
    clear_away(Path(sys.argv[1]))
