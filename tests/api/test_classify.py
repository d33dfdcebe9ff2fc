"""Classifying with a saved model, from Python and with the command."""

import io
import shutil
import subprocess
import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import landa
from harness import api, predict


def printed(capsys, *arguments):
    capsys.readouterr()
    assert predict.main(list(map(str, arguments))) == 0
    out, err = capsys.readouterr()
    return pd.read_csv(io.StringIO(out), dtype=str), err


def with_temperature(model_folder, folder, temperature):
    shutil.copytree(model_folder, folder)
    replace(landa.load(folder), temperature=temperature).save(folder)
    return folder


def test_python_and_the_command_agree_for_every_kind_of_input(model_folder, paths, capsys):
    model = api.load_model(model_folder)
    expected, command = model.predict(paths), printed(capsys, model_folder, *paths)[0]
    assert list(expected.columns) == ["class", "probability", "label"]
    assert expected["class"].tolist() == command["class"].tolist()
    np.testing.assert_allclose(
        expected["probability"], command["probability"].astype(float), 0, 1e-4
    )
    opened = [Image.open(path).convert("RGB") for path in paths]
    x = model.backbone.embed_images(paths)
    embeddings = (x, x.astype(float), x.tolist(), list(x), torch.tensor(x), list(torch.tensor(x)))
    for inputs in (pd.Series(paths), opened, np.stack(opened), *embeddings):
        pd.testing.assert_frame_equal(model.predict(inputs), expected)
    for single in (paths[0], io.BytesIO(paths[0].read_bytes()), np.array(opened[0]), x[0], x[:1]):
        pd.testing.assert_frame_equal(model.predict(single), expected[:1])
    for nothing in ([], model.backbone.embed_images([])):
        pd.testing.assert_frame_equal(model.predict(nothing), expected[:0])


def test_an_arrays_type_tells_pixels_from_embeddings(model_folder):
    model = api.load_model(model_folder)
    square = np.random.default_rng(0).integers(1, 256, (model.model.d,) * 2, np.uint8)
    assert len(model.predict(square)) == 1
    assert len(model.predict(square.astype(np.float32))) == model.model.d
    for floats in (np.ones((28, 28, 3)), np.ones((2, 28, 28, 3)), np.ones((5, 7))):
        with pytest.raises(ValueError, match="if these are pixels, convert them to uint8"):
            model.predict(floats)
    with pytest.raises(ValueError, match="pass the table's column"):
        model.predict(pd.DataFrame({"path": ["a.jpg"]}))


def test_probabilities_are_calibrated_and_abstaining_warns_if_they_are_not(
    model_folder, paths, tmp_path, capsys
):
    plain = with_temperature(model_folder, tmp_path / "plain", None)
    cooled = with_temperature(model_folder, tmp_path / "cooled", 4.0)
    expected = api.load_model(plain).predict_proba(paths).astype(float) ** (1 / 4)
    expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(api.load_model(cooled).predict_proba(paths), expected, atol=1e-4)
    table, err = printed(capsys, cooled, *paths, "--min-probability=0.5")
    np.testing.assert_allclose(table["probability"].astype(float), expected.max(axis=1), atol=2e-4)
    assert err == ""
    with warnings.catch_warnings(action="error", category=UserWarning):
        api.load_model(cooled).predict(paths, min_probability=0.5)

    assert "calibrate: true" in printed(capsys, plain, *paths, "--min-probability=0.5")[1]
    with pytest.warns(UserWarning, match="calibrate: true"):
        api.load_model(plain).predict(paths, min_probability=0.5)


def test_top_k_and_abstention_are_printed_and_scored(model_folder, digits, tmp_path, capsys):
    folder = with_temperature(model_folder, tmp_path / "model", 4.0)
    paths, model = sorted(digits.glob("outlined/*/*")), api.load_model(folder)
    probabilities, truth = model.predict_proba(paths), np.array([p.parent.name for p in paths])
    order = np.array(model.classes)[np.argsort(-probabilities, kind="stable")]
    threshold = float(np.median(probabilities.max(axis=1)))
    answered, right = probabilities.max(axis=1) >= threshold, order[:, 0] == truth
    options = ("--top-k=2", f"--min-probability={threshold}", "--accuracy")
    table, err = printed(capsys, folder, digits / "outlined", *options)

    ranked = ["class_1", "probability_1", "class_2", "probability_2"]
    assert list(table.columns) == [
        "path",
        "class",
        "probability",
        *ranked,
        "label",
        "label_1",
        "label_2",
    ]
    assert table[["class_1", "class_2"]].to_numpy().tolist() == order[:, :2].tolist()
    assert table["class"].fillna("").tolist() == np.where(answered, order[:, 0], "").tolist()
    in_top_2, both = (right | (order[:, 1] == truth)).sum(), (right & answered).sum()
    assert right.sum() < in_top_2
    assert err.splitlines() == [
        f"Accuracy: {right.sum() / 2:.2f}% ({right.sum()} of 200)",
        f"Top-2 accuracy: {in_top_2 / 2:.2f}% ({in_top_2} of 200)",
        "Coverage: 50.00% (100 of 200)",
        f"Accuracy when not abstaining: {both:.2f}% ({both} of 100)",
    ]
    ours = model.predict(paths, top_k=2, min_probability=threshold)
    pd.testing.assert_frame_equal(ours.filter(like="class"), table.filter(like="class"))

    table, err = printed(
        capsys, folder, paths[0], "--top-k=99", "--min-probability=1", "--accuracy"
    )
    assert table.filter(like="probability").columns[-1] == "probability_10"
    assert err.splitlines()[-1] == "Coverage: 0.00% (0 of 1)"


@pytest.mark.parametrize(
    ("name", "value"), [("top_k", 0), ("min_probability", 80), ("min_probability", float("nan"))]
)
def test_options_out_of_range_are_refused(model_folder, paths, capsys, name, value):
    flag = "--" + name.replace("_", "-")
    with pytest.raises(SystemExit, match="2"):
        predict.main([model_folder, str(paths[0]), f"{flag}={value}"])
    assert f"{flag} must be" in capsys.readouterr().err
    with pytest.raises(ValueError, match=f"{name} should be"):
        api.load_model(model_folder).predict(paths, **{name: value})


def test_the_command_fills_the_cache_and_then_loads_no_backbone(
    model_folder, paths, own_cache, capsys
):
    api.load_model(model_folder).predict(paths)
    expected, _ = printed(capsys, model_folder, *paths, "--no-cache")
    assert not list(own_cache.glob("embeddings-*"))
    printed(capsys, model_folder, *paths)
    program = (
        "import sys; from harness import predict; predict.main(sys.argv[1:]);"
        "assert not {'open_clip', 'ray'} & sys.modules.keys()"
    )
    command = [sys.executable, "-c", program, model_folder, *paths]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(done.stdout), dtype=str), expected)
