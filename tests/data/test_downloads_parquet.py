"""Unpacking Parquet data sets from disk and from a mock hub on loopback."""

import io
import json
import random
import shutil
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from loopback import Progress, stored_bytes, visible_files
from PIL import Image

from harness.data.downloads import PendingDownload
from harness.data.downloads.parquet import ParquetSet
from harness.data.downloads.staging import replace_folder
from harness.data.downloads.transfer import CHUNK
from harness.data.read.templates import read_files
from harness.data.tree import Folder
from harness.errors import InputError
from harness.spec.dataset import Files

pytestmark = pytest.mark.usefixtures("server")  # blocks all other hosts
FIRST, SECOND = "data/train-00000-of-00002.parquet", "data/train-00001-of-00002.parquet"


def parquet(names=None, **columns):
    table = pa.table(columns)
    if names:
        features = {"image": {"_type": "Image"}, "label": {"names": names, "_type": "ClassLabel"}}
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        table = table.replace_schema_metadata(metadata)
    pq.write_table(table, buffer := io.BytesIO(), row_group_size=2)
    return buffer.getvalue()


def from_folder(root, domain):
    return list(read_files(root, Files(path="{domain}/{class}/**"), [domain]))


def noise(seed):
    return random.Random(seed).randbytes(CHUNK)


def picture(kind):
    Image.new("RGB", (4, 4)).save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def shard(domain):
    images = [{"bytes": noise(f"{domain}{n}"), "path": f"{n}.jpg"} for n in range(3)]
    return parquet(["Pen", "Alarm_Clock"], image=images, label=[0, 1, 1], domain=[domain] * 3)


def tree(*domains):
    labels = ("Pen", "Alarm_Clock", "Alarm_Clock")
    return {f"{d}/{c}/{n}.jpg": noise(f"{d}{n}") for d in domains for n, c in enumerate(labels)}


@pytest.fixture
def hub(server):
    files = {FIRST: shard("Art"), SECOND: shard("Real World"), "data/test-0.parquet": shard("Toy")}
    server.publish("lab/set", files | {"README.md": b"A card"})
    return ParquetSet("hf-hub:lab/set", split="train", endpoint=server.url)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data" / "set"


@pytest.fixture
def local(tmp_path):
    def write(content, **options):
        (tmp_path / "set.parquet").write_bytes(content)
        return ParquetSet(str(tmp_path / "set.parquet"), **options)

    return write


def test_a_hub_data_set_is_downloaded_once_and_its_parquet_files_deleted(server, hub, folder):
    size = sum(len(server.files[f"/lfs/{name}"]) for name in (FIRST, SECOND))
    assert hub.pending(folder, []) == [PendingDownload("lab/set", "hf-hub:lab/set", size)]
    hub.fetch(folder, [], progress := Progress())
    assert visible_files(folder) == tree("Art", "Real World")
    assert len(from_folder(Folder(folder), "real_world")) == 3
    assert stored_bytes(folder.parent) < 6 * CHUNK + 1000
    assert progress["Unpacking images"][-1] == (6, 6)

    server.requests.clear()
    assert hub.pending(folder, []) == []
    hub.fetch(folder, [], progress)
    assert server.requests == []


def test_an_interrupted_hub_download_resumes_mid_file(server, hub, folder):
    server.faults[f"/lfs/{SECOND}"] = [("cut", CHUNK), *[("status", 503)] * 3]
    with pytest.raises(InputError, match="run again"):
        hub.fetch(folder, [], Progress())
    assert not folder.exists()
    hub.fetch(folder, [], Progress())
    assert server.starts(f"/lfs/{FIRST}") == [0]
    assert server.starts(f"/lfs/{SECOND}")[-1] == CHUNK
    assert visible_files(folder) == tree("Art", "Real World")


def test_an_interrupted_unpack_exposes_no_files(server, hub, folder):
    def interrupt(done, total):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hub.fetch(folder, [], lambda title: interrupt)
    assert not folder.exists()
    hub.fetch(folder, [], Progress())
    assert visible_files(folder) == tree("Art", "Real World")
    assert server.starts(f"/lfs/{SECOND}") == [0]


def test_a_hub_files_checksum_is_verified(server, hub, folder):
    server.files[f"/lfs/{FIRST}"] = server.files[f"/lfs/{FIRST}"][::-1]
    with pytest.raises(InputError, match=f"{FIRST}: its SHA-256"):
        hub.fetch(folder, [], Progress())


