"""Finding and splitting images. Nothing is decoded, so the test files contain arbitrary bytes."""

import os
import random
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness.data.collection import load_images
from harness.data.read.lists import parse_list
from harness.data.splits import Image, split
from harness.errors import InputError
from harness.pipeline.data_summary import describe, warnings
from harness.reports.results import splits_csv
from harness.spec.dataset import Dataset
from harness.store.digests import file_digests

PROMPTS = {"art": "art of a {}", "real_world": "a photo of a {}"}


def tree(root, counts):
    for folder, count in counts.items():
        (root / folder).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            (root / folder / f"{number:03}.jpg").write_text(f"{folder}{number}")
    return root


@pytest.fixture
def root(tmp_path):
    folders = [
        "Art/Alarm_Clock",
        "Art/TV",
        "Real World/AlarmClock",
        "Real World/Bed",
        "Real World/tv",
    ]
    return tree(tmp_path / "images", dict.fromkeys(folders, 20))


def load(root, needed=PROMPTS, **keys):
    return load_images(Dataset(name="mine", root=root, prompts=PROMPTS, **keys), needed)


def write_lists(folder, root, line, parts):
    for domain, name in [("art", "Art"), ("real_world", "Real World")]:
        files = [path.relative_to(root).as_posix() for path in sorted((root / name).glob("*/*"))]
        for part, chosen in parts.items():
            (folder / f"{domain}_{part}.txt").write_bytes(b"".join(map(line, files[chosen])))
    return {part: str(folder / f"{{domain}}_{part}.txt") for part in parts}


def test_folders_match_in_any_spelling_and_a_missing_class_shifts_no_label(root):
    found = load(root)
    assert found.classes == ("alarm clock", "bed", "tv")
    labels = {(image.domain, image.path.parent.name, image.label) for image in found.images}
    assert labels == {
        ("art", "Alarm_Clock", 0),
        ("art", "TV", 2),
        ("real_world", "AlarmClock", 0),
        ("real_world", "Bed", 1),
        ("real_world", "tv", 2),
    }
    assert (
        "art, “art of a {}”: 28 training and 12 test images. It has no images of bed."
        in describe(found)
    )


def test_stray_files_and_folders_are_ignored(root):
    clean = splits_csv(load(root))
    tree(
        root,
        {
            "raw/x": 1,
            "__MACOSX/Art": 1,
            "Art/.ipynb_checkpoints": 1,
            "Art/TV/.thumbs": 1,
            "Art/empty": 0,
        },
    )
    for name in (
        "README.txt",
        "Art/.DS_Store",
        "Art/cover.jpg",
        "Art/TV/._000.jpg",
        "Art/TV/Thumbs.db",
    ):
        (root / name).write_text(name)
    assert splits_csv(load(root)) == clean


def test_images_with_uppercase_suffixes_or_in_subfolders_are_found(root):
    (root / "Art/TV/extra.JPG").write_text("one")
    tree(root, {"Art/TV/more": 2})
    assert Counter(i.label for i in load(root).images if i.domain == "art") == {0: 20, 2: 23}


def test_a_domains_split_does_not_depend_on_the_scenarios(root):
    alone = load(root, needed=["art"])
    assert alone.classes == load(root).classes
    assert alone.images == tuple(image for image in load(root).images if image.domain == "art")


def test_the_split_depends_on_the_seed_but_not_on_image_content(root):
    parts = [image.part for image in load(root).images]
    assert [image.part for image in load(root, split_seed=1).images] != parts
    for path in root.rglob("*.jpg"):
        path.write_text(f"smaller {path}")
    assert [image.part for image in load(root).images] == parts


@pytest.mark.parametrize("seed", range(20))
def test_split_keeps_proportions_and_handles_tiny_classes_and_duplicates(seed):
    draw = random.Random(seed)
    sizes = {(domain, label): draw.randint(1, 60) for domain in "ab" for label in range(5)}

    def images(content):
        return [
            Image(Path(f"{n}.jpg"), *key, content(key, n), "train")
            for key in sizes
            for n in range(sizes[key])
        ]

    distinct = split(images(lambda key, n: f"{key}{n}"), seed)
    for key, size in sizes.items():
        parts = Counter(image.part for image in distinct if (image.domain, image.label) == key)
        assert parts["test"] == (round(0.3 * size) if size >= 4 else 0)
        assert abs(parts["validation"] - 0.15 * (size - parts["test"])) <= 0.5

    copied = split(images(lambda key, n: str(draw.randrange(200))), seed)
    assert len({(image.digest, image.part) for image in copied}) == len(
        {image.digest for image in copied}
    )
    assert 0.15 < sum(image.part == "test" for image in copied) / len(copied) < 0.45


@pytest.mark.parametrize(
    "line",
    [
        lambda path: f"{path} 7\n".encode(),
        lambda path: f"{path}\t{len(path)} \r\n\r\n".replace("/", "\\").encode(),
        lambda path: f"./{path.replace('Real World', 'Real_World')}\n".encode(),
    ],
    ids=["plain", "windows", "unlabelled-and-respelt"],
)
def test_lists_give_the_split_and_paths_give_the_class(root, tmp_path, line):
    lists = write_lists(
        tmp_path, root, line, {"train": slice(0, None, 2), "test": slice(1, None, 2)}
    )
    found = load(root, lists=lists)
    assert [(i.path, i.label) for i in found.images] == [
        (i.path, i.label) for i in load(root).images
    ]
    assert all((image.part == "test") == (int(image.path.stem) % 2 == 1) for image in found.images)
    assert any(image.part == "validation" for image in found.images)


