"""`init` leaves out the thumbnails, masks and annotations that accompany images."""

import re

import pytest
from exports import assert_reads, fill, mask, photograph, small, start
from sweeping import resources_of


@pytest.mark.parametrize(
    ("images", "companions", "draw"),
    [
        ("{d}/{c}/{n}.jpg", "{d}/{c}/@eaDir/{n}.jpg/SYNOPHOTO_THUMB_M.jpg", small),
        ("{d}/{c}/{n}.jpg", "{d}/{c}/.@__thumb/s100{n}.jpg", small),
        ("{d}/{c}/{n}.jpg", "{d}/#recycle/{c}/{n}.jpg", photograph),
        ("{d}/{c}/{n}.jpg", "{d}/{c}/thumbs/{n}.jpg", small),
        ("{d}/{c}/{n}.jpg", "{d}/{c}/_thumbnails/t{i}.jpg", small),
        ("{d}/{c}/{n}.jpg", "{d}/{c}/{n}_thumb.jpg", small),
        ("{d}/{c}/{n}.jpg", "{d}/{c}/tn_{n}.jpg", small),
        ("{d}/{c}/{n}.jpg", "{d}/{c}/{n}-150x150.jpg", small),
        ("{d}/{c}/{n}.jpg", "thumbnails/{d}/{c}/{n}.jpg", small),
        ("{d}/{c}/{c} ({i}).png", "{d}/{c}/{c} ({i})_mask.png", mask),
        ("{d}/{c}/{n}.png", "{d}/{c}/{n}_mask_1.png", mask),
        ("{d}/{c}/{n}.jpg", "{d}/{c}/{n}_segmentation.png", mask),
        ("{d}/{c}/{n}.jpg", "{d}/{c}/mask_{n}.png", mask),
        ("{d}/{c}/{n}.jpg", "{d}/{c}/{n}.seg.png", mask),
        ("{d}/{c}/{n}.jpg", "{d}/{c}/{n}.png", mask),
        ("{d}/{c}/{n}_sat.jpg", "{d}/{c}/{n}_mask.png", mask),
        ("{d}/{c}/a_{n}_leftImg8bit.png", "{d}/{c}/a_{n}_gtFine_labelIds.png", mask),
        ("{d}/{c}/IMD{n}.bmp", "{d}/{c}/IMD{n}_lesion.bmp", mask),
        ("{d}/{c}/{n}.jpg", "{d}/{c}/{n}-scaled.jpg", small),
        ("{d}/{c}/cell{n}.png", "{d}/{c}/cellMask{n}.png", mask),
        ("{d}/{c}/{i}.jpg", "{d}/{c}/mattes/{i}.png", mask),
        ("{d}/JPEGImages/{c}/{i}.jpg", "{d}/SegmentationClass/{c}/{i}.png", mask),
        ("{d}/{c}/img_{n}.png", "{d}/{c}/gt_{n}.png", mask),
        ("{d}/{c}/images/{i}.png", "{d}/{c}/masks/{i}.png", mask),
        ("{d}/images/{c}/{i}.png", "{d}/masks/{c}/{i}.png", mask),
        ("{d}/{c}/{n}.png", "{d}/masks/{n}.png", mask),
        ("{d}/{c}/{i}.png", "{d}/{c}_mask/{i}.png", mask),
        ("{d}/{c}/{i}.png", "{d}/{c} GT/{i}.png", mask),
        ("{d}/{c}/{i}.png", "{d}_masks/{c}/{i}.png", mask),
        ("{d}/{s}/{c}/{i}.png", "{d}/ground_truth/{c}/{i}_mask.png", mask),
        ("{d}/{s}/{c}/{i}.png", "{d}/{s}_masks/{c}/{i}.png", mask),
    ],
)
def test_files_that_accompany_images_are_neither_samples_nor_classes(
    root, images, companions, draw
):
    rows = fill(root, images)
    fill(root, companions, draw)
    assert_reads(start(root), rows, "domain")
    # A sweep file without a description gets the same one.
    text = (path := root.parent / "sweep.yaml").read_text()
    path.write_text(re.sub(r"(?m)^  (layout|ignore):.*\n(  [- ] .*\n)*", "", text))
    assert "layout" not in path.read_text()
    found = resources_of(path).images["sweep"]
    assert {i.path for i in found.images} == {root / own for own in rows.path}


def test_a_tree_of_annotations_beside_the_images_is_left_out(root):
    rows = fill(root, "images/{d}/{c}/{i}.jpg")
    fill(root, "annotations/{d}/{c}/{i}.png", mask)
    assert_reads(start(root), rows, "domain")


@pytest.mark.parametrize("name", ["{i}.jpg", "{c}_{i}.jpg", "{n}.jpg"])
@pytest.mark.parametrize(
    "classes",
    [
        ("mask", "no_mask"),
        ("label", "mask", "thumb", "thumbnail", "toe"),
        ("labels", "maps", "photos"),
    ],
)
def test_a_class_may_be_named_like_a_companion(root, classes, name):
    rows = fill(root, "{d}/{c}/" + name, classes=classes)
    assert_reads(start(root), rows.assign(label=rows.label.str.replace("_", " ")), "domain")
