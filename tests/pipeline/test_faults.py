"""Tests that a sweep that is killed or runs out of disk ends with the same results as usual."""

import json
import os
import re
import signal
import sqlite3
import sys
from collections import Counter
from contextlib import closing

import pytest
from processes import UNSHARE, ProcessGroup, needs_mounts, needs_proc, sweep, until
from sweeping import write_embedded_sweep, write_method

pytestmark = [needs_proc, pytest.mark.faults]


class Run:
    """A sweep with its own work directory and cache."""

    def __init__(self, reference_run, folder, cache=None):
        self.path, self._expected, self.keys = reference_run
        self.folder, self.cache = folder, cache or folder / "cache"
        self.report = folder / "reports/small"

    def start(self, *options):
        return sweep(self.path, "--workdir", self.folder, *options, env={"LANDA_CACHE": self.cache})

    def shards(self):
        return {path: path.stat().st_ino for path in self.cache.glob("*/*/*.safetensors")}

    def results(self):
        ledger = self.folder / "runs/ledger.jsonl"
        lines = ledger.read_text().split("\n")[:-1] if ledger.exists() else []
        records = [json.loads(line) for line in lines if line.endswith("}")]
        # The recommended model has a result too, but is no job.
        return [
            record for record in records if record["kind"] == "result" and not record["members"]
        ]

    def fits(self):
        """Return the numbers of finished default refits, search trials and tuned refits."""
        refits = sum(bool(result["predictions"]) for result in self.results())
        return min(refits, 8), len(self.results()) - refits, max(0, refits - 8)

    def statuses(self):
        if not (self.folder / "mlflow.db").exists():
            return {}
        with closing(sqlite3.connect(self.folder / "mlflow.db")) as database:
            return Counter(status for (status,) in database.execute("select status from runs"))

    def stages(self):
        with closing(sqlite3.connect(self.folder / "mlflow.db")) as database:
            tags = database.execute("select value from tags where key = 'stage'")
            return Counter(stage for (stage,) in tags)

    def matches_undisturbed_run(self):
        assert (self.report / "results.csv").read_text() == self._expected
        fits = [result["key"] for result in self.results() if not result["projection"]]
        assert sorted(fits) == self.keys  # This also shows that no fit ran twice.
        runs = Counter(cell=2, search=14, default=8, tuned=8, recommended=1, summary=1)
        assert self.stages() == runs
        assert self.statuses() == {"FINISHED": runs.total()}
        return True


@pytest.mark.parametrize("stop_signal", [signal.SIGKILL, signal.SIGINT], ids=["SIGKILL", "Ctrl-C"])
def test_a_driver_stopped_in_each_stage_resumes_and_leaves_no_processes(
    reference_run, tmp_path, stop_signal
):
    run = Run(reference_run, tmp_path)
    stages = [  # for each stage, conditions for having started and having finished
        (lambda: len(run.shards()) > 1, lambda: len(run.shards()) == 14),
        (lambda: run.fits()[1] > 3, lambda: run.fits()[1] == 14),
        (lambda: run.fits()[2] > 0, lambda: len(run.results()) == len(run.keys) + 4),
        # The thumbnails are saved just before the report is drawn.
        ((tmp_path / "runs/.thumbnails").exists, (run.report / "tables.tex").exists),
    ]
    shards = {}
    for started, finished in stages:
        with run.start("--set=figures=true", "--workers=1") as driver:
            driver.wait_until(started)
            if stop_signal == signal.SIGINT:
                os.killpg(driver.pid, stop_signal)  # A terminal signals the whole process group.
                assert "run the same command to resume" in driver.ends(130)
                assert "RUNNING" not in run.statuses()
            else:
                driver.kill()
            until(lambda: not driver.members(), wait_seconds=60)
        assert not finished()
        assert shards.items() <= run.shards().items()
        shards = run.shards()
    with run.start("--set=figures=true") as driver:
        assert "Ran 0 of them" in driver.ends()
    assert run.matches_undisturbed_run()
    stored = [
        path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".safetensors"
    ]
    assert not any(path.read_bytes().startswith((b"\x80", b"PK")) for path in stored)  # no pickle


def test_two_sweeps_share_a_cache_while_workers_and_mlflow_db_are_lost(reference_run, tmp_path):
    one, other = (Run(reference_run, tmp_path / name, tmp_path / "cache") for name in "ab")
    with one.start() as first, other.start("--workers=1") as second:
        first.wait_until(one.results)
        workers = [pid for pid, title in first.members().items() if "Trainable" in title]
        os.kill(workers[0], signal.SIGKILL)
        first.wait_until((one.folder / "mlflow.db").exists)
        (one.folder / "mlflow.db").unlink()
        # Only one of them embeds. How often it reports its progress depends on the machine's speed.
        assert sum("Embedding digits" in driver.ends() for driver in (first, second)) == 1
    assert one.matches_undisturbed_run()
    assert other.matches_undisturbed_run()

    # Now truncate an embedding shard and the last job's record, before the recommended model's.
    ledger = other.folder / "runs/ledger.jsonl"
    ledger.write_bytes(b"".join(ledger.read_bytes().splitlines(keepends=True)[:-1]))
    for path in (ledger, min(other.shards())):
        path.write_bytes(path.read_bytes()[:-40])
    (other.folder / "mlflow.db").unlink()
    with other.start("--workers=1") as driver:
        shown = driver.ends()
    assert "Ran 1 of them" in shown
    assert "Embedding digits" in shown
    assert other.matches_undisturbed_run()


