"""Tests of `landa.fit` on a user's own embeddings, and of saving and loading models."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from synthetic import World

import landa

NAMES = ["ant", "bee", "=cat", "dög", "007"]


@pytest.fixture
def inputs():
    world = World()
    return {
        "sources": {name: world.images(name, 60) for name in "ab"},
        "target": "target",
        "class_text": world.text(),
        "domain_text": {name: world.text(name) for name in ("a", "b", "target")},
        "classes": NAMES,
    }


@pytest.fixture
def saved(inputs, tmp_path):
    model = landa.fit(landa.Landa(epochs=3), **inputs)
    model.save(tmp_path / "model")
    return model, tmp_path / "model"


def test_numpy_input_of_any_dtype_and_norm_matches_unit_tensors(inputs):
    x, _ = World().images("target", 30)
    expected = landa.fit(landa.Landa(epochs=3), **inputs).predict_proba(x)
    inputs["sources"] = {
        name: (7 * images.double().numpy()[::-1][::-1], y.numpy().astype(np.uint8))
        for name, (images, y) in inputs["sources"].items()
    }
    with torch.inference_mode():
        model = landa.fit(
            landa.Landa(epochs=3), **inputs | {"class_text": inputs["class_text"].clone()}
        )
    found = model.predict_proba(x.numpy() / 3)
    assert (type(found), type(expected)) == (np.ndarray, torch.Tensor)
    np.testing.assert_allclose(found, expected, atol=1e-2)
    assert model.predict(x.numpy()).tolist() == found.argmax(axis=1).tolist()


def test_fit_requires_only_the_inputs_that_the_method_reads(inputs):
    model = landa.fit(landa.LinearProbe(probe="converged"), inputs["sources"])
    x, y = inputs["sources"]["a"]
    assert torch.equal(model.predict(x), y)
    assert model.classes == ("0", "1", "2", "3", "4")
    assert landa.fit(landa.M3sda(steps=2), inputs["sources"], unlabelled=x).d == 64


X = np.eye(64)[:4]


@pytest.mark.parametrize(
    ("method", "change", "message"),
    [
        (landa.Landa(), {"domain_text": {}}, r"LanDA needs domain_text\['a'\]"),
        (landa.Landa(), {"class_text": None}, "needs class_text"),
        (landa.Lads(), {}, r"needs prompt_text\['a photo of a {}'\]"),
        (landa.Stem(), {}, "STEM needs unlabelled"),
        (landa.Gda, {}, r"Gda\(\), not the class"),
        (landa.Gda(), {"class_text": X}, "class_text has 4 rows, but there are 5 classes"),
        (landa.Gda(), {"class_text": np.ones((5, 9))}, r"shape \(n, 64\), not \(5, 9\)"),
        (landa.Gda(), {"target": "a"}, "that is not a source"),
        (landa.Gda(), {"sources": {"a": (X, [0, 1, 2, 5])}}, "labels of a should be 4 whole"),
        (landa.Gda(), {"sources": {"a": (X, [0, 1, 2, 2.5])}}, "labels of a should be 4 whole"),
        (landa.Gda(), {"sources": {"a": (X, np.array(list("abcd")))}}, "from 0 to 4"),
        (landa.Gda(), {"sources": {"a": (X * [[1], [1], [np.nan], [1]], [0] * 4)}}, "row 2 of"),
    ],
)
def test_invalid_input_raises_an_error_that_names_it(inputs, method, change, message):
    with pytest.raises(ValueError, match=message):
        landa.fit(method, **inputs | change)


def test_a_saved_model_predicts_as_before(saved):
    (model, folder), (x, _) = saved, World().images("target", 30)
    loaded = landa.load(folder)
    # Use a tolerance, because a matrix product's rounding depends on its operands' memory location.
    torch.testing.assert_close(loaded.predict_proba(x), model.predict_proba(x), atol=1e-6, rtol=0)
    assert torch.equal(loaded.predict(x), model.predict(x))
    assert (loaded.classes, loaded.about["params"]["epochs"]) == (tuple(NAMES), 3)
    assert {path.name for path in folder.iterdir()} == {"model.json", "weights.safetensors"}


@pytest.mark.parametrize(
    ("name", "corrupt", "message"),
    [
        ("weights.safetensors", lambda old: old[:-9], "weights.safetensors is damaged"),
        ("model.json", lambda old: old[:-9], "model.json is damaged"),
        ("model.json", lambda old: b"[]", "not a landa model"),
        ("model.json", lambda old: json.dumps({"format": 99}).encode(), "from a newer landa"),
    ],
)
def test_loading_a_damaged_model_raises(saved, name, corrupt, message):
    (path := saved[1] / name).write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        landa.load(saved[1])


def test_numpy_scalars_work_as_parameters_and_seeds(inputs, tmp_path):
    landa.fit(landa.WiseFt(mix=np.float32(0.25)), **inputs, seed=np.int64(1)).save(tmp_path)
    about = landa.load(tmp_path).about
    assert (about["params"]["mix"], about["seed"]) == (0.25, 1)


def test_a_failed_save_leaves_the_existing_model_intact(saved):
    @dataclass(frozen=True)
    class Wrapped(landa.Classifier):
        network: torch.nn.Module

        def predict_proba(self, x):
            return self.network(x)

    with pytest.raises(ValueError, match="a ReLU cannot be saved"):
        landa.Model(Wrapped(torch.nn.ReLU()), ("a",), 1).save(saved[1])
    assert landa.load(saved[1]).d == 64
