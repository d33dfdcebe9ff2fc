"""Running a sweep from Python, and the examples of docs/python.md."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from sweeping import SHORT, run_in_process, write_embedded_sweep, write_method, write_sweep

from harness import api, init
from harness.store.ledger import Ledger

PAGE = Path(__file__).parents[2] / "docs/python.md"


def run(path, overrides=None, **options):
    return api.run_sweep(path, overrides, workdir=path.parent, mlflow=False, **options)


def test_results_equal_the_commands_and_each_resumes_the_other(tmp_path, monkeypatch):
    keys = {"trials": 2, "seeds": [0], "device": "cpu", "precision": "float32"}
    for name in ("ours", "theirs"):
        (tmp_path / name).mkdir()
    theirs = run_in_process(write_sweep(tmp_path / "theirs", **keys))
    assert run(tmp_path / "theirs/sweep.yaml").jobs_run == 0

    monkeypatch.setenv("LANDA_CACHE", str(tmp_path / "cache"))
    with torch.inference_mode(), torch.autocast("cpu"):
        ours = run(write_sweep(tmp_path / "ours", **keys))
    assert ours.complete
    assert ours.jobs_run == theirs.trials.jobs_run
    for name in ("results.csv", "winners.yaml"):
        assert (ours.report / name).read_bytes() == (theirs.report / name).read_bytes()
    ledgers = [Ledger(tmp_path / name / "runs/ledger.jsonl") for name in ("ours", "theirs")]
    assert ledgers[0].results.keys() == ledgers[1].results.keys()
    pd.testing.assert_frame_equal(ours.scores, pd.read_csv(ours.report / "results.csv"))
    [folder] = ours.models.query("recommended")["folder"]
    assert Path(folder).name in theirs.use
    score = ours.models.set_index("method")["selection_score"]["landa"]
    assert score == theirs.cells["landa"].winner.score


def test_the_manuals_examples_run_as_a_script_without_ray(tmp_path, digits, own_cache, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for domain, name in {"printed": "day", "coloured": "studio"}.items():
        shutil.copytree(digits / domain, tmp_path / "photos" / name)
    (tmp_path / "new_photos").mkdir()
    shutil.copy(sorted(digits.glob("printed/7/*"))[0], tmp_path / "new_photos/001.jpg")
    assert init.main(["photos", "--target=night", "--prompt=a {}", "--backbone=tiny-digits"]) == 0
    quick = {"trials": 2, "seeds": [0], "figures": False, **SHORT}
    code = "".join(re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL))
    code = code.replace("ViT-B/16", "tiny-digits").replace('{"trials": 5}', repr(quick))
    checks = """
import sys
assert "ray" not in sys.modules
assert similarity.shape == (1, 2) and probabilities.shape == (1, 10)
assert table["class"].tolist() == cautious["class_1"].tolist() == ["7"]
assert set(run.scores["domain"]) == {"day", "studio"}
assert ranking["selection_score"].notna().tolist() == (~ranking["recommended"]).tolist()
assert run.recommended_model().model.about["method"] == "average"
"""
    (tmp_path / "script.py").write_text(code + checks)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "mlflow.db").exists()


def test_a_method_that_hangs_fails_or_crashes_costs_only_its_own_cell(tmp_path, capfd):
    bodies = {
        "hangs": "time.sleep(1000)",
        "fails": "raise KeyError('mine')",
        "crashes": "os._exit(3)",
        "meddles": "print('chatter'); torch.set_default_dtype(torch.float64)",
    }
    methods = {name: write_method(tmp_path / f"{name}.py", body) for name, body in bodies.items()}
    path = write_embedded_sweep(tmp_path, methods=methods | {"gda": {}}, trial_timeout=10)
    children = set(psutil.Process().children())
    with pytest.warns(UserWarning, match="hangs|fails|crashes|exit status 3") as issued:
        results = run(path, progress=False)
    text = " ".join(str(warning.message) for warning in issued)
    for words in ("trial_timeout (10 s)", "KeyError: 'mine'", "exit status 3"):
        assert words in text
    assert not results.complete
    assert set(results.scores["method"]) == {"meddles", "gda"}
    assert torch.get_default_dtype() == torch.float32
    assert set(psutil.Process().children()) <= children
    assert capfd.readouterr().out == ""
    assert "chatter" in (tmp_path / "runs/small/sweep.log").read_text()


def test_names_stay_text_and_overrides_take_python_values(tmp_path):
    path = write_embedded_sweep(tmp_path)
    arrays = dict(np.load(tmp_path / "embeddings.npz"))
    names = {"a": "007", "b": "NA", "target": "-20 °C"}
    for old, new in names.items():
        arrays |= {f"{new}_{part}": arrays.pop(f"{old}_{part}") for part in ("x", "y", "text")}
    np.savez(other := tmp_path / "other.npz", **arrays)
    overrides = {
        "dataset.embeddings": other,
        "scenarios": [{"sources": ("007", "NA"), "target": "-20 °C"}],
        "seeds": np.arange(2),
        "params": {"alpha": 1e-7},
    }
    results = run(path, overrides)
    assert set(results.scores["domain"]) == set(names.values())
    assert set(results.scores["seed"]) == {0, 1}
    assert results.models[["target", "params"]].to_numpy().tolist() == [["-20 °C", {"alpha": 1e-7}]]
    assert len(results.recommended_model().predict(arrays["007_x"])) == 60
    assert run(path, overrides).jobs_run == 0
    assert run(path, overrides, rerun="all").jobs_run == results.jobs_run
    with pytest.raises(api.InputError, match="trails: no such key; did you mean trials"):
        run(path, {"trails": 2})


def test_no_model_is_chosen_if_the_report_recommends_several(tmp_path):
    scenarios = [{"sources": ["a", "b"], "target": name} for name in ("target", "other")]
    path = write_embedded_sweep(tmp_path, scenarios=scenarios)
    arrays = dict(np.load(tmp_path / "embeddings.npz"))
    del arrays["target_x"], arrays["target_y"]
    np.savez(tmp_path / "embeddings.npz", **arrays, other_text=arrays["target_text"])
    with pytest.warns(UserWarning, match="no labelled images"):
        results = run(path)
    assert results.models["recommended"].tolist() == [False, False, True, True]
    with pytest.raises(api.InputError, match="recommends 2 models"):
        results.recommended_model()
    cards = (json.loads(Path(f, "model.json").read_bytes()) for f in results.models["folder"])
    assert [card["about"]["target"] for card in cards] == results.models["target"].tolist()