@needs_mounts
def test_a_full_disk_gives_a_clear_error_and_then_a_clean_resume(reference_run, tmp_path):
    run = Run(reference_run, tmp_path / "kept")
    (disk := tmp_path / "disk").mkdir()
    script = """
        mount -t tmpfs -o size=140k none "$0"
        "$@" || echo "status $?"
        mount -o remount,size=50m "$0"
        "$@"
        cp -r "$0" "$0/../kept"
    """
    command = [sys.executable, "-m", "harness.sweep", run.path, "--workdir", disk, "--workers=1"]
    with ProcessGroup([*UNSHARE, script, disk, *command]) as shell:
        full, resumed = shell.ends().split("status 2")
    assert re.search(rf"{disk}/runs/\S+: No space left on device. Finished work is kept", full)
    assert f"Ran {len(run.keys)} of them" not in resumed
    assert run.matches_undisturbed_run()


@needs_mounts
def test_a_full_temporary_folder_is_named(tmp_path):
    script = 'mount -t tmpfs -o size=64k none /mnt; TMPDIR=/mnt exec "$@"'
    command = [sys.executable, "-m", "harness.sweep", write_embedded_sweep(tmp_path)]
    with ProcessGroup([*UNSHARE, script, "sh", *command, "--workdir", tmp_path]) as shell:
        assert "/mnt: this temporary folder has 0 MB free" in shell.ends(2)


def test_a_ray_that_does_not_start_in_time_gives_a_message(tmp_path):
    (raylet := tmp_path / "raylet").write_text("#!/bin/sh\nexec sleep 999\n")
    raylet.chmod(0o755)
    code = (
        "import sys, harness.sweep, ray._private.services as services\n"
        f"services.RAYLET_EXECUTABLE = '{raylet}'\n"
        "sys.exit(harness.sweep.main())"
    )
    arguments = [write_embedded_sweep(tmp_path), "--workdir", tmp_path]
    with ProcessGroup([sys.executable, "-c", code, *arguments]) as driver:
        assert re.search(r"Ray did not start on this machine \(.*timed out", driver.ends(2))
        until(lambda: not driver.members(), wait_seconds=60)


def test_a_sweep_whose_output_is_closed_goes_on_quietly(tmp_path):
    command = [sys.executable, "-m", "harness.sweep", write_embedded_sweep(tmp_path)]
    script = 'set -o pipefail; "$@" | head -1'
    with ProcessGroup(["bash", "-c", script, "bash", *command, "--workdir", tmp_path]) as shell:
        assert shell.ends().startswith("small: 1 cell")
        assert "Error" not in shell.shown
    assert (tmp_path / "reports/small/tables.md").exists()


@pytest.mark.parametrize("to_all", [False, True], ids=["Kubernetes", "Slurm"])
def test_a_running_sweep_cannot_start_again_and_stops_on_sigterm_as_on_ctrl_c(tmp_path, to_all):
    (wait := tmp_path / "wait").touch()
    body = f"open('{tmp_path}/started', 'w'); os.path.exists('{wait}') and time.sleep(999)"
    methods = {"gda": {}, "mine": write_method(tmp_path / "my_slow.py", body)}
    arguments = [write_embedded_sweep(tmp_path, methods=methods), "--workdir", tmp_path]
    run = Run((None, None, None), tmp_path)
    with sweep(*arguments, "--workers=1") as driver:
        driver.wait_until(lambda: run.results() and (tmp_path / "started").exists())
        with sweep(*arguments) as again:
            assert "small is already running" in again.ends(2)
        # Slurm signals every process of the job, and Ray's are in several process groups.
        for pid in driver.members() if to_all else [driver.pid]:
            os.kill(pid, signal.SIGTERM)
        # Ray's C++ code ends the driver with status 1 if it is first to find its object store gone.
        if not to_all or driver.wait(timeout=300) != 1:
            assert "run the same command to resume" in driver.ends(130)
            assert "RUNNING" not in run.statuses()
        until(lambda: not driver.members(), wait_seconds=60)
    assert [result["error"] for result in run.results()] == [None]
    wait.unlink()
    with sweep(*arguments, "--workers=1") as driver:
        assert "Ran 1 " in driver.ends()
    assert "RUNNING" not in run.statuses()