def test_a_missing_column_fails_after_the_first_file_which_is_kept(server, hub, folder):
    with pytest.raises(InputError) as error:
        replace(hub, label="labels", domain="style").fetch(folder, [], Progress())
    assert "no column labels; did you mean label?" in error.value.args[0]
    assert "no column style; choose from image, label, domain" in error.value.args[1]
    assert server.starts(f"/lfs/{SECOND}") == []
    hub.fetch(folder, [], Progress())
    assert server.starts(f"/lfs/{FIRST}") == [0]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"source": "hf-hub:lab/gone"}, "lab/gone: no such data set"),
        ({"source": "hf-hub:a/b/c"}, "expected hf-hub:OWNER/NAME"),
        ({"split": "val"}, "no file is named for the split val; choose one from data/test-0"),
    ],
)
def test_an_unlistable_data_set_has_no_size_and_fetch_says_why(hub, folder, change, problem):
    assert [item.size for item in replace(hub, **change).pending(folder, [])] == [None]
    with pytest.raises(InputError, match=problem):
        replace(hub, **change).fetch(folder, [], Progress())


def test_the_error_for_a_hub_outage_suggests_a_local_copy(server, hub, folder):
    server.faults["/api/datasets/lab/set"] = [("status", 503)]
    with pytest.raises(InputError, match=r"could not be listed.*503.*dataset.root"):
        hub.fetch(folder, [], Progress())


def test_the_error_for_a_gated_data_set_links_to_its_terms(server, hub, folder):
    server.publish("lab/set", {FIRST: shard("Art")}, gated="auto")
    server.faults[f"/lfs/{FIRST}"] = [("status", 401)]
    with pytest.raises(InputError, match=r"401.*accept the terms at .*/datasets/lab/set"):
        hub.fetch(folder, [], Progress())


def test_a_damaged_file_is_deleted_only_if_it_was_downloaded(server, hub, local, folder, tmp_path):
    server.publish("lab/set", {FIRST: shard("Art")[:-100]})
    for source in (hub, local(shard("Art")[:-100])):
        with pytest.raises(InputError, match="cannot be read as Parquet"):
            source.fetch(folder, [], Progress())
    assert stored_bytes(folder.parent) < 1000
    assert (tmp_path / "set.parquet").exists()


def test_a_users_files_are_never_replaced(server, hub, local, folder):
    (folder / "Art" / "Pen").mkdir(parents=True)
    hub.fetch(folder, [], Progress())
    assert server.requests == []
    with pytest.raises(InputError, match="holds Art, where"):
        local(shard("Art")).fetch(folder, [], Progress())
    with pytest.raises(InputError, match="where its images go"):
        ParquetSet(str(folder / "Art")).fetch(folder, [], Progress())
    assert (folder / "Art" / "Pen").is_dir()


def test_images_are_unpacked_again_if_the_source_changes_or_a_domain_is_gone(local, folder):
    source = local(shard("Art"))
    source.fetch(folder, [], Progress())
    assert source.pending(folder, []) == []
    assert replace(source, label="domain").pending(folder, [])
    local(shard("Clipart")).fetch(folder, [], Progress())
    assert visible_files(folder) == tree("Clipart")
    shutil.rmtree(folder / "Clipart")
    source.fetch(folder, [], Progress())
    assert visible_files(folder) == tree("Clipart")


def test_a_folder_of_parquet_files_unpacks_into_a_symlinked_folder(folder, tmp_path):
    (tmp_path / "source" / "train").mkdir(parents=True)
    files = {"train/0.parquet": shard("Art"), "train/._0.parquet": b"x", "b.parquet": shard("Toy")}
    for name, content in files.items():
        (tmp_path / "source" / name).write_bytes(content)
    folder.mkdir(parents=True)
    (link := tmp_path / "link").symlink_to(folder)
    ParquetSet(str(tmp_path / "source")).fetch(link, [], Progress())
    assert visible_files(folder) == tree("Art", "Toy")
    ParquetSet(str(tmp_path / "source"), split="train").fetch(link, [], Progress())
    assert visible_files(folder) == tree("Art")


