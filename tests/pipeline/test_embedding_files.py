"""Tests that a sweep on a file from `landa embed` equals the sweep on the images."""

import numpy as np
import pandas as pd
import pytest
import yaml
from sweeping import SHORT, SMALL, plan, run_in_process, write_embedded_sweep, write_sweep

from harness import embed
from harness.errors import InputError

METHODS = {"zero_shot_adapted": {}, "linear_probe": {}, "lads": SHORT, "landa": SHORT}
METHODS |= {"stem": {"params": {"steps": 5}, "search": {}}}
KEYS = {"methods": METHODS, "trials": 2, "controls": True, "seeds": [0]}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, command):
    """The `dataset` line that the command prints."""
    folder = tmp_path_factory.mktemp("a folder")
    path = write_sweep(folder, methods=["gda"], device="cpu", precision="float32")
    done = command("embed", path, cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")
    assert not (folder / "runs/ledger.jsonl").exists()
    return yaml.safe_load(done.stdout.splitlines()[-1])["dataset"]


def on_file(folder, dataset, **keys):
    folder.mkdir()
    sweep = {key: value for key, value in SMALL.items() if key != "backbones"}
    (path := folder / "sweep.yaml").write_text(yaml.safe_dump(sweep | keys | {"dataset": dataset}))
    return path


@pytest.mark.parametrize("more", [{}, {"shots": 3, "whole_target": True}])
def test_the_file_gives_the_results_of_the_images(dataset, tmp_path, more):
    paths = write_sweep(tmp_path, **KEYS | more), on_file(tmp_path / "b", dataset, **KEYS | more)
    images, file = (pd.read_csv(run_in_process(path).report / "results.csv") for path in paths)
    assert images.accuracy.nunique() > 5
    assert images.iloc[:, 2:].equals(file.iloc[:, 2:])


def test_the_methods_keep_the_published_settings_of_the_embedded_data_set(dataset, tmp_path):
    arrays = dict(np.load(dataset["embeddings"]))
    assert arrays["landa_dataset"] == "digits"
    np.savez(file := tmp_path / "e.npz", **arrays | {"landa_dataset": "mini_domainnet"})
    path = on_file(tmp_path / "b", dataset | {"embeddings": str(file)}, methods=["lads"])
    assert plan(path)[0].defaults["lr"] == 1e-4


def test_another_split_is_refused(dataset, tmp_path):
    with pytest.raises(InputError, match="gives the split"):
        run_in_process(on_file(tmp_path / "b", dataset | {"split_seed": 1}))


def test_embeddings_cannot_be_embedded(tmp_path, capsys):
    assert embed.main([str(write_embedded_sweep(tmp_path)), f"--workdir={tmp_path}"]) == 2
    assert "embedded already" in capsys.readouterr().err
