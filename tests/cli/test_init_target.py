"""`init` never writes a sweep that trains on the target's images, or on a table's test rows."""

import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from sweeping import resources_of

from harness import init


@pytest.fixture
def rows(tmp_path, digits, monkeypatch):
    """Forty images of two classes, of which every fourth was taken at night."""
    monkeypatch.chdir(tmp_path)
    files = sorted(digits.glob("printed/[01]/*"))
    table = pd.DataFrame({"file": files, "label": ["cat"] * 20 + ["dog"] * 20})
    return table.assign(time=["night", "day", "day", "day"] * 10, camera=["a"] * 25 + ["b"] * 15)


def start(rows, layout, columns, *arguments):
    """Arrange the images, write `columns` as a table, and count the images that init would use."""
    paths = [layout.format(n=n, **row) for n, row in enumerate(rows.to_dict("records"))]
    for path, file in zip(paths, rows.file, strict=True):
        (new := Path("set", path)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, new)
    if columns:
        table = pd.DataFrame({"path": paths} | {name: rows[own] for name, own in columns.items()})
        table.to_csv("set/labels.csv", index=False)
    if init.main(["set", "--target=night", "--backbone=tiny-digits", *arguments]):
        assert not Path("set.yaml").exists()
        return None
    return Counter(image.domain for image in resources_of("set.yaml").images["set"].images)


@pytest.mark.parametrize("column", ["subset", "dataset", "split"])
def test_a_column_that_is_named_like_a_split_may_hold_the_domains(rows, column):
    assert start(rows, "{n}.png", {"label": "label", column: "time"}) == {"day": 30, "night": 10}


def test_a_second_column_that_names_the_target_is_refused_with_advice_that_works(rows, capsys):
    columns = {"label": "label", "domain": "camera", "time": "time"}
    assert start(rows, "{n}.png", columns) is None
    assert "--column domain=time" in capsys.readouterr().err
    advice = ("--table=set/labels.csv", "--column=domain=time")
    assert start(rows, "{n}.png", columns, *advice) == {"day": 30, "night": 10}


@pytest.mark.parametrize(
    ("layout", "columns"),
    [
        ("{label}/{time}/{n}.png", {}),
        ("{camera}/{label}/{time}/{n}.png", {}),
        ("{time}/{n}.png", {"label": "label", "domain": "camera"}),
    ],
)
def test_a_folder_of_the_target_inside_a_source_is_refused(rows, layout, columns):
    assert start(rows.assign(camera=["a", "a", "b"] * 13 + ["b"]), layout, columns) is None


def test_the_target_in_a_table_that_is_not_read_is_not_trained_on(rows):
    cameras = rows.assign(camera=["a", "a", "b"] * 13 + ["b"])
    found = start(cameras, "{camera}/{label}/{n}.png", {"label": "label", "time": "time"})
    assert found in (None, {"day": 30, "night": 10})


def test_the_target_among_too_many_domains_is_refused(rows):
    many = pd.concat([rows] * 4, ignore_index=True)
    many["time"] = many.time.where(many.time == "night", many.index.astype(str))
    assert start(many, "{n}.png", {"label": "label", "domain": "time"}) is None


def test_an_unknown_part_does_not_make_the_test_rows_training_rows(rows):
    parts = rows.assign(part=["train", "train", "test", "spare"] * 10)
    assert start(parts, "{n}.png", {"label": "label", "split": "part"}) == {"set": 30}
    images = resources_of("set.yaml").images["set"].images
    assert {int(i.path.stem) for i in images if i.part == "test"} == set(range(2, 40, 4))


def test_a_class_may_have_the_name_of_a_target_that_has_its_own_folder(rows):
    named = rows.replace({"label": {"dog": "night"}})
    assert start(named, "{time}/{label}/{n}.png", {}) == {"day": 30, "night": 10}
