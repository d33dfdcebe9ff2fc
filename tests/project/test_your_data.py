"""The commands of docs/your-data.md, from a flat folder with a table to a served model."""

import io
import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
import requests
from processes import ProcessGroup, free_port
from sweeping import SHORT, run_in_process
from test_docs import blocks

from harness import init, predict

PAGE = "your-data.md"
QUICK = ("trials=2", "seeds=[0]", "figures=false", f"params={json.dumps(SHORT['params'])}")


def add_photos(images, domain):
    with Path("photos/labels.csv").open("a") as table:
        for image in images:
            shutil.copy(image, f"photos/{(name := f'{domain}{image.parent.name}{image.name}')}")
            table.write(f"{name},{image.parent.name},{domain}\n")


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch, digits):
    monkeypatch.chdir(tmp_path)
    for folder in ("photos", "new_photos"):
        Path(folder).mkdir()
    Path("photos/labels.csv").write_text(blocks(PAGE, "csv")[0].splitlines(keepends=True)[0])
    add_photos(sorted(digits.glob("printed/*/*")), "day")
    add_photos(sorted(digits.glob("coloured/*/*")), "studio")
    shutil.copy(min(digits.glob("printed/7/*")), "new_photos/001.jpg")


def test_a_model_is_made_without_target_images_and_scored_when_they_arrive(digits, capsys):
    starting, [file], using = (shlex.split(line)[2:] for line in blocks(PAGE, "bash")[:3])
    assert init.main([*starting, "--backbone=tiny-digits"]) == 0
    first = run_in_process(Path(file).absolute(), *QUICK)
    *_, model, _ = shlex.split(first.use)
    capsys.readouterr()
    assert predict.main([model if word == "MODEL" else word for word in using]) == 0
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out), dtype=str)
    assert printed[["path", "class"]].to_numpy().tolist() == [["new_photos/001.jpg", "7"]]
    exec(*blocks("mlflow.md", "python"), names := {"model_uri": model})
    assert names["table"]["class"].tolist() == ["7"]

    add_photos([min(digits.glob("outlined/7/*"))], "night")
    later = run_in_process(Path(file).absolute(), *QUICK)
    assert "night" in later.cells["landa"].tuned[0].accuracy
    assert later.cells["landa"].search == first.cells["landa"].search
    assert "Target, before" in later.tables


@pytest.mark.faults
@pytest.mark.skipif(not shutil.which("curl"), reason="the manual's request uses curl")
def test_the_commands_lead_to_a_server_that_answers(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    port = str(free_port())
    lines = (shlex.split(line.replace("5001", port)) for line in blocks(PAGE, "bash"))
    starting, sweeping, using, serving, asking = lines

    def run(*words):
        return subprocess.run(words, check=True, capture_output=True, text=True).stdout

    def is_up():
        with suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/ping", timeout=60).ok

    run(*starting, "--backbone=tiny-digits")
    shown = run(*sweeping, *(f"--set={assignment}" for assignment in QUICK))
    model = shown.partition(" IMAGES")[0].split()[-1]
    printed = pd.read_csv(io.StringIO(run(*(w.replace("MODEL", model) for w in using))))
    with ProcessGroup(["env"] + [word.replace("MODEL", model) for word in serving]) as server:
        server.wait_until(is_up)
        [answer] = json.loads(run(*asking))["predictions"]
    probability = pytest.approx(printed.probability[0], abs=1e-3)
    assert answer == {"class": "7", "probability": probability, "label": "7"}
