"""Tests of `init`, which writes a sweep file for a folder of images."""

import json
import shlex
import shutil
from collections import Counter

import pandas as pd
import pytest
from PIL import Image
from sweeping import SHORT, plan, resources_of, run_in_process

from harness import init
from harness.data.detect.prompts import guess_prompts

SOURCES = ["handwritten", "printed", "coloured"]


def test_init_reports_on_a_folder_and_writes_a_sweep_that_runs(
    tmp_path, digits, capsys, monkeypatch
):
    for domain, name in zip(SOURCES, ("no", "Day: light", "007"), strict=True):
        shutil.copytree(digits / domain, tmp_path / "my #data/unzipped" / name)
    (tmp_path / "my #data/notes").mkdir()
    (tmp_path / "my #data/notes/day.txt").touch()
    (tmp_path / "my #data/unzipped/no/3/cut.png").write_bytes(b"\x89PNG")
    monkeypatch.chdir(tmp_path)
    arguments = [
        "my #data",
        "--backbone=tiny-digits",
        "--target=night",
        '--prompt=an "outlined" {}',
    ]
    assert init.main(arguments) == 0
    shown = capsys.readouterr().out
    for text in (
        "600 images of 10 classes",
        "Day: light",
        "no/3/cut.png (not an image)",
        "folders: notes",
    ):
        assert text in shown
    path = tmp_path / shlex.split(shown.splitlines()[-1])[-1]
    done = run_in_process(path, "trials=2", "seeds=[0]", f"params={json.dumps(SHORT['params'])}")
    assert "Which model to use for 007+Day: light+no → night" in done.tables
    assert done.cells["landa"].cell.prompts["night"] == 'an "outlined" {}'
    assert done.cells["text_kernel"].winner.score > 50  # so the recommendation can choose it

    assert init.main(arguments) == 2
    assert "already exists" in capsys.readouterr().err
    assert init.main(["my #data", "--output=other/all.yaml"]) == 0
    assert {cell.target for cell in plan(tmp_path / "other/all.yaml")} == {
        "no",
        "Day: light",
        "007",
    }


def test_init_accepts_a_single_domain_if_a_target_is_given(tmp_path, digits, capsys):
    arguments = [str(digits / "printed"), f"--output={tmp_path}/one.yaml"]
    assert init.main(arguments) == 2
    assert "--target night" in capsys.readouterr().err
    assert init.main([str(tmp_path), *arguments[1:]]) == 2
    assert not any(tmp_path.iterdir())
    assert init.main([*arguments, "--target=sketch"]) == 0
    assert plan(tmp_path / "one.yaml")[0].prompts["sketch"] == "a sketch of a {}"


def test_init_handles_class_subfolders_split_folders_and_image_only_backbones(
    tmp_path, digits, capsys
):
    shutil.copytree(digits / "printed", day := tmp_path / "one/day")
    shutil.copytree(digits / "coloured/0", day / "0/extra")
    options = ["--target=night", "--backbone=timm:resnet18"]
    assert init.main([str(day.parent), *options, f"--output={tmp_path}/a.yaml"]) == 0
    assert [(c.sources, c.label) for c in plan(tmp_path / "a.yaml")] == [(("day",), "linear_probe")]
    shutil.copytree(digits / "coloured", tmp_path / "one/test")
    assert init.main([str(day.parent), *options, f"--output={tmp_path}/b.yaml"]) == 0
    assert "named like a split: test" in capsys.readouterr().out


