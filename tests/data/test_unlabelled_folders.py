"""Folders of unlabelled images, and variants of split names. The images are arbitrary bytes."""

from collections import Counter

import pytest
from test_layouts import build, load

from harness.data.detect.names import kinds_in, variant_kind
from harness.errors import InputError
from harness.pipeline.data_summary import warnings

PETS = ("cat", "dog")


@pytest.mark.parametrize("labelled", ["train", "labeled", "images"])
@pytest.mark.parametrize("spare", ["unlabeled", "to_predict", "unlabelled_images"])
def test_unlabelled_images_beside_the_class_folders_are_passed_over(tmp_path, labelled, spare):
    build(tmp_path, f"{{domain}}/{labelled}/{{label}}", classes=PETS)
    found = load(build(tmp_path, f"{{domain}}/{spare}"))
    assert (found.classes, len(found.images)) == (PETS, 40)
    assert sum(found.passed_over.values()) == 20


@pytest.mark.parametrize("test", ["test1", "test/unknown", "test/images", "test/test"])
def test_a_test_folder_without_classes_is_neither_a_class_nor_the_test_part(tmp_path, test):
    build(tmp_path, "{domain}/{split}/{label}", ("train", "valid"), PETS)
    found = load(build(tmp_path, f"{{domain}}/{test}"))
    assert found.classes == PETS
    assert {i.path.parts[-3] for i in found.images if i.part == "test"} == {"valid"}
    assert sum(found.passed_over.values()) == 20


def test_a_folder_that_looks_unlabelled_can_be_confirmed_as_a_class(tmp_path):
    build(tmp_path, "{domain}/{label}", classes=(*PETS, "unlabeled"))
    assert load(tmp_path).classes == PETS
    assert len(load(tmp_path, classes=[*PETS, "unlabeled"]).classes) == 3


def test_unknown_is_a_class_among_others(tmp_path):
    build(tmp_path, "{domain}/{split}/{label}", ("train", "test"), (*PETS, "unknown"))
    assert load(tmp_path).classes == (*PETS, "unknown")


@pytest.mark.parametrize("splits", [("train_v2", "test_v2"), ("cars_train", "cars_test")])
def test_variants_of_the_split_names_are_an_official_split(tmp_path, splits):
    found = load(build(tmp_path, "{domain}/{split}/{label}", splits, PETS))
    assert found.classes == PETS
    assert {i.path.parts[-3] for i in found.images if i.part == "test"} == {splits[1]}


def test_two_versions_of_a_split_are_refused(tmp_path):
    with pytest.raises(InputError, match="train_v1, train_v2 each hold"):
        load(build(tmp_path, "{domain}/{split}/{label}", ("train_v1", "train_v2"), PETS))


def test_a_class_with_test_images_but_no_training_images_warns(tmp_path):
    build(tmp_path, "{domain}/{split}/{label}", ("train", "test"), PETS)
    found = load(build(tmp_path, "{domain}/test/fox"))
    assert "test images but no training images of fox" in next(warnings(found))


def test_tiny_imagenets_validation_images_are_labelled_by_their_annotations(tmp_path):
    build(tmp_path, "{domain}/train/{label}/images", classes=PETS)
    build(tmp_path, "{domain}/{split}/images", ("val", "test"))
    for domain in ("photo", "sketch"):
        lines = (f"{n}.jpg\t{PETS[n < 3]}\t0\t0\t9\t9\r\n" for n in range(10))
        (tmp_path / domain / "val/val_annotations.txt").write_text("".join(lines))
    found = load(tmp_path)
    assert Counter(i.label for i in found.images if i.part == "test") == {0: 14, 1: 6}
    (tmp_path / "photo/val/val_annotations.txt").write_text("0.jpg cat\n0.jpg dog\n")
    with pytest.raises(InputError, match=r"val_annotations\.txt: rows 1 and 2"):
        load(tmp_path)


def test_only_whole_words_name_a_split():
    assert not any(map(kinds_in, ("latest", "strains", "interval", "contest_labels")))
    assert kinds_in("trainLabels") == {"train"}
    assert kinds_in("train_val") == {"train", "validation"}
    assert [variant_kind(name) for name in ("test_stg1", "train_station")] == ["test", None]
