"""Tests of durations, the plain lines of progress, and `landa status`."""

import io
import os
import random
import re
import time
from argparse import ArgumentTypeError

import pytest
from processes import until
from rich.console import Console
from sweeping import InProcess, run_in_process, write_embedded_sweep

from harness import status
from harness.cli import heartbeat
from harness.cli.summary import show_run
from harness.cli.terminal import ProgressBars, Terminal
from harness.cli.units import parse_duration
from harness.pipeline.plan import make_plan
from harness.pipeline.run import run_sweep
from harness.search.tally import seconds_left
from harness.spec.loading import load_sweep
from harness.store.workdir import Workdir


def test_a_duration_is_the_sum_of_its_parts_however_it_is_typed():
    rng = random.Random(0)
    for _ in range(200):
        amounts = [rng.randrange(1, 400) / 4 for _ in range(3)]
        units = map(rng.choice, (["h", " Hours"], ["m", "min", " minutes"], ["s", " sec"]))
        text = rng.choice(["", " "]).join(f"{a:g}{u}" for a, u in zip(amounts, units, strict=True))
        assert parse_duration(f" {text} ") == 3600 * amounts[0] + 60 * amounts[1] + amounts[2]


@pytest.mark.parametrize("text", ["", "30", "0s", "-1h", "1:30", "1h30", "5ms", "1,5h", "infs"])
def test_an_ambiguous_or_empty_duration_is_refused(text):
    with pytest.raises(ArgumentTypeError, match="such as 90s"):
        parse_duration(text)


def test_the_plan_the_lines_the_status_and_the_summary_agree(tmp_path, monkeypatch, capfd):
    for name in ("BEAT", "SHORTEST_PAUSE", "LONGEST_PAUSE"):
        monkeypatch.setattr(heartbeat, name, 0.01)
    keys = {"methods": ["zero_shot_generic", "linear_probe"], "trials": 3, "seeds": [0, 1]}
    path, workdir = write_embedded_sweep(tmp_path, calibrate=True, **keys), Workdir(tmp_path)
    arguments, lines, printed = [str(path), f"--workdir={tmp_path}"], [], []

    class Pausing(InProcess):
        def run(self, schedule, build, needs):
            job = schedule.take()
            schedule.deliver(job, build()(job))
            until(lambda: "left" in (heartbeat.read_heartbeat(workdir.status("small")) or ""))
            lines.append(heartbeat.read_heartbeat(workdir.status("small")))
            until(lambda: printed.append(capfd.readouterr().out) or " left" in "".join(printed))
            super().run(schedule, build, needs)

    plan, display = make_plan(load_sweep(str(path))), Terminal()
    show_run(run_sweep(plan, workdir, Pausing(), display, False), workdir)
    assert status.main(arguments) == 0
    shown = "".join(printed) + capfd.readouterr().out
    assert "3 search trials, 8 refits, 2 calibrations: 13 jobs" in shown
    assert re.fullmatch(r"\d of 13 jobs done, 0 failed, about .* left\.", lines[0])
    assert re.search(r"^\d\d:\d\d:\d\d \d+ of 13 jobs done.* left", shown, re.MULTILINE)
    assert "13 of 13 jobs done, 0 failed. Ran" in shown
    assert "small has finished. 13 of 13 jobs done, 0 failed." in shown
    assert sum(map(int, re.findall(r"\d+/(\d+) \d", shown))) == 13  # the bars' totals
    assert not workdir.status("small").exists()


def test_a_sweep_is_running_only_while_its_status_file_is_fresh(tmp_path, capsys):
    path = write_embedded_sweep(tmp_path)
    arguments = [str(path), f"--workdir={tmp_path}"]
    assert status.main(arguments) == 2  # It has never run.
    run_in_process(path)
    (file := Workdir(tmp_path).status("small")).write_text("Starting.")
    assert status.main(arguments) == 1
    assert "small is running. Starting." in capsys.readouterr().out
    os.utime(file, (0, time.time() - 2 * heartbeat.SILENCE))
    assert status.main(["small", f"--workdir={tmp_path}"]) == 0


@pytest.mark.parametrize("resumed", [0, 500])
def test_batches_that_finish_together_do_not_shorten_the_time_left(tmp_path, resumed):
    path, times = tmp_path / "status", iter([0, 299, 300])
    beat = heartbeat.Heartbeat(path)
    update = beat.counter("Embedding", lambda: next(times))
    for done in (0, 64, 128):
        update(resumed + done, resumed + 1280)
    with beat:
        until(path.exists)
        assert heartbeat.read_heartbeat(path).endswith("done, about 45 min left.")


@pytest.mark.parametrize(("seconds", "left"), [(300, "0:45:0"), (4000, "10:00:0")])
def test_batches_that_finish_together_do_not_shorten_a_bars_time_left(seconds, left):
    now, output = 0, io.StringIO()
    with ProgressBars(Console(file=output, get_time=lambda: now)) as bars:
        update = bars.counter("Embedding")
        update(0, 1280)
        now = seconds - 1
        update(64, 1280)
        now = seconds
        update(128, 1280)
    assert re.search(f"{left}[01]", output.getvalue())  # Rich rounds up.


def test_the_time_left_follows_the_rate_so_far(tmp_path):
    path = write_embedded_sweep(tmp_path, methods=["linear_probe"], trials=4)
    [state] = run_in_process(path).trials.states
    longer = type(state)(**vars(state) | {"cell": state.cell.model_copy(update={"trials": 12})})
    results = {entry.key: entry.result for entry in state.entries}.values()
    start, worked = min(r.started for r in results), sum(r.seconds for r in results)
    expected = 2 * sum(trial.result.seconds for trial in state.search)
    assert seconds_left([state], 0, start + worked) == 0
    assert seconds_left([longer], 0, start + worked) == pytest.approx(expected, rel=1e-3)
    assert seconds_left([longer], 0, start + worked / 4) == pytest.approx(expected / 4, rel=1e-3)
    assert seconds_left([longer], time.time(), time.time()) is None