def pictures(root, paths):
    for number, path in enumerate(paths):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (number % 256, number // 256, 0)).save(root / path, "PNG")


@pytest.fixture
def start(tmp_path, capsys):
    """A function that runs init on the folder `set`, and returns the output and the data set."""

    def start(*options, status=0):
        (output := tmp_path / "sweep.yaml").unlink(missing_ok=True)
        arguments = [str(tmp_path / "set"), "--backbone=tiny-digits", f"--output={output}"]
        assert init.main([*arguments, *options]) == status
        shown = " ".join("".join(capsys.readouterr()).split())
        return shown, None if status else resources_of(output).images["sweep"]

    return start


def fill(
    root, layout, splits=("train", "val"), domains=("photo", "sketch"), classes=("cat", "dog")
):
    folders = {layout.format(d=d, s=s, c=c) for d in domains for s in splits for c in classes}
    pictures(root, [f"set/{folder}/{i}.png" for folder in sorted(folders) for i in range(6)])


@pytest.mark.parametrize(
    "layout", ["{d}/{s}/{c}", "{s}/{d}/{c}", "{d}_{s}/{c}", "{d}/{c}/{s}", "images/{d}/{s}/{c}"]
)
def test_init_finds_the_domains_around_split_folders_and_beside_other_folders(
    tmp_path, start, layout
):
    fill(tmp_path, layout)
    (tmp_path / "set/splits").mkdir()
    (tmp_path / "set/splits/photo.txt").touch()
    for options in ([], ["--target=night"]):
        shown, found = start(*options)
        assert (found.classes, found.official) == (("cat", "dog"), {"photo", "sketch"})
        assert "folders: splits (1 file)" in shown


def test_init_reads_split_folders_of_classes_as_one_domain(tmp_path, start):
    fill(tmp_path, "{s}/{c}", ("train", "valid", "test"))
    assert "has one domain, set." in start(status=2)[0]
    _, found = start("--target=night")
    assert Counter(i.part for i in found.images) == {"train": 12, "validation": 12, "test": 12}
    assert {image.domain for image in start("--target=test")[1].images} == {
        "train",
        "valid",
        "test",
    }


def test_init_passes_over_unlabelled_images_beside_the_split_folders(tmp_path, start):
    fill(tmp_path, "seg_{s}/seg_{s}/{c}", ("train", "test"))
    pictures(tmp_path, ["set/seg_pred/seg_pred/1.png"])
    shown, found = start("--target=night")
    assert (found.classes, found.official) == (("cat", "dog"), {"set"})
    assert "seg_pred (1 file)" in shown


def test_init_makes_a_domain_with_only_test_images_the_target(tmp_path, start):
    fill(tmp_path, "train/{d}/{c}")
    fill(tmp_path, "test/cartoon/{c}")
    start()
    scenarios = {(cell.sources, cell.target) for cell in plan(tmp_path / "sweep.yaml")}
    assert scenarios == {(("photo", "sketch"), "cartoon")}


def test_init_refuses_split_folders_without_classes(tmp_path, start):
    fill(tmp_path, "{s}", ("train_images", "test_images"))
    for options in ([], ["--target=night"]):
        assert "test_images, train_images are named like splits" in start(*options, status=2)[0]


def test_init_reads_heic_and_counts_what_it_passes_over(tmp_path, start):
    fill(tmp_path, "{d}/{c}")
    Image.new("RGB", (32, 32)).save(tmp_path / "set/photo/cat/IMG_1.HEIC")
    pictures(tmp_path, ["set/photo/loose.png", "set/photo/cat/IMG_2.DNG"])
    shown, found = start()
    assert len(found.images) == 25
    assert "such as photo/loose.png, 1 with the suffix .dng" in shown

    for number in range(20):
        (tmp_path / f"set/photo/dog/{number}.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    shown, _ = start(status=2)
    assert "photo: 20 of 33 images cannot be read" in shown
    assert "passed over 2 files" in shown


def test_init_takes_the_labels_of_a_flat_folder_from_its_table(tmp_path, start):
    pictures(tmp_path, [f"set/{part}/{i}.png" for part in ("train", "test") for i in range(16)])
    table = pd.DataFrame({"id": range(16), "animal": ["cat", "dog"] * 8})
    for name in ("train.csv", "sample_submission.csv"):
        table.to_csv(tmp_path / "set" / name, index=False)
    shown, found = start("--target=night")
    assert "path: id" in shown
    assert "label: animal" in shown
    assert "not read: sample_submission.csv" in shown
    assert (found.classes, {i.path.parent.name for i in found.images}) == (
        ("cat", "dog"),
        {"train"},
    )

    table.assign(time=["day"] * 12 + ["night"] * 4).to_csv(path := tmp_path / "set/train.csv")
    assert "--column label=NAME" in start("--target=night", status=2)[0]
    _, found = start("--target=night", f"--table={path}", "--column=label=animal")
    assert Counter(image.domain for image in found.images) == {"day": 12, "night": 4}


def test_init_reads_the_metadata_of_camelyon17(tmp_path, start):
    rows = [(f"00{i // 16}", 0, i, 7, i % 2, i // 16, int(i % 16 > 11)) for i in range(32)]
    columns = ["patient", "node", "x_coord", "y_coord", "tumor", "center", "split"]
    name = "set/patches/patient_{0}_node_{1}/patch_patient_{0}_node_{1}_x_{2}_y_{3}.png"
    pictures(tmp_path, [name.format(*row) for row in rows])
    (table := pd.DataFrame(rows, columns=columns)).to_csv(tmp_path / "set/metadata.csv")
    shown, found = start()
    assert (found.classes, found.official, len(found.images)) == (("0", "1"), {"0", "1"}, 32)
    assert found.spec.prompts["1"] == "a photo of a {} from center 1"
    assert "dataset.class_names" in shown

    table.drop(columns="x_coord").to_csv(tmp_path / "set/metadata.csv")
    shown, _ = start("--target=night")
    assert "These tables are not read: metadata.csv" in shown
    assert "patient 000 node 0, patient 001 node 0 are not plain words" in shown


def test_init_uses_a_table_only_if_the_folders_are_not_its_classes(tmp_path, start):
    fill(tmp_path, "{d}/{c}")
    paths = sorted(str(p.relative_to(tmp_path / "set")) for p in tmp_path.glob("set/*/*/*"))
    table = pd.DataFrame({"path": paths, "label": [int("dog" in path) for path in paths]})
    table.to_csv(tmp_path / "set/labels.csv")
    shown, found = start()
    assert (found.classes, found.spec.table) == (("cat", "dog"), None)
    assert "not read: labels.csv" in shown

    table.assign(label=["old", "young"] * 12).to_csv(tmp_path / "set/labels.csv")
    _, found = start()
    assert (found.classes, list(found.spec.prompts)) == (("old", "young"), ["photo", "sketch"])


def test_guessed_prompts_are_sentences_and_differ():
    expected = {
        "photos": "a photo of a {}",
        "images": "a photo of a {} from images",
        "Sketches": "a sketch of a {}",
        "RealWorld": "a real world photo of a {}",
        "pencil_drawings": "a pencil drawing of a {}",
        "x-rays": "an x-ray of a {}",
        "night-photos": "a photo of a {} at night",
        "day": "a photo of a {} in the daytime",
        "studio_shots": "a studio photo of a {}",
        "outlined": "an outlined photo of a {}",
        "hospital_3": "a photo of a {} from hospital 3",
        "007": "a photo of a {} from domain 007",
    }
    assert guess_prompts(expected) == expected


def write_table(root, name, header, row):
    paths = sorted(path.relative_to(root / "set") for path in root.glob("set/**/*.png"))
    lines = [header, *(row(n, path) for n, path in enumerate(paths))]
    (root / "set" / name).write_text("\n".join(lines))


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("metadata.csv", "path,camera", lambda n, path: f"{path},{'xy'[n % 2]}"),
        ("out.csv", "path,class,probability", lambda n, p: f"{p},{('cat', 'dog')[n % 2]},0.9"),
    ],
)
def test_a_stray_table_does_not_override_the_class_folders(tmp_path, start, name, header, row):
    fill(tmp_path, "{d}/{c}")
    write_table(tmp_path, name, header, row)
    _, found = start()
    assert (found.spec.table, found.classes) == (None, ("cat", "dog"))


def test_a_target_in_another_column_does_not_displace_the_domain_column(tmp_path, start):
    pictures(tmp_path, [f"set/{n}.png" for n in range(48)])

    def row(n, path):
        return f"{path},{('cat', 'dog')[n % 2]},{('photo', 'sketch')[n // 24]},night"

    write_table(tmp_path, "labels.csv", "path,label,domain,time", row)
    assert "--column domain=time" in start("--target=night", status=2)[0]
    table = f"--table={tmp_path}/set/labels.csv"
    _, found = start("--target=night", table, "--column=domain=domain")
    assert {image.domain for image in found.images} == {"photo", "sketch"}


@pytest.mark.parametrize("options", [[], ["--target=sketch"]])
def test_init_reads_a_domain_beside_the_split_folders_of_another(tmp_path, start, options):
    fill(tmp_path, "{s}/photo/{c}", ("train", "test"))
    fill(tmp_path, "sketch/{c}")
    _, found = start(*options)
    assert {image.domain for image in found.images} == {"photo", "sketch"}
    assert (found.classes, found.official) == (("cat", "dog"), {"photo"})
