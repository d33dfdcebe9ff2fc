"""Downloading DomainNet's archives and list files from a loopback server."""

import hashlib
import io
import random
import signal
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from loopback import Progress, stored_bytes, visible_files

from harness.data.built_in import CATALOG
from harness.data.downloads import PendingDownload
from harness.data.downloads.domainnet import ARCHIVES, Archives, ListFiles
from harness.data.downloads.transfer import CHUNK
from harness.errors import InputError

pytestmark = pytest.mark.usefixtures("server")  # blocks all other hosts


def images(domain, classes=("cat", "dog", "The_Mona_Lisa")):
    names = [f"{domain}/{label}/{domain}_{n}.jpg" for label in classes for n in range(2)]
    return {name: random.Random(name).randbytes(CHUNK // 2) for name in names}


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def checksums(server):
    return {
        path[1:]: (len(content), hashlib.sha256(content).hexdigest())
        for path, content in server.files.items()
    }


@pytest.fixture
def archives(server):
    ignored = {"real/": b"", "real/cat/._a.jpg": b"x", "__MACOSX/real/a.jpg": b"x", "README": b"x"}
    server.files["/real.zip"] = zipped(ignored | images("real"))
    server.files["/groundtruth/clipart.zip"] = zipped(images("clipart"))
    return Archives(base_url=server.url, checksums=checksums(server))


@pytest.fixture
def lists(server):
    for domain in ("real", "infograph"):
        for part in ("train", "test"):
            official, mini = f"{domain}/axe/{part}.jpg 0\n", f"{domain}/cat/{part}.jpg 0\r\n"
            server.files[f"/domainnet/txt/{domain}_{part}.txt"] = official.encode()
            server.files[f"/{domain}_{part}_mini.txt"] = mini.encode()
    return ListFiles(True, server.url, server.url, checksums(server))


def test_domains_are_downloaded_once_and_their_archives_deleted(server, archives, tmp_path):
    folder, progress = tmp_path / "set", Progress()
    size = len(server.files["/real.zip"])
    assert archives.pending(folder, ["Real"]) == [
        PendingDownload("real.zip", f"{server.url}/real.zip", size)
    ]
    assert not folder.exists()
    archives.fetch(folder, ["Real"], progress)
    assert visible_files(folder) == images("real")
    assert stored_bytes(tmp_path) < 6 * CHUNK // 2 + 1000
    assert progress["Unpacking real"][-1] == (6, 6)

    assert archives.pending(folder, ["real"]) == []
    archives.fetch(folder, ["real", "clipart"], progress)
    archives.fetch(folder, ["real", "clipart"], progress)
    assert visible_files(folder) == images("real") | images("clipart")
    assert [path for path, _ in server.requests] == ["/real.zip", "/groundtruth/clipart.zip"]


def test_requesting_more_classes_adds_them_to_a_domain(archives, tmp_path):
    cats, dogs = replace(archives, classes=("cat",)), replace(archives, classes=("dog", "absent"))
    cats.fetch(tmp_path, ["real"], Progress())
    assert visible_files(tmp_path) == images("real", ["cat"])
    dogs.fetch(tmp_path, ["real"], Progress())
    assert visible_files(tmp_path) == images("real", ["cat", "dog"])
    assert cats.pending(tmp_path, ["real"]) == dogs.pending(tmp_path, ["real"]) == []
    archives.fetch(tmp_path, ["real"], Progress())
    assert visible_files(tmp_path) == images("real")
    assert cats.pending(tmp_path, ["real"]) == []


def test_a_users_own_domain_is_left_alone_but_an_empty_one_is_filled(archives, tmp_path):
    (tmp_path / "Real" / "cat").mkdir(parents=True)
    (tmp_path / "Real" / "cat" / "mine.jpg").write_bytes(b"mine")
    (tmp_path / "clipart").mkdir()
    archives.fetch(tmp_path, ["real", "clipart"], Progress())
    assert visible_files(tmp_path) == {"Real/cat/mine.jpg": b"mine"} | images("clipart")


def test_a_partial_archive_survives_the_download_of_another(server, archives, tmp_path):
    server.faults["/real.zip"] = [("cut", CHUNK), *[("status", 503)] * 3]
    with pytest.raises(InputError, match="run again"):
        archives.fetch(tmp_path, ["real"], Progress())
    assert visible_files(tmp_path) == {}
    archives.fetch(tmp_path, ["clipart", "real"], Progress())
    assert server.starts("/real.zip")[-1] == CHUNK
    assert visible_files(tmp_path) == images("real") | images("clipart")


def flipped(content):
    return content[:-5000] + bytes([content[-5000] ^ 1]) + content[-4999:]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (flipped(zipped(images("real"))), "Bad CRC-32"),
        (zipped(images("real"))[:-500], "is damaged"),
        (zipped(images("sketch")), "has no images in real/"),
        (zipped(images("real") | {"real/../../../../out.jpg": b"x"}), "unsafe path"),
        (zipped(images("real") | {"real\\..\\out.jpg": b"x"}), "unsafe path"),
    ],
    ids=["flipped bit", "truncated", "other domain", "parent", "backslashes"],
)
def test_a_bad_archive_leaves_no_files(server, archives, tmp_path, content, problem):
    server.files["/real.zip"] = content
    with pytest.raises(InputError, match=f"real.zip: .*{problem}.*dataset.root"):
        replace(archives, checksums={}).fetch(tmp_path / "a" / "set", ["real"], Progress())
    assert visible_files(tmp_path) == {}
    assert stored_bytes(tmp_path) < 1000