def test_unnamed_images_get_names_independent_of_row_order(local, folder):
    images, trees = [picture("PNG"), picture("JPEG"), picture("JPEG"), b"no image"], []
    for order in (images, images[::-1]):
        content = parquet(pixels=order, kind=pa.array(["cat"] * 4).dictionary_encode(), d=["a"] * 4)
        local(content, image="pixels", label="kind", domain="d").fetch(folder, [], Progress())
        trees.append(visible_files(folder))
    assert trees[0] == trees[1]
    assert sorted(trees[0].values()) == sorted(images)
    assert {name[-4:] for name, image in trees[0].items() if image == images[0]} == {".png"}
    assert len(from_folder(Folder(folder), "a")) == 4


def test_unsafe_names_stay_inside_the_folder_and_lose_no_image(local, folder, tmp_path):
    paths = ["../../../up.jpg", str(tmp_path / "abs.jpg"), "..\\w.jpg", "a.jpg", "b/A.JPG"]
    paths += [".hidden.jpg", "run.sh", "..", "x" * 300 + ".jpg", "nul\0.jpg", None]
    images = [{"bytes": bytes([n]), "path": path} for n, path in enumerate(paths)]
    labels = ["../../cat"] * (len(paths) - 1) + ["__MACOSX"]
    source = local(parquet(image=images, label=labels, domain=[".."] * len(paths)))
    source.fetch(folder, [], Progress())
    assert all(
        name.startswith("data/set/_/") for name in visible_files(tmp_path).keys() - {"set.parquet"}
    )
    found = [file.path for file in from_folder(Folder(folder), "_")]
    assert sorted(path.read_bytes()[0] for path in found) == list(range(len(paths)))
    assert {"up.jpg", "abs.jpg", "w.jpg", "a.jpg"} <= {path.name for path in found}


@pytest.mark.parametrize(
    ("columns", "problem"),
    [
        ({"label": [[0], [1]]}, "column label holds list"),
        ({"label": [0, -1], "names": ["cat"]}, "row 2: its label is -1"),
        ({"domain": ["a", None]}, "row 2: its domain is None"),
        ({"label": ["a/b", "a:b"]}, "'a/b' and 'a:b' would share the folder a_b"),
        ({"image": ["a.jpg", "b.jpg"]}, "column image holds string"),
        ({"image": [{"bytes": b"x"}, {"path": "b.jpg"}]}, "row 2: image holds no bytes"),
    ],
)
def test_the_error_identifies_unusable_data(local, folder, columns, problem):
    valid = {"image": [b"x", b"y"], "label": ["cat", "dog"], "domain": ["a", "a"]}
    with pytest.raises(InputError, match=f"set.parquet: .*{problem}"):
        local(parquet(**valid | columns)).fetch(folder, [], Progress())
    assert not folder.exists()


@pytest.mark.parametrize(("name", "problem"), [("gone", "no such file"), ("", "no .parquet files")])
def test_a_source_without_parquet_files_is_refused(folder, tmp_path, name, problem):
    with pytest.raises(InputError, match=problem):
        ParquetSet(str(tmp_path / name)).pending(folder, [])


@pytest.mark.parametrize("has_record", [True, False])
def test_refreshing_a_set_deletes_only_the_files_that_it_wrote(local, folder, has_record):
    def write(*names):
        images = [{"bytes": noise(name), "path": name} for name in names]
        columns = {"label": ["pen"] * len(names), "domain": ["art"] * len(names)}
        local(parquet(image=images, **columns)).fetch(folder, (), Progress())

    write("kept.jpg", "dropped.jpg", "edited.jpg")
    mine = {"notes.txt": b"1", "art/pen/mine.jpg": b"2", "night/pen/mine.jpg": b"3"}
    for name, content in (mine | {"art/pen/edited.jpg": b"4"}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    if not has_record:  # as an earlier release left it
        (folder / ".landa-files.json").unlink(missing_ok=True)
    write("kept.jpg", "edited.jpg")
    contents = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    assert {b"1", b"2", b"3", b"4"} <= set(contents)
    assert (contents.count(noise("kept.jpg")), noise("dropped.jpg") in contents) == (
        1,
        not has_record,
    )
    current = {f"art/pen/{name}": noise(name) for name in ("kept.jpg", "edited.jpg")}
    assert visible_files(folder) == current | (mine if has_record else {})


def test_a_linked_folder_is_replaced_where_the_link_leads(tmp_path):
    (real := tmp_path / "disk/art").mkdir(parents=True)
    (link := tmp_path / "art").symlink_to(real)
    for name in ("old.jpg", "new.jpg"):
        with replace_folder(tmp_path, link) as draft:
            (draft / name).write_bytes(b"1")
    assert (link.is_symlink(), visible_files(real)) == (True, {"new.jpg": b"1"})
