"""Waiting for a server that answers 429 or 503. The waits are counted, and not slept."""

import re
from datetime import datetime, timedelta

import pytest
from loopback import Progress, stored_bytes

from harness.data.downloads import rate_limit
from harness.data.downloads.hub import parquet_files
from harness.data.downloads.rate_limit import requested_wait
from harness.data.downloads.transfer import CHUNK, Remote, download
from harness.errors import InputError

CONTENT = bytes(4 * CHUNK)
LISTING = "/api/datasets/lab/set"


@pytest.fixture(autouse=True)
def slept(monkeypatch):
    monkeypatch.setattr(rate_limit, "sleep", (seconds := []).append)
    return seconds


@pytest.fixture
def remote(server):
    server.files["/file"] = CONTENT
    return Remote(f"{server.url}/file", "get it by hand", len(CONTENT))


@pytest.mark.parametrize(
    ("status", "value", "seconds"),
    [
        (429, " 90 ", 90),
        (503, "90", 90),
        (429, "0", 1),
        (429, "Sun, 06 Nov 1994 08:51:37 GMT", 120),
        (503, "Sunday, 06-Nov-94 08:51:37 GMT", 120),
        (503, "Sun Nov  6 08:51:37 1994", 120),
        (429, "Sun, 06 Nov 1994 08:00:00 GMT", 1),
        (429, "9" * 5000, rate_limit.LONGEST_STATED),
        (429, "soon", 60),
        (429, "-5", 60),
        (503, "", None),
        (500, "90", None),
    ],
    ids=lambda value: str(value)[:32],
)
def test_retry_after_is_read_as_seconds_or_as_a_date_by_the_servers_clock(status, value, seconds):
    headers = {"Retry-After": value, "Date": "Sun, 06 Nov 1994 08:49:37 GMT"}
    assert requested_wait(status, headers) == seconds


def test_a_download_waits_as_long_as_it_is_asked_to_and_shows_it(server, remote, tmp_path, slept):
    server.faults["/file"] = [("wait", (429, "30"))] * 3 + [("wait", (503, "7")), ("status", 429)]
    progress = Progress()
    assert download(remote, tmp_path, progress).read_bytes() == CONTENT
    assert sum(slept) == 3 * 30 + 7 + 60
    shown = progress["Waiting for the server, which answered 503 Service Unavailable (s)"]
    assert shown == [(second, 7) for second in range(8)]


def test_a_wait_past_the_limit_is_not_begun_and_the_error_says_when_to_run_again(
    server, remote, tmp_path, slept
):
    server.faults["/file"] = [("cut", CHUNK), ("wait", (429, "86400"))]
    before = datetime.now()
    with pytest.raises(InputError, match=r"429.*at most 10 minutes.*get it by hand") as error:
        download(remote, tmp_path, Progress())
    when = datetime.fromisoformat(re.search(r"after (\S+ \S+)", str(error.value))[1])
    assert timedelta(hours=22) < when - before < timedelta(hours=26)  # the clocks may change
    assert (slept, stored_bytes(tmp_path)) == ([], CHUNK)


@pytest.mark.parametrize(("value", "total"), [("0", 10), ("250", 500)])
def test_a_server_that_always_asks_for_a_wait_is_given_up(
    server, remote, tmp_path, slept, value, total
):
    server.faults["/file"] = [("wait", (429, value))] * 50
    with pytest.raises(InputError, match="run again after"):
        download(remote, tmp_path, Progress())
    assert sum(slept) == total


def test_the_limit_starts_again_after_progress(server, remote, tmp_path, slept):
    server.faults["/file"] = [("wait", (429, "500")), ("cut", CHUNK)] * 3
    assert download(remote, tmp_path, Progress()).read_bytes() == CONTENT
    assert sum(slept) == 1500


def test_the_hubs_listing_waits_within_the_same_limit(server, slept):
    server.publish("lab/set", {"a.parquet": b"rows"})
    server.faults[LISTING] = [("wait", (429, "20")), ("wait", (503, "5"))]
    assert list(parquet_files("lab/set", server.url, 30, Progress())) == ["a.parquet"]
    assert sum(slept) == 25
    server.faults[LISTING] = [("wait", (429, "3600"))]
    with pytest.raises(InputError, match=r"^\S+/lab/set: the server answered 429.*run again after"):
        parquet_files("lab/set", server.url, 30, Progress())


def test_a_listing_that_cannot_show_a_wait_does_not_wait(server, slept):
    server.faults[LISTING] = [("wait", (429, "20"))]
    with pytest.raises(InputError, match="429"):
        parquet_files("lab/set", server.url, 30)
    assert slept == []