def test_an_absolute_member_is_refused(server, archives, tmp_path):
    server.files["/real.zip"] = zipped({str(tmp_path / "out.jpg"): b"x"} | images("real"))
    with pytest.raises(InputError, match="unsafe path"):
        replace(archives, checksums={}).fetch(tmp_path / "set", ["real"], Progress())
    assert visible_files(tmp_path) == {}


def test_an_archives_checksum_is_verified(server, archives, tmp_path):
    server.files["/real.zip"] = flipped(server.files["/real.zip"])
    with pytest.raises(InputError, match="SHA-256"):
        archives.fetch(tmp_path, ["real"], Progress())


def test_a_killed_unpack_exposes_no_files_and_keeps_the_archive(server, archives, tmp_path):
    script = """
import os, pathlib, signal, sys
from harness.data.downloads.domainnet import Archives
def die(done, total):
    if done == 3:
        os.kill(os.getpid(), signal.SIGKILL)
archives = Archives(base_url=sys.argv[1], checksums={})
archives.fetch(pathlib.Path(sys.argv[2]), ["real"], lambda title: die)
"""
    child = subprocess.run([sys.executable, "-c", script, server.url, tmp_path], timeout=120)
    assert child.returncode == -signal.SIGKILL
    assert len(list(tmp_path.rglob("*.jpg"))) == 3
    assert visible_files(tmp_path) == {}
    replace(archives, checksums={}).fetch(tmp_path, ["real"], Progress())
    assert visible_files(tmp_path) == images("real")
    assert len(server.requests) == 1


def test_a_second_caller_waits_and_downloads_nothing(server, archives, tmp_path):
    waiting, second = threading.Event(), []

    def start_second_fetch(title):
        if not second:
            watch = lambda title: lambda done, total: waiting.set()  # noqa: E731
            second.append(pool.submit(archives.fetch, tmp_path, ["real"], watch))
            assert waiting.wait(60)
        return lambda done, total: None

    with ThreadPoolExecutor(1) as pool:
        archives.fetch(tmp_path, ["real"], start_second_fetch)
        second[0].result()
    assert visible_files(tmp_path) == images("real")
    assert len(server.requests) == 1


def test_disk_space_for_all_domains_is_checked_before_any_download(server, archives, tmp_path):
    huge = replace(archives, checksums={**archives.checksums, "real.zip": (10**18, "")})
    with pytest.raises(InputError, match=r"needs 2,000,000,000,000 MB.*LANDA_DATA"):
        huge.fetch(tmp_path, ["clipart", "real"], Progress())
    assert server.requests == []


def test_the_error_names_a_folder_that_cannot_be_created(archives, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"file/set.*Not a directory.*LANDA_DATA"):
        archives.fetch(tmp_path / "file" / "set", ["real"], Progress())


def test_an_unknown_domain_gets_a_suggestion(archives, tmp_path):
    with pytest.raises(InputError, match="no domain scetch; did you mean sketch"):
        archives.pending(tmp_path, ["scetch"])


@pytest.mark.parametrize(("mini", "real"), [(True, "cat/{}.jpg 0\r\n"), (False, "axe/{}.jpg 0\n")])
def test_lists_come_from_sentry_only_where_it_has_them(server, lists, tmp_path, mini, real):
    lists, domains, progress = replace(lists, mini=mini), ["real", "infograph"], Progress()
    assert len(lists.pending(tmp_path, domains)) == 4
    lists.fetch(tmp_path, domains, progress)
    assert visible_files(tmp_path) == {
        f"{domain}_{part}.txt": f"{domain}/{line.format(part)}".encode()
        for domain, line in (("real", real), ("infograph", "axe/{}.jpg 0\n"))
        for part in ("train", "test")
    }
    assert progress["Downloading lists"][-1] == (4, 4)
    assert lists.pending(tmp_path, domains) == []
    lists.fetch(tmp_path, domains, progress)
    assert len(server.requests) == 4


def test_a_user_supplied_list_is_not_replaced(lists, tmp_path):
    (tmp_path / "real_train.txt").write_bytes(b"mine")
    lists.fetch(tmp_path, ["real"], Progress())
    assert visible_files(tmp_path) == {
        "real_train.txt": b"mine",
        "real_test.txt": b"real/cat/test.jpg 0\r\n",
    }


@pytest.mark.parametrize(("checked", "problem"), [(True, "its SHA-256"), (False, "line 1")])
def test_a_wrong_list_is_not_kept(server, lists, tmp_path, checked, problem):
    server.files["/real_train_mini.txt"] = b"<html>Not a list</html>"[:22]
    with pytest.raises(InputError, match=f"_mini.txt: {problem}.*put a copy at .*real_train.txt"):
        (lists if checked else replace(lists, checksums={})).fetch(tmp_path, ["real"], Progress())
    assert visible_files(tmp_path) == {}


def test_every_domainnet_file_has_a_known_size(server, tmp_path):
    downloads = Archives(None, server.url), *(ListFiles(m, server.url, server.url) for m in (0, 1))
    pending = [item for download in downloads for item in download.pending(tmp_path, ARCHIVES)]
    assert len(pending) == 6 + 12 + 12
    assert all(item.size for item in pending)
    assert server.requests == []
    assert len(set(CATALOG["mini_domainnet"].classes)) == 40
