"""Tests of the workflow for a user's own data: a target without images, and `predict`."""

import io
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sweeping import SHORT, embed, resources_of, run_in_process, write_sweep

import landa
from harness import demo, predict, report
from harness.errors import InputError
from harness.labels import unpack

SOURCES = ["handwritten", "printed", "coloured"]
METHODS = {
    "zero_shot_generic": {},
    "zero_shot_adapted": {},
    "gda": {},
    "lads": SHORT,
    "landa": SHORT,
}


def own_dataset(digits, folder, domains=SOURCES, **keys):
    for domain in domains:
        shutil.copytree(digits / domain, folder / "photos" / domain)
    return {"name": "mine", "root": "photos", "prompts": dict(demo.PROMPTS)} | keys


def predicted(capsys, *arguments, status=0):
    capsys.readouterr()
    assert predict.main(list(map(str, arguments))) == status
    out, err = capsys.readouterr()
    return pd.read_csv(io.StringIO(out), dtype=str) if out else None, err


@pytest.fixture(scope="module")
def blind(tmp_path_factory, digits):
    folder = tmp_path_factory.mktemp("blind")
    (folder / "photos/outlnied").mkdir(parents=True)
    keys = {"methods": METHODS, "trials": 3, "figures": True, "controls": True}
    return folder, run_in_process(write_sweep(folder, dataset=own_dataset(digits, folder), **keys))


def test_the_report_for_a_target_without_images_explains_the_empty_od_column(blind):
    _, done = blind
    assert "no labelled images of outlined" in done.tables.partition("## ")[0]
    assert "No prompt names the folders outlnied" in done.tables
    lines = done.tables.partition("(ID)")[2].splitlines()
    row = next(line for line in lines if line.startswith("| LanDA "))
    *inside, outside, ext = (text.strip() for text in row.split("|")[2:-1])
    assert (len(inside), outside, ext) == (3, "–", "–")
    assert all("±" in score for score in inside)
    assert set(pd.read_csv(done.report / "results.csv").domain) == set(SOURCES)


def test_the_report_opens_with_the_recommended_model_and_a_working_command(
    blind, digits, capsys, monkeypatch
):
    folder, done = blind
    assert done.cells["zero_shot_generic"].winner.accuracy.keys() == set(SOURCES)
    opening = done.tables.split("\n## ")[1]
    assert opening.startswith("Which model to use")
    assert all(done.cells[label].cell.title in opening for label in METHODS)
    monkeypatch.chdir(folder)
    *_, model, _ = shlex.split(opening.strip().splitlines()[-1])
    assert list(landa.load(model).about["params"]) == list(METHODS)
    found, _ = predicted(capsys, model, digits / "outlined")
    assert len(found) == 200
    assert (found["class"] == [Path(path).parent.name for path in found.path]).mean() > 0.6

    assert report.main(["sweep.yaml"]) == 0
    shown = capsys.readouterr().out
    assert shown.strip().endswith(f"landa predict {folder / model} IMAGES")
    assert "as it last ran" not in shown


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"methods": ["stem"]}, "stem needs images of outlined"),
        ({"selection": "oracle"}, "the oracle needs images of outlined"),
        ({"scenarios": "leave_one_out"}, "no labelled image of outlined.*can only be a target"),
    ],
)
def test_options_that_need_target_images_are_rejected(tmp_path, digits, keys, message):
    with pytest.raises(InputError, match=message):
        resources_of(write_sweep(tmp_path, dataset=own_dataset(digits, tmp_path), **keys))


@pytest.mark.parametrize("label", METHODS)
def test_predict_reproduces_the_predictions_of_the_sweep(blind, capsys, label):
    _, done = blind
    state = done.cells[label]
    images = done.prepared.members[state.cell.inputs.test["handwritten"]]
    paths = [image.path for image in reversed(images)]
    found, err = predicted(capsys, done.models[label], *paths, "--accuracy", "--domain=handwritten")
    result = state.tuned[0].result
    assert list(found.columns) == ["path", "class", "probability", "label"]
    assert (
        found["class"].astype(int).tolist()
        == unpack(result.predictions["handwritten"])[::-1].tolist()
    )
    assert f"Accuracy: {result.accuracy['handwritten']:.2f}%" in err


