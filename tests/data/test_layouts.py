"""Split folders, doubtful class folders and unused files. The images are arbitrary bytes."""

import itertools
import re
from collections import Counter

import numpy as np
import pytest
from sweeping import resources_of, write_sweep

from harness.data import precomputed
from harness.data.collection import load_images
from harness.errors import InputError
from harness.pipeline.data_summary import describe, warnings
from harness.spec.dataset import Dataset

PROMPTS = {"photo": "a photo of a {}", "sketch": "a sketch of a {}"}


def build(root, layout, splits=("",), classes=("dog", "train"), domains=PROMPTS):
    """Write ten files to each folder. One class is the vehicle, whose name is also a split's."""
    for domain, split, label in itertools.product(domains, splits, classes):
        folder = root / layout.format(domain=domain, split=split, label=label)
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(10):
            (folder / f"{number}.jpg").write_text(f"{folder}{number}")
    return root


def load(root, **keys):
    return load_images(Dataset(name="mine", root=root, prompts=PROMPTS, **keys), PROMPTS)


@pytest.mark.parametrize(
    "layout",
    [
        "{domain}/{split}/{label}",
        "{domain}/{split}/{split}/{label}",
        "{domain}/images/{split}/{label}",
        "{domain}/{label}/{split}",
        "{split}/{domain}/{label}",
        "unzipped/{split}/images/{domain}/{label}",
        "{domain}_{split}/{label}",
        "{split}-{domain}/{label}",
    ],
)
@pytest.mark.parametrize(
    "splits",
    [("train", "val"), ("Training", "Testing"), ("train_images", "test_images")],
    ids="-".join,
)
def test_split_folders_at_any_level_are_an_official_split(tmp_path_factory, layout, splits):
    found = load(root := build(tmp_path_factory.mktemp("set"), layout, splits))
    assert (found.classes, len(found.images)) == (("dog", "train"), 80)
    for image in found.images:
        assert (image.part == "test") == (splits[1] in str(image.path.relative_to(root)))
    assert any(image.part == "validation" for image in found.images)
    assert "split by its folders." in next(describe(found))
    assert list(warnings(found)) == []


def test_three_splits_are_kept_and_a_folder_that_repeats_them_is_left_out(tmp_path):
    build(tmp_path, "{domain}/{split}/{label}", ("train", "crossval", "test", "full", "extra"))
    found = load(tmp_path)
    parts = {(image.path.parts[-3], image.part) for image in found.images}
    assert parts == {("train", "train"), ("crossval", "validation"), ("test", "test")}
    assert sorted(found.passed_over.values()) == [40, 40]
    assert "such as photo/extra/dog/0.jpg" in next(warnings(found))
    pooled = load(tmp_path, official_split=False)
    assert Counter(image.part for image in pooled.images)["test"] == 36


def test_a_domain_without_an_official_test_part_is_split_by_the_seed(tmp_path):
    plain = load(build(tmp_path / "a", "{domain}/{label}"))
    build(tmp_path / "b", "{domain}/train/{label}")
    build(tmp_path / "b", "sketch/test/{label}")
    mixed = load(tmp_path / "b")
    assert [i.part for i in mixed.images[:20]] == [i.part for i in plain.images[:20]]
    assert "by its folders, and 70/30 per class with seed 0 in photo" in next(describe(mixed))


def test_a_domain_with_only_test_images_cannot_be_a_source(tmp_path):
    build(tmp_path, "d/train/photo/{label}")
    build(tmp_path, "d/test/sketch/{label}")
    dataset = {"name": "mine", "root": "d", "prompts": PROMPTS}
    with pytest.raises(InputError, match=r"no training images of sketch.*official_split: false"):
        resources_of(write_sweep(tmp_path, dataset=dataset, scenarios="leave_one_out"))


def test_domains_can_be_named_like_splits(tmp_path):
    prompts = {"train": "a photo of a {}", "test": "a sketch of a {}"}
    build(tmp_path, "{domain}/{label}", domains=prompts)
    found = load_images(Dataset(name="mine", root=tmp_path, prompts=prompts), prompts)
    assert (len(found.images), found.official) == (40, frozenset())


