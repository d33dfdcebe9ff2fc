"""Compare the dry run's estimate with a real run, in a new work directory and an empty cache.

    python -m benchmarks.estimate SWEEP [OPTION ...]

The options are those of `harness.sweep`. Memory is the peak of the proportional set sizes of all
the sweep's processes, which counts shared pages once.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from harness.cli.units import format_bytes


def memory(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for one in (process, *process.children(recursive=True)):
            total += one.memory_full_info().pss
    return total


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "harness.sweep", *sys.argv[1:], "--workdir", folder]
        env, start = os.environ | {"LANDA_CACHE": f"{folder}/cache"}, time.time()
        shown = subprocess.check_output([*command, "--dry-run"], env=env, text=True)
        print(f"The dry run took {time.time() - start:.0f} s.{shown.partition('skips this.')[2]}")
        start, peak = time.time(), 0
        with psutil.Popen(command, env=env, stdout=subprocess.DEVNULL) as run:
            while run.poll() is None:
                peak = max(peak, memory(run))
                time.sleep(2)
        if run.returncode:
            raise RuntimeError("the sweep failed")
        files = [path.stat() for path in Path(folder).rglob("*") if path.is_file()]
        disk = format_bytes(sum({file.st_ino: file.st_size for file in files}.values()))
        print(
            f"The run: {time.time() - start:.0f} s, {format_bytes(peak)} of memory, {disk} on disk"
        )


if __name__ == "__main__":
    main()
