"""Downloading one file over HTTP, and behaviour common to all downloads."""

import hashlib
import random
import subprocess
import sys
from dataclasses import replace

import pytest
from loopback import Progress, stored_bytes

from harness.data.downloads.transfer import CHUNK, Remote, download
from harness.errors import InputError

pytestmark = pytest.mark.usefixtures("server")  # blocks all other hosts
CONTENT = random.Random(0).randbytes(6 * CHUNK + 100)


@pytest.fixture
def remote(server):
    server.files["/file"] = CONTENT
    sha256 = hashlib.sha256(CONTENT).hexdigest()
    return Remote(f"{server.url}/file", "get it by hand", len(CONTENT), sha256)


def give_up_after_two_chunks(server, remote, folder):
    server.faults["/file"] = [("cut", 2 * CHUNK), *[("status", 503)] * 3]
    with pytest.raises(InputError, match=f"503.*resumes from byte {2 * CHUNK:,}"):
        download(remote, folder, Progress())
    assert not remote.local_path(folder).exists()
    server.requests.clear()


@pytest.mark.parametrize("sends_length", [True, False])
def test_interrupted_downloads_resume_while_they_make_progress(
    server, remote, tmp_path, sends_length
):
    server.sends_length = sends_length
    server.faults["/file"] = [("cut", CHUNK)] * 5
    progress = Progress()
    assert download(remote, tmp_path, progress).read_bytes() == CONTENT
    assert server.starts("/file") == [n * CHUNK for n in range(6)]
    updates = progress["Downloading file (MB)"]
    assert (updates[0], updates[-1]) == ((0, 1), (1, 1))


def test_a_later_run_resumes_a_failed_download(server, remote, tmp_path):
    give_up_after_two_chunks(server, remote, tmp_path)
    assert remote.remaining(tmp_path) == len(CONTENT) - 2 * CHUNK
    assert download(remote, tmp_path, Progress()).read_bytes() == CONTENT
    assert server.starts("/file") == [2 * CHUNK]


@pytest.mark.parametrize(("ranges", "requests"), [("ignored", 2), ("wrong", 3)])
def test_download_restarts_if_the_server_mishandles_ranges(
    server, remote, tmp_path, ranges, requests
):
    server.ranges, server.faults["/file"] = ranges, [("cut", 2 * CHUNK)]
    unchecked = replace(remote, size=None, sha256=None)
    assert download(unchecked, tmp_path, Progress()).read_bytes() == CONTENT
    assert len(server.requests) == requests


def test_download_fails_if_always_interrupted_at_the_same_byte(server, remote, tmp_path):
    server.ranges, server.faults["/file"] = "ignored", [("cut", CHUNK)] * 10
    with pytest.raises(InputError, match="the connection failed"):
        download(remote, tmp_path, Progress())
    assert len(server.requests) == 4


def test_download_restarts_if_the_remote_file_has_shrunk(server, remote, tmp_path):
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
    server.files["/file"], server.sends_length = served, False
    with pytest.raises(InputError, match=f"/file: {problem}.*get it by hand"):
        download(remote, tmp_path, Progress())
    assert stored_bytes(tmp_path) == 0


def test_a_login_page_does_not_overwrite_a_partial_download(server, remote, tmp_path):
    give_up_after_two_chunks(server, remote, tmp_path)
    server.files["/file"], server.ranges = b"<html>Log in</html>", "ignored"
    with pytest.raises(InputError, match="has 19 bytes, not"):
        download(remote, tmp_path, Progress())
    assert stored_bytes(tmp_path) == 2 * CHUNK


def test_404_is_not_retried(server, tmp_path):
    with pytest.raises(InputError, match="/gone: the server answered 404 Not Found; by hand"):
        download(Remote(f"{server.url}/gone", "by hand"), tmp_path, Progress())
    assert len(server.requests) == 1


def test_no_heavy_library_is_imported_if_nothing_is_pending(server, tmp_path):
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