@pytest.mark.parametrize(
    ("layout", "splits", "message"),
    [
        ("{domain}/{split}", ("train_images", "test_images"), "are named like splits"),
        ("{domain}/{split}", ("train", "test", "unlabelled"), "are named like splits"),
        ("{domain}/{split}/{label}", ("fold1", "fold2"), "each hold the folders dog, train"),
        ("{domain}/{split}/{label}", ("train", "other"), "each hold the folders dog, train"),
    ],
)
def test_splits_are_never_taken_for_classes(tmp_path, layout, splits, message):
    with pytest.raises(InputError, match=message):
        load(build(tmp_path, layout, splits))


def test_each_layout_that_a_refusal_offers_gives_the_classes_that_it_says(tmp_path):
    build(tmp_path, "{domain}/{label}/{split}", ("front", "side"), ("bus", "car", "train"))
    with pytest.raises(InputError) as caught:
        load(tmp_path)
    offers = re.findall(r'"(.+)" if (\w+) is', str(caught.value))
    assert [name for _, name in offers] == ["bus", "front"]
    for layout, name in offers:
        found = load(tmp_path, layout=layout)
        assert (name in found.classes, len(found.images)) == (True, 120)
    assert list(warnings(load(tmp_path, classes=["bus", "car", "train"]))) == []


def test_every_file_is_used_or_counted_by_reason(tmp_path):
    build(tmp_path, "{domain}/{label}", classes=("bus", "car", "dog"))
    build(tmp_path, "photo/raw")
    names = ["cover.jpg", "photo/a.jpg", "photo/car/b.HEIC", "photo/car/c.CR2", "photo/cat/d.cr2"]
    for name in [*names, "photo/car/notes", "sketch/.DS_Store", "sketch/car/.cache/e.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    found = load(tmp_path)
    assert found.passed_over == {
        "that dataset.ignore leaves out": 10,
        "that dataset.layout does not match, such as cover.jpg": 2,
        "with the suffix .cr2": 2,
        "without a suffix": 1,
        "hidden or of the operating system": 2,
    }
    assert "passed over 17 files" in next(warnings(found))
    for own in (found, load(tmp_path, classes=["bus", "car"])):
        files = sum(path.is_file() for path in tmp_path.rglob("*"))
        assert len(own.images) + sum(own.passed_over.values()) == files


def test_hidden_files_are_counted_without_a_warning(tmp_path):
    (build(tmp_path, "{domain}/{label}") / "photo/dog/.DS_Store").touch()
    assert list(warnings(found := load(tmp_path))) == []
    assert "mine: passed over 1 file: 1 hidden or of the operating system." in describe(found)


@pytest.mark.parametrize("classes", [("n01443537", "n01484850"), ("0", "1"), ("c0", "c1")])
def test_class_names_that_are_not_words_warn_until_they_are_named(tmp_path, classes):
    [warning] = warnings(load(build(tmp_path, "{domain}/{label}", classes=classes)))
    assert f"“a photo of a {classes[0]}”. Name the classes in dataset.class_names" in warning
    names = dict(zip(classes, ("goldfish", "shark"), strict=True))
    assert list(warnings(load(tmp_path, class_names=names))) == []


def test_class_names_pair_folders_that_domains_name_differently(tmp_path):
    build(tmp_path, "photo/{label}", classes=("001.boat", "002.dog", "cat"))
    build(tmp_path, "sketch/{label}", classes=("n1", "n2", "n3"))
    with pytest.raises(InputError, match=r"the same names in dataset\.class_names"):
        load(tmp_path)
    names = {"001.boat": "boat", "002.dog": "dog", "n1": "dog", "n2": "Boat", "n3": "cat"}
    found = load(tmp_path, class_names=names)
    assert found.classes == ("boat", "dog", "cat")
    labels = {image.path.parent.name: image.label for image in found.images}
    assert labels == {"001.boat": 0, "n2": 0, "002.dog": 1, "n1": 1, "cat": 2, "n3": 2}
    some = load(tmp_path, class_names=names, classes=["boat", "n1"])
    assert (some.classes, len(some.images)) == (("boat", "dog"), 40)


def test_embeddings_whose_labels_count_from_one_warn_of_the_empty_class(tmp_path):
    x, y = np.eye(8), np.arange(8) % 2 + 1
    np.savez(path := tmp_path / "e.npz", a_x=x, a_y=y, b_x=x, b_y=y)
    found = precomputed.load_rows(Dataset(name="mine", embeddings=path), ["a", "b"], [])
    [warning] = warnings(found)
    assert warning.endswith("the class 0. If the labels count from 1, subtract 1.")