def test_a_single_list_is_split_as_the_folders_are(root, tmp_path):
    lists = write_lists(tmp_path, root, lambda path: f"{path} 0\n".encode(), {"all": slice(None)})
    assert load(root, lists=lists).images == load(root).images


def test_a_few_missing_files_are_skipped_and_many_stop_the_run(root, tmp_path):
    lists = write_lists(tmp_path, root, lambda path: f"{path} 0\n".encode(), {"all": slice(None)})
    (root / "Art/TV/000.jpg").unlink()
    assert "Art/TV/000.jpg,art,,,skipped: missing," in splits_csv(load(root, lists=lists))
    for number in (1, 2):
        (root / f"Art/TV/00{number}.jpg").unlink()
    with pytest.raises(InputError, match="art: 3 of 40 images cannot be read"):
        load(root, lists=lists)


@pytest.mark.parametrize("seed", range(10))
def test_parse_list_returns_the_paths_as_written(tmp_path, seed):
    draw = random.Random(seed)
    words = ["a", "Real World", "12", "é 3", "x_y", "(1)"]
    paths = ["/".join(draw.choices(words, k=3)) + draw.choice([".jpg", ".PNG"]) for _ in range(30)]
    labels = ["", " 1", "\t22", "   -1 "]
    text = draw.choice(["\n", "\r\n", "\r", "\n\n"]).join(p + draw.choice(labels) for p in paths)
    (path := tmp_path / "list.txt").write_bytes(text.encode(draw.choice(["utf-8", "utf-8-sig"])))
    assert [entry.path for entry in parse_list(path)] == paths


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a/b/c.jpg 1\na/b/d.jpg,2\n", "line 2: expected `domain/class/image.jpg label`"),
        (b"c.jpg\n", "line 1: expected"),
        ("a/b/c.jpg 1".encode("utf-16"), "is not UTF-8 text"),
        (b"\n\n", "names no images"),
    ],
)
def test_a_bad_list_is_refused_with_its_line(tmp_path, content, message):
    (path := tmp_path / "list.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        parse_list(path)


def test_a_file_in_both_lists_is_refused(root, tmp_path):
    lists = write_lists(
        tmp_path, root, lambda p: f"{p} 0\n".encode(), {"train": slice(5), "test": slice(4, 9)}
    )
    with pytest.raises(
        InputError, match=r"line 1: Art/Alarm_Clock/004.jpg is in the train list too"
    ):
        load(root, lists=lists)


def test_a_subset_of_classes_can_be_selected(root):
    assert load(root, classes=["TV", "alarm_clock"]).classes == ("alarm clock", "tv")
    with pytest.raises(InputError, match="no domain has beds; did you mean bed"):
        load(root, classes=["tv", "beds"])


def test_colliding_classes_and_absent_domains_are_refused(root, tmp_path):
    tree(root, {"Art/alarm clock": 1})
    with pytest.raises(InputError, match="Alarm_Clock and alarm clock are the same class"):
        load(root)
    with pytest.raises(InputError, match=r"art, real_world \(its folders: images\)"):
        load(tree(tmp_path / "other", {"images/x": 1}))


def test_a_replaced_file_gets_a_new_digest_and_an_untouched_one_is_not_read(root, monkeypatch):
    paths = sorted(root.rglob("*.jpg"))
    before = file_digests(paths, root)
    paths[0].write_text("something else")
    opened, real_open = [], Path.open
    monkeypatch.setattr(Path, "open", lambda p, *a, **k: opened.append(p) or real_open(p, *a, **k))
    after = file_digests(paths, root)
    assert [path for path in paths if after[path] != before[path]] == [paths[0]]
    assert [path for path in opened if path.suffix == ".jpg"] == [paths[0]]


def test_raw_is_a_class_only_if_in_every_domain_and_a_one_domain_class_warns(root):
    clean = splits_csv(found := load(root))
    assert next(warnings(found)).startswith("mine: only one domain has bed.")
    assert splits_csv(load(tree(root, {"Art/raw": 3}))) == clean
    assert "raw" in load(tree(root, {"Real World/raw": 3})).classes


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ("art/train art/test real_world/train/cat", "test, train are named like splits"),
        ("art/cats art/dogs real_world/cat real_world/dog", r"none of its classes \(cats, dogs\)"),
    ],
)
def test_folders_that_cannot_be_the_classes_are_refused(tmp_path, folders, message):
    with pytest.raises(InputError, match=message):
        load(tree(tmp_path, dict.fromkeys(folders.split(), 5)))


def test_parse_list_skips_stray_files_reports_all_bad_lines_and_limits_size(tmp_path):
    (path := tmp_path / "list.txt").write_text("a/cat/Thumbs.db 0\n.DS_Store\na/cat/1.jpg 0\n")
    assert [entry.number for entry in parse_list(path)] == [3]
    path.write_text("one\na/cat/1.jpg 0\ntwo\n")
    with pytest.raises(InputError, match=r"line 1: .*line 3: "):
        parse_list(path)
    os.truncate(path, 200_000_001)
    with pytest.raises(InputError, match="over 200,000,000 bytes"):
        parse_list(path)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_an_undecodable_file_name_can_be_reported(root):
    (root / "Art/TV" / os.fsdecode(b"bad\xe9.jpg")).symlink_to("nowhere")
    assert "Art/TV/bad?.jpg (cannot be read)" in next(warnings(load(root)))
