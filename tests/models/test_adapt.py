"""Tests of `python -m harness.adapt`, and of TextKernel's saved models."""

import shutil

import mlflow.pyfunc
import numpy as np
import pytest
from sweeping import run_in_process, write_sweep

import landa
from harness import adapt
from harness.models.predictor import Predictor


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    keys = {"methods": ["text_kernel", "text_kernel_em"], "trials": 1, "calibrate": True}
    return run_in_process(write_sweep(tmp_path_factory.mktemp("adapt"), **keys))


def run(capsys, *arguments):
    capsys.readouterr()
    return adapt.main(list(map(str, arguments))), *capsys.readouterr()


def test_the_method_with_target_images_is_set_apart(done):
    before, _, after = done.tables.partition("**With unlabelled target images**")
    assert "| TextKernel " in before
    assert "| TextKernel+EM ‡" in after
    assert "TextKernel+EM" not in before


def test_the_report_says_when_the_method_fell_back(done, tmp_path, digits):
    for folder in [*digits.glob("printed/*"), digits / "outlined/7"]:
        shutil.copytree(folder, tmp_path / "set" / folder.relative_to(digits))
    keys = {"dataset": {"name": "digits", "root": "set"}, "trials": 1, "seeds": [0]}
    keys |= {"scenarios": [{"sources": ["printed"], "target": "outlined"}]}
    path = write_sweep(tmp_path, methods=["text_kernel", "text_kernel_em"], **keys)
    one_class = run_in_process(path)
    plain, adapted = (state.model.result.predictions for state in one_class.cells.values())
    assert adapted == plain
    assert ("fell back" in one_class.tables, "fell back" in done.tables) == (True, False)


def test_the_adapted_model_is_served_and_the_original_is_untouched(
    done, digits, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    model, paths = done.models["text_kernel"], sorted(digits.glob("outlined/*/*.png"))
    files = {path: path.read_bytes() for path in model.iterdir()}
    status, out, err = run(capsys, model, digits / "outlined")
    assert (status, err) == (0, "")
    assert files == {path: path.read_bytes() for path in model.iterdir()}

    x = Predictor(model).backbone.embed_images(paths)
    original, output = landa.load(model), tmp_path / f"{model.name}-adapted"
    expected = original.adapt(np.unique(x, axis=0))
    assert not np.allclose(expected.predict_proba(x), original.predict_proba(x), atol=0.01)
    served = mlflow.pyfunc.load_model(str(output)).predict([str(path) for path in paths])
    assert np.allclose(served.probability, expected.predict_proba(x).max(axis=1), atol=1e-4)
    assert f"The new model is in {output.name}" in out
    assert landa.load(output).temperature == original.temperature


def test_copies_and_unreadable_files_are_left_out_and_few_images_are_flagged(
    done, digits, tmp_path, capsys
):
    (folder := tmp_path / "new").mkdir()
    for number, path in enumerate(sorted(digits.glob("outlined/*/000.png")) * 20):
        shutil.copy(path, folder / f"{number}.png")
    (folder / "empty.jpg").touch()
    for _ in range(2):  # The second run finds the same model there.
        status, out, err = run(
            capsys, done.models["text_kernel"], folder, "--output", tmp_path / "m"
        )
        assert status == 1
        assert out.startswith("Not adapted")
        assert "empty.jpg: skipped" in err
        assert "Warning: There are only 10 unlabelled images for 10 classes" in err


def test_three_of_ten_classes_are_flagged_as_uneven(done, digits, tmp_path, capsys):
    some = digits.glob("*/[012]")
    status, _, err = run(capsys, done.models["text_kernel"], *some, "--output", tmp_path)
    assert status == 0
    assert "Warning: The unlabelled images are uneven" in err


@pytest.mark.parametrize("output", ["the model", "a folder", "a file"])
def test_nothing_else_is_overwritten(done, digits, tmp_path, capsys, output):
    (file := tmp_path / "notes.txt").write_text("mine")
    path = {"the model": done.models["text_kernel"], "a folder": tmp_path, "a file": file}[output]
    status, _, err = run(capsys, done.models["text_kernel"], digits / "outlined", "--output", path)
    assert status == 2
    assert "give another --output" in err


def test_an_adapted_model_is_never_replaced(done, digits, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, other = done.models["text_kernel"], done.models["text_kernel_em"]
    assert run(capsys, model, digits / "outlined")[0] == 0
    [first] = tmp_path.iterdir()
    files = {path: path.read_bytes() for path in first.iterdir()}
    assert run(capsys, other, digits / "outlined", "--output", first)[0] == 2
    assert run(capsys, model, digits / "printed", "--output", first)[0] == 2
    status, out, _ = run(capsys, model, digits / "printed")
    assert (status, f"{first.name}-2" in out) == (0, True)
    assert files == {path: path.read_bytes() for path in first.iterdir()}


def test_only_unreadable_images_is_an_error_that_writes_nothing(done, tmp_path, capsys):
    (tmp_path / "empty.jpg").touch()
    status, _, err = run(capsys, done.models["text_kernel"], tmp_path, "--output", tmp_path / "m")
    assert (status, (tmp_path / "m").exists()) == (2, False)
    assert "none of the images can be read" in err
