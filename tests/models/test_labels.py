"""Class names in prompts, the user's own labels in predictions, and `predict --accuracy`."""

import io
import shutil

import pandas as pd
import pytest
from sweeping import run_in_process, write_sweep

from harness import api, demo, predict
from harness.data.collection import load_images
from harness.spec.dataset import Dataset
from harness.spec.names import as_words

FOLDERS = {"0": "Round_Zero", "4": "-1", "1": "StraightOne", "7": "seven"}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("HerbaceousVegetation", "herbaceous vegetation"),
        ("seaLake", "sea lake"),
        ("USBStick", "usb stick"),
        ("SmartTV", "smart tv"),
        ("Dense_ResidentialArea", "dense residential area"),
        ("CaféÉtoile", "café étoile"),
        *((name, name.lower()) for name in ("TV", "iPod", "DVDs", "T-Shirt", "n01443537")),
    ],
)
def test_a_name_is_divided_into_its_words(name, words):
    assert as_words(name) == words


def test_office_homes_toothbrush_stays_one_word(tmp_path, digits):
    for name, digit in {"ToothBrush": "0", "Alarm_Clock": "1"}.items():
        shutil.copytree(digits / "printed" / digit, tmp_path / "art" / name)
    found = load_images(Dataset(name="office_home", root=tmp_path, prompts={"art": "{}"}), ["art"])
    assert found.classes == ("alarm clock", "toothbrush")


@pytest.fixture(scope="module")
def model(tmp_path_factory, digits):
    folder = tmp_path_factory.mktemp("labels")
    for digit, name in FOLDERS.items():
        shutil.copytree(digits / "printed" / digit, folder / "set/printed" / name)
    prompts = {domain: demo.PROMPTS[domain] for domain in ("printed", "outlined")}
    dataset = {"name": "mine", "root": "set", "prompts": prompts, "class_names": {"seven": "7"}}
    keys = {"scenarios": [{"sources": ["printed"], "target": "outlined"}], "trials": 1}
    path = write_sweep(folder, dataset=dataset, methods={"gda": {"params": {"alpha": 99}}}, **keys)
    return run_in_process(path).models["gda"]


def test_predictions_have_the_users_own_labels(model, digits, capsys):
    paths = [str(min(digits.glob(f"printed/{digit}/*"))) for digit in FOLDERS]
    assert predict.main([str(model), *paths, "--top-k=4"]) == 0
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out), dtype=str)
    names = ["round zero", "-1", "straight one", "7"]
    for suffix in ("", "_1", "_2", "_3", "_4"):
        expected = printed[f"class{suffix}"].map(dict(zip(names, FOLDERS.values(), strict=True)))
        assert printed[f"label{suffix}"].tolist() == expected.tolist()
    assert printed["label"].iloc[[0, -1]].tolist() == ["Round_Zero", "seven"]
    assert list(printed)[:5] == ["path", "class", "probability", "class_1", "probability_1"]
    assert api.load_model(model).predict(paths)["label"].tolist() == printed["label"].tolist()


@pytest.mark.parametrize(
    ("folders", "given", "accuracy"),
    [
        (["seven/new"], "seven/new", None),
        (["seven/new"], "seven/new/0.png", None),
        (["seven/new/StraightOne", "seven/new/other"], "seven/new", None),
        (["seven/StraightOne", "seven/other"], "seven", None),
        (["seven/new"], "seven", "100.00%"),
        (["seven"], "seven/0.png", "100.00%"),
        (["seven/Round_Zero", "seven/seven/more"], "seven", "50.00%"),
    ],
)
def test_accuracy_takes_no_label_from_above_what_was_given(
    model, digits, tmp_path, capsys, folders, given, accuracy
):
    for folder in folders:
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(min(digits.glob("printed/7/*")), tmp_path / folder / "0.png")
    status = predict.main([str(model), str(tmp_path / given), "--accuracy"])
    assert status == (0 if accuracy else 2)
    assert (accuracy or "no class folder") in capsys.readouterr().err
