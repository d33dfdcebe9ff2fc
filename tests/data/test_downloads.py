"""One file over HTTP, and what all downloads share."""

import hashlib
import random
import subprocess
import sys
from dataclasses import replace

import pytest
from loopback import Progress, stored

from harness.data.downloads.transfer import CHUNK, Remote, download
from harness.errors import InputError

pytestmark = pytest.mark.usefixtures("server")  # the only host that can be reached
CONTENT = random.Random(0).randbytes(6 * CHUNK + 100)


@pytest.fixture
def remote(server):
    server.files["/file"] = CONTENT
    sha256 = hashlib.sha256(CONTENT).hexdigest()
    return Remote(f"{server.url}/file", "get it by hand", len(CONTENT), sha256)


def give_up_after_two_chunks(server, remote, folder):
    server.faults["/file"] = [("cut", 2 * CHUNK), *[("status", 503)] * 3]
    with pytest.raises(InputError, match=f"503.*goes on from byte {2 * CHUNK:,}"):
        download(remote, folder, Progress())
    assert not remote.place(folder).exists()
    server.requests.clear()


@pytest.mark.parametrize("tells_length", [True, False])
def test_cuts_are_resumed_for_as_long_as_bytes_arrive(server, remote, tmp_path, tells_length):
    server.tells_length = tells_length
    server.faults["/file"] = [("cut", CHUNK)] * 5
    progress = Progress()
    assert download(remote, tmp_path, progress).read_bytes() == CONTENT
    assert server.starts("/file") == [n * CHUNK for n in range(6)]
    updates = progress["Downloading file (MB)"]
    assert (updates[0], updates[-1]) == ((0, 1), (1, 1))


def test_a_later_run_goes_on_where_the_last_gave_up(server, remote, tmp_path):
    give_up_after_two_chunks(server, remote, tmp_path)
    assert remote.remaining(tmp_path) == len(CONTENT) - 2 * CHUNK
    assert download(remote, tmp_path, Progress()).read_bytes() == CONTENT
    assert server.starts("/file") == [2 * CHUNK]


@pytest.mark.parametrize(("ranges", "requests"), [("ignored", 2), ("wrong", 3)])
def test_a_server_without_sound_ranges_starts_again(server, remote, tmp_path, ranges, requests):
    server.ranges, server.faults["/file"] = ranges, [("cut", 2 * CHUNK)]
    unchecked = replace(remote, size=None, sha256=None)
    assert download(unchecked, tmp_path, Progress()).read_bytes() == CONTENT
    assert len(server.requests) == requests


def test_a_server_that_always_cuts_at_one_place_is_given_up(server, remote, tmp_path):
    server.ranges, server.faults["/file"] = "ignored", [("cut", CHUNK)] * 10
    with pytest.raises(InputError, match="the connection failed"):
        download(remote, tmp_path, Progress())
    assert len(server.requests) == 4


def test_a_file_that_has_shrunk_starts_again(server, remote, tmp_path):
    unchecked = replace(remote, size=None, sha256=None)
    give_up_after_two_chunks(server, unchecked, tmp_path)
    server.files["/file"] = b"short"
    assert download(unchecked, tmp_path, Progress()).read_bytes() == b"short"


@pytest.mark.parametrize(
    ("served", "problem"),
    [(CONTENT[::-1], "its SHA-256 is"), (CONTENT * 2, "is longer than")],
    ids=["other bytes", "more bytes"],
)
def test_wrong_content_is_not_kept(server, remote, tmp_path, served, problem):
    server.files["/file"], server.tells_length = served, False
    with pytest.raises(InputError, match=f"/file: {problem}.*get it by hand"):
        download(remote, tmp_path, Progress())
    assert stored(tmp_path) == 0


def test_a_login_page_does_not_replace_what_has_arrived(server, remote, tmp_path):
    give_up_after_two_chunks(server, remote, tmp_path)
    server.files["/file"], server.ranges = b"<html>Log in</html>", "ignored"
    with pytest.raises(InputError, match="has 19 bytes, not"):
        download(remote, tmp_path, Progress())
    assert stored(tmp_path) == 2 * CHUNK


def test_404_is_not_tried_again(server, tmp_path):
    with pytest.raises(InputError, match="/gone: the server answered 404 Not Found; by hand"):
        download(Remote(f"{server.url}/gone", "by hand"), tmp_path, Progress())
    assert len(server.requests) == 1


def test_no_heavy_library_is_imported_without_work(server, tmp_path):
    (tmp_path / "real" / "dog").mkdir(parents=True)
    script = """
import pathlib, sys
from harness.data.downloads import domainnet, parquet
for download in domainnet.Archives(base_url=sys.argv[2]), parquet.ParquetSet(
    "hf-hub:a/b", endpoint=sys.argv[2]
):
    assert not download.pending(pathlib.Path(sys.argv[1]), ["real"])
assert not {"pyarrow", "requests", "huggingface_hub", "PIL"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path, server.url], check=True, timeout=120)