def test_predict_lists_unreadable_files_and_rejects_bad_input(blind, digits, tmp_path, capsys):
    model = blind[1].models["landa"]
    shutil.copy(next(digits.glob("outlined/7/*")), tmp_path / 'a, "b".PNG')
    (tmp_path / "cut.jpg").write_bytes(b"")
    found, err = predicted(capsys, model, tmp_path, status=1)
    assert found.path.tolist() == [str(tmp_path / 'a, "b".PNG')]
    assert "cut.jpg: skipped (empty)" in err
    for arguments, message in [
        ((model, tmp_path, "--accuracy"), "no class folder"),
        ((model, tmp_path / "gone"), "gone: is not there"),
        ((tmp_path, tmp_path), "is not a saved model"),
        ((model, tmp_path, "--domain=printd"), "did you mean printed"),
    ]:
        found, err = predicted(capsys, *arguments, status=2)
        assert found is None
        assert message in err


def test_predict_follows_links_counts_skipped_files_and_prints_valid_paths(
    blind, digits, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(digits / "outlined/0", folder := tmp_path / "@new/0")
    (folder.parent / "1").symlink_to(digits / "outlined/1")
    (folder / "back").symlink_to(folder.parent)
    (folder / "IMG_1.CR2").touch()
    found, err = predicted(capsys, blind[1].models["gda"], "@new", "--accuracy")
    assert len(found) == sum((tmp_path / path).is_file() for path in found.path) == 40
    assert "skipped files with these suffixes: 1 .CR2" in err


def test_a_backbone_may_move_but_not_change(blind, digits, tmp_path, capsys):
    moved = shutil.copytree(demo.MODEL_FOLDER, tmp_path / "moved")
    arguments = (blind[1].models["gda"], digits / "outlined/7", f"--backbone=local-dir:{moved}")
    assert len(predicted(capsys, *arguments)[0]) == 20
    config = json.loads((moved / "open_clip_config.json").read_text())
    config["preprocess_cfg"]["mean"] = [0, 0, 0]
    (moved / "open_clip_config.json").write_text(json.dumps(config))
    assert "has other weights" in predicted(capsys, *arguments, status=2)[1]


def test_a_deleted_or_truncated_model_is_rebuilt(tmp_path):
    path = write_sweep(tmp_path, methods={"landa": SHORT}, trials=2)
    first = run_in_process(path)
    weights = (first.models["landa"] / "weights.safetensors").read_bytes()
    ledger = (tmp_path / "runs/ledger.jsonl").read_bytes()
    shutil.rmtree(first.models["landa"])
    assert run_in_process(path).trials.jobs_run == 0
    assert (first.models["landa"] / "weights.safetensors").read_bytes() == weights

    shutil.rmtree(first.models["landa"])
    for fit in tmp_path.glob("runs/.fits/*"):
        fit.write_bytes(fit.read_bytes()[:-5])
    again = run_in_process(path).trials
    assert (again.jobs_run, again.changed_models) == (1, [])
    assert (first.models["landa"] / "weights.safetensors").read_bytes() == weights
    assert (tmp_path / "runs/ledger.jsonl").read_bytes() == ledger


def test_prompts_are_averaged_and_renaming_classes_changes_no_label(tmp_path, cluster):
    def texts(prompt, **keys):
        dataset = {"name": "digits", "prompts": {"outlined": prompt}, **keys}
        path = write_sweep(tmp_path, dataset=dataset, methods=["zero_shot_adapted"])
        [cell], blocks = embed(resources_of(path), cluster)
        return blocks[cell.inputs.text["outlined"]]["x"], cell.inputs.test

    (one, test), (other, _) = texts("an outlined {}"), texts(["a printed {}"])
    both, _ = texts(["an outlined {}", "a printed {}"])
    np.testing.assert_allclose(
        both, (one + other) / np.linalg.norm(one + other, axis=1)[:, None], atol=1e-6
    )
    swapped, same = texts("an outlined {}", class_names={"0": "9", "9": "0"})
    assert np.array_equal(swapped, one[[9, *range(1, 9), 0]])
    assert same == test
    merged, _ = texts("an outlined {}", class_names={"0": "9"})
    assert sorted(map(bytes, merged)) == sorted(map(bytes, one[1:]))
    with pytest.raises(InputError, match="no domain has ten"):
        texts("{}", class_names={"ten": "10"})
    with pytest.raises(InputError, match=r"prompts\.outlined: needs \{\}"):
        texts(["a {}", "no place"])


def test_weights_are_stored_once_and_overwriting_a_model_changes_no_other_copy(tmp_path):
    done = run_in_process(write_sweep(tmp_path, methods=["gda"], trials=1))
    [fit], weights = (
        tmp_path.glob("runs/.fits/*.safetensors"),
        done.models["gda"] / "weights.safetensors",
    )
    assert weights.samefile(fit)
    before = fit.read_bytes()
    other = landa.Linear(torch.eye(2), torch.zeros(2))
    landa.Model(other, ("a", "b"), 2).save(done.models["gda"])
    assert fit.read_bytes() == before != weights.read_bytes()
