"""Remove the processes and files of a local Ray after the driver exits, even if it was killed.

Ray's agent processes survive a killed driver. This module runs as a script with Ray's folder as its
argument. Its stdin is a pipe that only the driver holds open, so it closes when the driver exits.
"""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

import psutil


def clean_up(folder: Path) -> None:
    """Kill the processes of the Ray instance in `folder`, and delete the folder.

    Ray's processes are recognised by their command line, and this instance's by their open logs.
    """
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            command = " ".join(process.cmdline())
            is_ray_process = command.startswith("ray::") or f"{folder}/ray/session_" in command
            if is_ray_process and any(
                Path(f.path).is_relative_to(folder) for f in process.open_files()
            ):
                process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.read()
    clean_up(Path(sys.argv[1]))
