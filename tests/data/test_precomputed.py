"""Tests of a data set that is given as embeddings in a file."""

import json
import random

import numpy as np
import pytest
import torch
from sweeping import SHORT, run_in_process, write_embedded_sweep
from synthetic import World

import landa
from harness import predict
from harness.data import precomputed
from harness.errors import InputError


def on_embeddings(folder, without=(), changed=None, **keys):
    world = World()
    arrays = {"class_text": world.text(), "classes": np.array(list("vwxyz"))}
    for domain in ("a", "b", "target"):
        x, y = world.images(domain, 60)
        arrays |= {
            f"{domain}_x": 3 * x.double(),
            f"{domain}_y": y,
            f"{domain}_text": world.text(domain),
        }
    np.savez(
        folder / "e.npz",
        **{k: v for k, v in (arrays | (changed or {})).items() if k not in without},
    )
    sweep = {
        "name": "given",
        "dataset": {"name": "given", "embeddings": "e.npz"},
        "scenarios": [{"sources": ["a", "b"], "target": "target"}],
        "methods": {"zero_shot_adapted": {}, "landa": SHORT},
        "trials": 2,
        "seeds": [0],
    }
    (path := folder / "sweep.yaml").write_text(json.dumps(sweep | keys))
    return path


def test_precomputed_embeddings_can_be_used_as_a_data_set(tmp_path, capsys, digits):
    done = run_in_process(on_embeddings(tmp_path))
    assert done.cells["zero_shot_adapted"].default[0].accuracy["target"] > 90
    assert "180 images of 5 classes" in done.tables
    assert landa.load(done.models["landa"]).classes == tuple("vwxyz")
    assert predict.main([str(done.models["landa"]), str(digits)]) == 2
    assert "has no backbone for images" in capsys.readouterr().err

    unused = {"a_paths": np.array(["1.jpg"] * 60)}
    blind = run_in_process(on_embeddings(tmp_path, ["target_y"], unused))
    assert blind.use.endswith(".predict(embeddings)")
    texts = ("class_text", "a_text", "b_text", "target_text", "target_x", "target_y")
    textless = run_in_process(on_embeddings(tmp_path, texts, methods=["linear_probe"]))
    assert textless.cells["linear_probe"].tuned[0].accuracy["a"] > 90


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"without": ["b_text"]}, "has no array 'b_text'"),
        ({"without": ["b_y"]}, "a source needs b_x and b_y"),
        ({"without": ["b_x", "b_y"]}, "a source needs b_x"),
        ({"without": ["class_text"]}, "needs text, and precomputed has none"),
        ({"methods": ["lads"]}, "has no array 'a photo of a {}'"),
        ({"backbones": "RN50"}, "backbones: has no use"),
        ({"changed": {"a_y": np.full(60, 5)}}, "a_y should be 60 whole numbers from 0 to 4"),
        ({"changed": {"a_y": np.arange(60) % 5 + 1}}, "holds 5; if they count from 1, subtract 1"),
        ({"changed": {"a_y": np.zeros((60, 5))}}, r"but its shape is \(60, 5\)"),
        ({"changed": {"b_x": np.ones((60, 3))}}, r"b_x should have the shape \(n, 64\)"),
        ({"changed": {"b_x": np.full((60, 64), 1e30)}}, "row 0 of b_x has a length outside"),
        ({"changed": {"b_x": np.full((60, 64), 1e300)}}, "row 0 of b_x has a length outside"),
        ({"changed": {"b_x": np.full((60, 64), 1e-30)}}, "row 0 of b_x has a length outside"),
        ({"changed": {f"d{n}_x": [[1]] for n in range(98)}}, "101 domains; the limit is 100"),
        ({"changed": {"a_text": np.ones((4, 64))}}, "a_text has 4 rows"),
        ({"changed": {"classes": np.array([{}], dtype=object)}}, "should be plain arrays"),
        ({"dataset": {"name": "given", "embeddings": "sweep.yaml"}}, "should be plain arrays"),
    ],
)
def test_bad_embeddings_are_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        run_in_process(on_embeddings(tmp_path, **changes))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_file_is_refused_unless_its_arrays_are_intact(tmp_path, save):
    draw = random.Random(0)
    arrays = {"a_x": np.eye(4), "a_y": np.arange(4), "b_x": np.eye(4), "b_y": np.arange(4)}
    save(clean := tmp_path / "clean.npz", **arrays)
    content, expected, messages = clean.read_bytes(), precomputed.read(clean).images, []
    for position in range(len(content)):
        damaged = bytearray(content)
        damaged[position] ^= 1 << draw.randrange(8)
        (path := tmp_path / f"{position}.npz").write_bytes(damaged)
        try:
            np.testing.assert_equal(precomputed.read(path).images, expected)
        except InputError as error:
            messages.append(str(error))
    assert len(messages) > len(content) / 2
    assert all("is damaged" in message for message in messages)


@pytest.mark.parametrize("shape", [(4, 1), (1, 4)])
def test_labels_can_be_a_column_or_a_row(tmp_path, shape):
    np.savez(path := tmp_path / "e.npz", a_x=np.eye(4), a_y=np.arange(4.0).reshape(shape))
    assert precomputed.read(path).images["a"][1].tolist() == [0, 1, 2, 3]


def test_a_file_from_torch_is_refused_with_the_way_to_convert_it(tmp_path):
    torch.save({"a_x": torch.eye(4), "a_y": torch.arange(4)}, path := tmp_path / "e.pt")
    with pytest.raises(InputError, match=r"written by torch\.save.*numpy\.savez"):
        precomputed.read(path)


@pytest.mark.parametrize(
    ("array", "key", "name"),
    [("RN50", None, "RN50"), (b"RN50", "Mine", "Mine"), (["RN50"], None, "RN50"), (None, None, "")],
)
def test_the_file_or_the_sweep_can_name_the_backbone(tmp_path, array, key, name):
    dataset = {"name": "synthetic", "embeddings": "embeddings.npz", "backbone": key}
    path = write_embedded_sweep(tmp_path, dataset=dataset, methods=["gda", "zero_shot_generic"])
    arrays = dict(np.load(tmp_path / "embeddings.npz")) | ({"backbone": array} if array else {})
    np.savez(tmp_path / "embeddings.npz", **arrays)
    done = run_in_process(path)
    assert f": synthetic{f', {name}' * bool(name)}\n" in done.tables
    assert done.cells["gda"].cell.backbone == (name or "precomputed")
    assert done.use.startswith("landa.load(")
