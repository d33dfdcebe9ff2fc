"""The built-in sets that come as archives or as the user's copy. Images are arbitrary bytes."""

import io
import json
import tarfile
import zipfile
from collections import Counter
from dataclasses import replace

import pytest
from loopback import Progress, visible_files
from sweeping import resources_of, write_sweep

from harness.data.built_in import CATALOG
from harness.data.downloads.packed import PACKED, TERRA_CLASSES
from harness.errors import InputError
from harness.pipeline.data_summary import describe, warnings


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("LANDA_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


def load(folder, name, **keys):
    path = write_sweep(folder, dataset={"name": name, **keys}, scenarios="leave_one_out")
    return resources_of(path).images[name]


def fill(root, folders):
    for folder in folders:
        (root / folder).mkdir(parents=True)
        for number in range(5):
            (root / folder / f"{number}.jpg").write_text(f"{folder}{number}")


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def serve(server, monkeypatch, name, *contents):
    """Put a data set's archives on the local server, in place of their real addresses."""
    remotes = []
    for remote, content in zip(PACKED[name].remotes, contents, strict=True):
        server.files[f"/{remote.name}"] = content
        remotes.append(replace(remote, url=f"{server.url}/{remote.name}", size=None))
    monkeypatch.setitem(PACKED, name, replace(PACKED[name], remotes=tuple(remotes)))
    return PACKED[name]


def test_every_counted_set_has_a_count_for_each_prompt():
    for known in CATALOG.values():
        assert list(known.counts) in ([], list(known.prompts))


def test_photo_art_50_is_downloaded_and_its_domains_are_read_from_the_file_names(
    tmp_path, data, server, monkeypatch
):
    folders = {"002.american-flag": "american flag", "252.car-side-101": "car", "056.dog": "dog"}
    names = [f"{f}/{f[:3]}{d}_{n:04}.jpg" for f in folders for d in "ap" for n in range(5)]
    files = {f"PhotoArt50-1/{name}": name for name in [*names, "056.dog/056a_0000.txt"]}
    serve(server, monkeypatch, "photo_art_50", zipped(files)).fetch(
        data / "photo_art_50", (), Progress()
    )
    found = load(tmp_path, "photo_art_50")
    assert len(found.images) == 30
    for image in found.images:
        assert image.domain[0] == image.path.name[3]
        assert found.classes[image.label] == folders[image.path.parent.name]


def test_terra_incognita_keeps_its_four_locations_and_ten_classes(
    tmp_path, data, server, monkeypatch
):
    rows = [(place, label) for place in (38, 43, 46, 100, 7) for label in (*TERRA_CLASSES, "car")]
    coco = {
        "categories": [{"id": name, "name": name} for _, name in rows],
        "images": [
            {"id": n, "file_name": f"{n}.jpg", "location": r[0]} for n, r in enumerate(rows)
        ],
        "annotations": [{"image_id": n, "category_id": r[1]} for n, r in enumerate(rows)],
    }
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as tar:
        for number, row in enumerate(rows):
            (member := tarfile.TarInfo(f"all/{number}.jpg")).size = len(str(row))
            tar.addfile(member, io.BytesIO(str(row).encode()))
    labels = zipped({"labels.json": json.dumps(coco)})
    packed = serve(server, monkeypatch, "terra_incognita", labels, buffer.getvalue())
    packed.fetch(data / "terra_incognita", (), Progress())
    found = load(tmp_path, "terra_incognita")
    assert len(found.images) == 40
    for image in found.images:
        assert image.path.read_text() == f"({image.domain[9:]}, '{found.labels[image.label]}')"


@pytest.mark.parametrize("content", [b"<html>Log in</html>", zipped({"README.md": "Moved."})])
def test_a_wrong_archive_leaves_nothing_and_is_fetched_again(data, server, monkeypatch, content):
    folder = data / "photo_art_50"
    with pytest.raises(InputError, match="is damaged"):
        serve(server, monkeypatch, "photo_art_50", content).fetch(folder, (), Progress())
    assert not folder.exists()
    right = zipped({"top/../../1.cat/1a_1.jpg": "image"})
    serve(server, monkeypatch, "photo_art_50", right).fetch(folder, (), Progress())
    assert visible_files(data) == {"photo_art_50/1.cat/1a_1.jpg": b"image"}


def test_aerial6_is_read_from_its_three_originals(tmp_path):
    folders = [files.path.removesuffix("/**") for files in CATALOG["aerial6"].layout]
    fill(tmp_path / "sets", [*folders, "AID/Airport", "RSSCN7/aGrass"])
    found = load(tmp_path, "aerial6", root="sets")
    assert Counter(image.domain for image in found.images) == {
        "aid": 35,
        "rsscn7": 30,
        "ucmerced": 30,
    }
    water = {i.path.parent.name for i in found.images if found.classes[i.label] == "river or lake"}
    assert (len(found.classes), water) == (6, {"River", "Pond", "dRiverLake", "river"})


@pytest.mark.parametrize(
    ("name", "folder"), [("office31", "{}/images/{}"), ("vlcs", "VLCS/{}/full/{}")]
)
def test_a_set_without_an_address_says_where_to_get_it_and_reads_a_copy(tmp_path, name, folder):
    with pytest.raises(InputError, match=r"https://.* --set dataset\.root=FOLDER"):
        load(tmp_path, name)
    fill(
        tmp_path / "copy",
        [folder.format(d.upper(), c) for d in CATALOG[name].prompts for c in "ab"],
    )
    found = load(tmp_path, name, root="copy")
    assert (found.classes, CATALOG[name].credit in next(describe(found))) == (("a", "b"), True)
    assert "is not the whole set" in next(warnings(found))


@pytest.mark.parametrize("name", [name for name, known in CATALOG.items() if known.yields_name])
def test_a_users_own_data_set_may_have_the_same_name(tmp_path, name):
    fill(tmp_path / "mine", [f"{d}/{c}" for d in ("day", "dusk") for c in ("empty", "people")])
    found = load(tmp_path, name, root="mine", prompts={"day": "a {}", "dusk": "one {}"})
    assert (found.classes, len(found.images)) == (("empty", "people"), 20)
    assert (list(warnings(found)), "research" in next(describe(found))) == ([], False)
