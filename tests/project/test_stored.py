"""What a released version stored must open whole. The files in stored/ are never made again."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from sweeping import both_pages, run_in_process

import landa
from harness import predict, report
from harness.embeddings.cache import EmbeddingCache, text_key
from harness.export.tracking.runs import identity_of
from harness.labels import unpack
from harness.models.pyfunc import _load_pyfunc

STORED = Path(__file__).parents[1] / "stored" / "format-1"
# A work directory that the sweep command of commit 118a51a wrote.
RELEASED = STORED.with_name("118a51a")
# The rows of the target that its split put in the test part, in the order of the predictions.
TEST_ROWS = [21, 24, 27, 48, 51, 54, 16, 28, 37, 43, 46, 49, 14, 23, 26, 41, 44, 47]


def test_a_ledger_and_manifest_of_format_1_give_the_results_that_they_gave(tmp_path):
    shutil.copytree(STORED / "runs", tmp_path / "runs")
    assert report.main([str(STORED / "sweep.yaml"), "--workdir", str(tmp_path)]) == 0
    for name in ("results.csv", "winners.yaml"):
        assert (tmp_path / "reports/stored" / name).read_text() == (STORED / name).read_text()
    assert (tmp_path / "reports/stored/figures/tsne-1.png").exists()


def test_a_cache_of_format_1_opens(own_cache):
    shutil.copytree(STORED / "cache", own_cache)
    [folder] = own_cache.glob("embeddings-1/*")
    cache = EmbeddingCache(*folder.name.split("-"))
    vectors = cache.gather([text_key("7"), text_key("an outlined 7"), text_key("1")])
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert vectors[0] @ vectors[1] > vectors[2] @ vectors[1]


def test_models_of_format_1_give_the_probabilities_that_they_gave(digits, capsys):
    models = STORED.with_name("model-format-1")
    for name, expected in json.loads((models / "probabilities.json").read_bytes()).items():
        model = landa.load(models / name)
        np.testing.assert_allclose(model.predict_proba(np.eye(model.d)[:3]), expected, atol=1e-4)
    assert predict.main([str(models / "from_a_sweep"), str(digits / "outlined/7")]) == 0
    assert capsys.readouterr().out.count(",7,") > 10


def write_embeddings(path):
    """Write the data set of 118a51a's sweep, and return its arrays.

    Every entry is ±0.25, so rows have unit length exactly, and jobs the same keys on any machine.
    """
    draw = random.Random(0).random

    def rows(style, labels, flipped=0.0):
        codes = [("++++++------", "+++---+++---", "+-+-+--+-+-+")[y] + style for y in labels]
        signs = [[(sign == "+") != (draw() < flipped) for sign in code] for code in codes]
        return np.where(signs, 0.25, -0.25).astype(np.float32)

    arrays = {"classes": np.array(["cat", "dog", "fox"])}
    texts = {"class_text": "++++", "a photo of a {}": "+++-", "the tax code on a {}": "----"}
    for domain, style in {"day": "++--", "studio": "+-+-", "night": "-++-"}.items():
        y = np.arange(60) % 3
        arrays |= {f"{domain}_x": rows(style, y, flipped=0.25), f"{domain}_y": y}
        texts[f"{domain}_text"] = style
    arrays |= {name: rows(style, range(3)) for name, style in texts.items()}
    np.savez(path, **arrays)
    return arrays


@pytest.fixture
def released(tmp_path):
    """A copy of the released work directory, with its data set."""
    shutil.copytree(RELEASED / "runs", tmp_path / "runs")
    shutil.copy(RELEASED / "sweep.yaml", tmp_path)
    write_embeddings(tmp_path / "embeddings.npz")
    return tmp_path


def test_a_released_work_directory_gives_the_report_that_it_gave(released):
    assert report.main([str(released / "sweep.yaml"), "--workdir", str(released)]) == 0
    folder = released / "reports/released"
    for name in ("results.csv", "winners.yaml"):
        assert (folder / name).read_bytes() == (RELEASED / name).read_bytes()
    for name in ("gains", "parameters", "search", "sensitivity", "tsne-1"):
        assert (folder / f"figures/{name}.png").exists()
    assert (folder / "tables.tex").exists()
    tables = both_pages(folder)
    for words in ("LanDA, unrelated prompt", "LanDA, α = 0", "GDA by alpha", "Oracle", "tsne-1"):
        assert words in tables


@pytest.mark.parametrize("method", ["zero-shot-adapted", "gda", "linear-probe", "lads", "landa"])
def test_a_released_model_predicts_what_the_ledger_recorded(method, tmp_path):
    [folder] = RELEASED.glob(f"runs/released/models/{method}-night-*")
    model, arrays = landa.load(folder), write_embeddings(tmp_path / "embeddings.npz")
    records = map(json.loads, (RELEASED / "runs/ledger.jsonl").read_bytes().splitlines())
    [result] = (record for record in records if record["key"] == model.about["ledger_key"])
    predicted, x = unpack(result["predictions"]["night"]), arrays["night_x"][TEST_ROWS]
    accuracy = 100 * np.mean(predicted == arrays["night_y"][TEST_ROWS])
    assert accuracy == pytest.approx(result["accuracy"]["night"])
    assert model.predict(x).tolist() == predicted.tolist()

    flavour = yaml.safe_load((folder / "MLmodel").read_bytes())["flavors"]["python_function"]
    assert flavour["loader_module"] == _load_pyfunc.__module__
    served = _load_pyfunc(str(folder)).predict(x)
    assert served["class"].tolist() == arrays["classes"][predicted].tolist()
    np.testing.assert_allclose(served["probability"], model.predict_proba(x).max(axis=1))


def test_a_released_fit_that_no_longer_matches_its_model_is_fitted_again(released):
    [folder] = released.glob("runs/released/models/gda-*")
    expected = landa.load(folder)
    fit = released / f"runs/.fits/{expected.about['ledger_key']}.safetensors"
    fit.write_bytes(fit.read_bytes()[:-300] + bytes(300))
    run = run_in_process(released / "sweep.yaml", "methods=[gda]", "params=null")
    assert run.trials.jobs_run == 1
    np.testing.assert_allclose(landa.load(folder).classifier.bias, expected.classifier.bias, 1e-4)


def test_a_search_suggests_the_trials_that_the_release_did(released):
    ledger = released / "runs/ledger.jsonl"
    arguments = released / "sweep.yaml", "methods=[gda]", "params=null"
    expected = run_in_process(*arguments).cells["gda"].search
    ledger.write_text("".join(x for x in ledger.open() if '"kind":"suggestion"' not in x))
    found = run_in_process(*arguments).cells["gda"].search
    assert len(found) > 1
    assert [trial.changed for trial in found] == [pytest.approx(t.changed) for t in expected]


def test_a_released_sweep_runs_no_job_again_for_methods_of_the_same_version(released):
    unchanged = "methods={zero_shot_adapted: {}, gda: {curves: {alpha: [0.1, 10]}}}"
    run = run_in_process(released / "sweep.yaml", unchanged, "params=null", "controls=false")
    assert run.trials.jobs_run == 0
    assert "Not calibrated, because an earlier release fitted them (--rerun" in run.tables
    before, after = ((one / "runs/ledger.jsonl").read_bytes() for one in (RELEASED, released))
    assert after.startswith(before)
    assert json.loads(after.removeprefix(before))["members"] == ["zero_shot_adapted", "gda"]
    rows = (run.report / "results.csv").read_bytes().splitlines()
    assert len(rows) > 1
    assert set(rows) <= set((RELEASED / "results.csv").read_bytes().splitlines())


def test_a_work_directory_of_format_2_keeps_its_results_its_models_and_their_versions(tmp_path):
    stored = STORED.with_name("1634e00")  # Its GDA was run again, so its ledger has a withdrawal.
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    write_embeddings(tmp_path / "embeddings.npz")
    assert report.main(["released", "--workdir", str(tmp_path)]) == 0
    for name in ("results.csv", "winners.yaml"):
        assert (tmp_path / "reports/released" / name).read_bytes() == (stored / name).read_bytes()

    run = run_in_process(tmp_path / "sweep.yaml", "selection=held_out_source")
    # Each cell repeats one trial, whose probabilities the recommended model needs.
    assert (run.trials.jobs_run, run.exported.old_models) == (2, [])
    assert run.findings.recommendations[0].held_out_accuracy > 50
    assert (run.report / "results.csv").read_bytes() == (stored / "results.csv").read_bytes()
    assert "last ran this sweep with landa 0.1.0, torch 2.14.1" in run.tables
    for file in stored.glob("runs/released/models/*/*"):
        assert (tmp_path / file.relative_to(stored)).read_bytes() == file.read_bytes()
    assert {folder.name for folder in run.models.values()} == {
        folder.name for folder in stored.glob("runs/released/models/*")
    }
    # The release logged its MLflow runs under these identities.
    identities = {
        "zero_shot_adapted": "03a53a9d1ccbb3c3756cf668f24e3f0f",
        "gda": "8b71d968104eb98144508b331f2d6078",
    }
    assert {label: identity_of(state.cell) for label, state in run.cells.items()} == identities
