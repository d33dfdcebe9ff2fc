"""No image is both trained on and scored, and every class of a target is scored."""

import shutil

import numpy as np
import pytest
from PIL import Image
from sweeping import embed, resources_of, run_in_process, write_embedded_sweep, write_sweep

from harness import demo
from harness.errors import InputError
from harness.labels import unpack


def edited(folder, change, **keys):
    """Write a sweep on embeddings, whose arrays `change` has edited."""
    path = write_embedded_sweep(folder, **keys)
    arrays = dict(np.load(folder / "embeddings.npz"))
    change(arrays)
    np.savez(folder / "embeddings.npz", **arrays)
    return path


def copy_rows(arrays, origin, to, rows):
    for kind in "xy":
        own, copied = arrays[f"{to}_{kind}"], arrays[f"{origin}_{kind}"][rows]
        arrays[f"{to}_{kind}"] = np.concatenate([own, copied])


def rows_in(done, names, part=slice(None)):
    blocks = (done.prepared.blocks[name] for name in names)
    return {row.tobytes() for b in blocks for row in b["x"][part(b) if callable(part) else part]}


def test_copies_of_the_target_are_left_out_of_training_and_counted(tmp_path):
    path = edited(tmp_path, lambda a: copy_rows(a, "target", "a", range(40)), whole_target=True)
    done = run_in_process(path)
    inputs = done.cells["gda"].cell.inputs
    trained, scored = rows_in(done, inputs.train.values()), rows_in(done, [inputs.test["target"]])
    assert (len(scored), trained & scored) == (60, set())
    copies = len(rows_in(done, [inputs.test["a"]]) & scored)
    assert f"{40 - copies} in a+b → target" in done.tables


@pytest.mark.parametrize("seed", range(8))
def test_no_job_trains_on_an_image_that_it_scores(tmp_path, seed):
    random, domains = np.random.default_rng(seed), ["a", "b", "target"]

    def tangle(arrays):
        for origin, to in random.choice(domains, (6, 2)):
            copy_rows(arrays, origin, to, random.integers(0, 60, 8))
        for domain in random.choice(domains, 2):
            parts, count = ["train", "validation", "test"], len(arrays[f"{domain}_y"])
            arrays[f"{domain}_split"] = random.choice(parts, count, p=[0.6, 0.2, 0.2])

    keys = {"whole_target": seed % 2 == 0, "shots": [4, "all"], "trials": 2, "seeds": [0, 1]}
    keys |= {"selection": ("oracle", "source_validation")[seed // 4], "calibrate": True}
    done = run_in_process(edited(tmp_path, tangle, **keys))
    for state in done.trials.states:
        for job in map(state.job, state.entries):
            fitted, scored = rows_in(done, job.train.values()), rows_in(done, job.test.values())
            if job.rule == "held_out_source":
                fitted, scored = (rows_in(done, [job.train[source]]) for source in "ab")
            elif job.rule == "source_validation":
                fitted = rows_in(done, job.train.values(), lambda block: ~block["validation"])
                scored = rows_in(done, job.train.values(), lambda block: block["validation"])
            elif job.rule == "oracle":
                scored = rows_in(done, [job.peek])
            assert scored
            assert fitted
            assert not fitted & scored


def test_a_copy_with_the_same_pixels_in_another_format_is_left_out(tmp_path, digits, cluster):
    for domain in ("printed", "outlined"):
        shutil.copytree(digits / domain, tmp_path / "set" / domain)
    for path in digits.glob("outlined/*/00[0-4].png"):
        Image.open(path).save(tmp_path / "set/printed" / path.parent.name / f"c{path.stem}.bmp")
    prompts = {domain: demo.PROMPTS[domain] for domain in ("printed", "outlined")}
    keys = {"dataset": {"name": "mine", "root": "set", "prompts": prompts}, "whole_target": True}
    keys |= {"scenarios": [{"sources": ["printed"], "target": "outlined"}], "methods": ["gda"]}
    [cell], blocks = embed(resources_of(write_sweep(tmp_path, **keys)), cluster)
    trained, scored = (
        blocks[n]["x"] for n in (cell.inputs.train["printed"], cell.inputs.test["outlined"])
    )
    assert (trained @ scored.T).max() < 0.9999


def test_a_source_that_has_only_copies_is_refused(tmp_path):
    def replace_source(arrays):
        arrays["a_x"] = arrays["target_x"]

    with pytest.raises(InputError, match="a has nothing to train on"):
        run_in_process(edited(tmp_path, replace_source, whole_target=True))


def test_identical_images_with_different_labels_are_named_and_not_trained_on(tmp_path):
    def mislabel(arrays):
        copy_rows(arrays, "a", "a", [0])
        arrays["a_y"][-1] = 3
        arrays["a_split"] = np.array(["train"] * 50 + ["test"] * 10 + ["train"])

    done = run_in_process(edited(tmp_path, mislabel))
    assert len(done.prepared.blocks[done.cells["gda"].cell.inputs.train["a"]]["y"]) == 49
    assert "a/0 (0) = a/60 (3)" in done.tables


@pytest.mark.parametrize(
    "names", [("train", "test"), ("Training", "val"), (b"train", b"test")], ids=str
)
def test_the_split_in_a_file_of_embeddings_is_followed(tmp_path, names):
    def divide(arrays):
        arrays["a_split"] = np.repeat(names, [20, 40])

    path = edited(tmp_path, divide, trials=2, selection="source_validation")
    done, x = run_in_process(path), np.load(tmp_path / "embeddings.npz")["a_x"]
    inputs = done.cells["gda"].cell.inputs
    train, test = (done.prepared.blocks[part["a"]] for part in (inputs.train, inputs.test))
    assert sorted((train["x"] @ x.T).argmax(axis=1)) == list(range(20))
    assert (len(test["y"]), train["validation"].sum()) == (40, 5)
    pooled = run_in_process(path, "dataset.official_split=false")
    assert len(unpack(pooled.cells["gda"].cell.inputs.labels["a"])) == 20


def test_a_split_of_numbers_is_refused(tmp_path):
    path = edited(tmp_path, lambda arrays: arrays.update(a_split=np.arange(60) % 2))
    with pytest.raises(InputError, match="a_split should be 60 strings"):
        run_in_process(path)
    assert run_in_process(path, "dataset.official_split=false").cells["gda"].finished


def test_a_targets_small_classes_are_scored_and_are_not_among_its_unlabelled_images(tmp_path):
    def thin_out(arrays):
        kept = (arrays["target_y"] < 2) | (np.arange(60) < 15)  # three images of three classes
        arrays |= {name: arrays[name][kept] for name in ("target_x", "target_y")}

    methods = {"gda": {}, "m3sda": {"params": {"steps": 2}}}
    done = run_in_process(edited(tmp_path, thin_out, methods=methods))
    inputs = done.cells["m3sda"].cell.inputs
    assert np.bincount(unpack(inputs.labels["target"])).tolist() == [4, 4, 3, 3, 3]
    assert len(rows_in(done, [inputs.unlabelled, inputs.test["target"]])) == 33
    assert len(rows_in(done, [inputs.unlabelled])) == 16


def test_the_classes_that_a_score_leaves_out_are_named(tmp_path):
    def hold_out_two_classes(arrays):
        is_test = (arrays["target_y"] < 2) & (np.arange(60) < 30)
        arrays["target_split"] = np.where(is_test, "test", "train")

    done = run_in_process(edited(tmp_path, hold_out_two_classes))
    assert "no test images there: 2, 3, 4." in done.tables.partition("## ")[0]
