"""Advice about the machine and the backbone works when it is followed."""

import json
import re
import shlex
import sys
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from sweeping import write_sweep

from harness import extras, sweep
from harness.errors import InputError

QUICK = {"methods": ["zero_shot_adapted"], "trials": 1, "seeds": [0], "figures": False}


@pytest.mark.parametrize("variable", ["LANDA_CACHE", "LANDA_DATA"])
def test_a_home_that_cannot_be_written_names_the_variable_that_moves_it(
    tmp_path, monkeypatch, capsys, variable
):
    (tmp_path / "home").touch()  # Unlike a folder without permission, this also stops root.
    monkeypatch.setenv(variable, str(tmp_path / "home/landa"))
    arguments = [
        str(write_sweep(tmp_path, dataset="digits", **QUICK)),
        "--dry-run",
        "--no-estimate",
    ]
    arguments = arguments if variable == "LANDA_CACHE" else arguments[:1]
    assert sweep.main(arguments) != 0
    assert variable in capsys.readouterr().err
    monkeypatch.setenv(variable, str(tmp_path / "other"))
    assert sweep.main([arguments[0], "--dry-run", "--no-estimate"]) == 0


@pytest.mark.parametrize("extra", extras.MODULES)
def test_a_missing_extra_gives_a_command_that_installs_its_packages(monkeypatch, extra):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError) as caught:
        extras.require_extra(extra, "this")
    python, *pip = shlex.split(str(caught.value).partition(": ")[2])
    assert (python, pip[:3]) == (sys.executable, ["-m", "pip", "install"])
    assert {Requirement(line).name for line in pip[3:]} >= set(extras.MODULES[extra])
    assert extra in metadata.metadata("landa").get_all("Provides-Extra")


@pytest.mark.parametrize("more", [{}, {"copy_of": "ViT-B/16"}])
def test_a_transformers_folder_is_named_as_such_with_backbones_that_exist(tmp_path, capsys, more):
    from harness.embeddings.resolving import check_name
    from harness.spec.sweep_file import Backbone

    (folder := tmp_path / "tuned").mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": "clip"}))
    (folder / "model.safetensors").touch()
    path = write_sweep(tmp_path, backbones=[{"model": "local-dir:tuned"} | more], **QUICK)
    assert sweep.main([str(path), "--dry-run", "--no-estimate"]) == 2
    said = " ".join(capsys.readouterr().err.split())
    assert ("transformers" in said, "copy_of" in said) == (True, False)
    for name in re.search(r"such as (\S+) or (\S+)", said).groups():
        check_name(Backbone(model=name))


def test_a_folder_of_runs_in_mlflows_variable_is_logged_to(tmp_path, command):
    path = write_sweep(tmp_path, **QUICK)
    done = command(
        "sweep", path, cwd=tmp_path, env={"MLFLOW_TRACKING_URI": str(tmp_path / "runs2")}
    )
    assert done.returncode == 0, done.stderr
    assert list((tmp_path / "runs2").glob("*/*/metrics/**/*"))
    assert "MLFLOW_ALLOW_FILE_STORE=true mlflow ui" in " ".join(done.stdout.split())
