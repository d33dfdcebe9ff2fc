"""Time the quickstart with empty caches, a rerun of the finished quickstart, and --help.

python -m benchmarks.rerun
"""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        stores = {"LANDA_CACHE": f"{folder}/cache", "LANDA_DATA": f"{folder}/data"}

        def seconds(*arguments: str) -> float:
            command, start = (
                [sys.executable, "-m", "harness.sweep", *arguments],
                time.perf_counter(),
            )
            subprocess.run(command, env=os.environ | stores, check=True, capture_output=True)
            return time.perf_counter() - start

        first, *reruns = (seconds("quickstart", "--workdir", folder) for _ in range(4))
        print(f"First run {first:.0f} s, rerun {median(reruns):.1f} s")
        print(f"--help {median(seconds('--help') for _ in range(3)):.2f} s")


if __name__ == "__main__":
    main()
