"""Resumable HTTP download of one file, which is verified before it gets its final name.

pooch and huggingface_hub are not used because neither keeps an interrupted process's partial file.
urllib3's Retry is not used because it cannot resume a body that breaks off, which is the usual
failure of a large download, nor show and limit the time spent waiting.
"""

import hashlib
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

from harness.data.downloads import Counter, PendingDownload, Update
from harness.data.downloads.rate_limit import Waiter, requested_wait
from harness.data.downloads.staging import require_space
from harness.errors import InputError
from harness.store.digests import digest

if TYPE_CHECKING:
    import requests

OWN_COPY = "name a copy of your own with --set dataset.root=FOLDER"
CHUNK = 1 << 16  # an interruption loses at most this many bytes
TIMEOUT = 30  # seconds without data from the server
RETRY_DELAYS = (1.0, 4.0)  # seconds to wait after each consecutive attempt without progress


@dataclass(frozen=True)
class Remote:
    """A file to download, with its expected size and checksum if they are known."""

    url: str
    hint: str  # what the user can do if the server does not return the right file
    size: int | None = None
    sha256: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # may contain a token

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def pending(self) -> PendingDownload:
        return PendingDownload(self.name, self.url, self.size)

    def local_path(self, scratch: Path) -> Path:
        """Return the file's path in `scratch`, named by its checksum if that is known.

        This keeps a resumed download from joining two versions of the file.
        """
        return scratch / digest(self.sha256 or self.url)

    def remaining(self, scratch: Path) -> int:
        """Return the number of bytes left to download, or 0 if the size is unknown."""
        path = self.local_path(scratch)
        return max(0, (self.size or 0) - _length(path) - _length(path.with_suffix(".part")))


class _RetryableError(Exception):
    """A failure that may not recur on another attempt."""


class _BusyError(Exception):
    """The server asked the client to wait. The arguments are the status and the seconds."""


def download(remote: Remote, scratch: Path, counter: Counter) -> Path:
    """Download `remote` into `scratch`, resuming a partial file, and return its path."""
    path = remote.local_path(scratch)
    if path.exists():
        return path
    part = path.with_suffix(".part")
    update = counter(f"Downloading {remote.name} (MB)")
    furthest, delays = _length(part), list(RETRY_DELAYS)
    waiter = Waiter(remote.url, remote.hint, counter)
    while not (part.exists() and _length(part) == remote.size):
        try:
            _attempt(remote, part, update)
            break
        except _BusyError as error:
            waiter.wait(*error.args)
        except _RetryableError as error:
            if _length(part) > furthest:
                furthest, delays = _length(part), list(RETRY_DELAYS)
                waiter = Waiter(remote.url, remote.hint, counter)
            elif delays:
                time.sleep(delays.pop(0))
            else:
                raise InputError(
                    f"{remote.url}: {error}; check the connection and run again, which resumes "
                    f"from byte {_length(part):,}, or {remote.hint}"
                ) from None
    if remote.sha256:
        with part.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if found != remote.sha256:
            part.unlink()
            raise InputError(
                f"{remote.url}: its SHA-256 is {found}, not {remote.sha256}, so it was deleted; "
                f"run again, or {remote.hint}"
            )
    return part.replace(path)


def _attempt(remote: Remote, part: Path, update: Update) -> None:
    import requests

    # Disable compression, because ranges and lengths count the bytes as transferred.
    headers = {**remote.headers, "Accept-Encoding": "identity"}
    if have := _length(part):
        headers["Range"] = f"bytes={have}-"
    try:
        with requests.get(remote.url, headers=headers, stream=True, timeout=TIMEOUT) as response:
            done, total = _response_range(remote, response, part)
            if total:
                require_space(part.parent, total - have, remote.name)
            with part.open("ab" if done else "wb") as file:
                for chunk in response.iter_content(CHUNK):
                    done += file.write(chunk)
                    if total and done > total:
                        break
                    update(done // 10**6, math.ceil((total or done) / 1e6))
    except requests.exceptions.SSLError:
        raise _RetryableError("no secure connection could be made") from None
    except requests.RequestException as error:  # its message is a long chain of nested reprs
        raise _RetryableError(f"the connection failed ({type(error).__name__})") from None
    if total and done > total:
        part.unlink()
        raise InputError(f"{remote.url}: is longer than {total:,} bytes; {remote.hint}")
    if total and done < total:
        raise _RetryableError(f"the server stopped after {done:,} of {total:,} bytes")
    update(math.ceil(done / 1e6), math.ceil(done / 1e6))


def _response_range(
    remote: Remote, response: "requests.Response", part: Path
) -> tuple[int, int | None]:
    """Return the offset at which the response starts, and the file's length if it is known."""
    status, headers = response.status_code, response.headers
    answer = f"the server answered {status} {response.reason}"
    if status == HTTPStatus.OK:  # also sent by a server that ignores Range
        length = "" if "Content-Encoding" in headers else headers.get("Content-Length", "")
        start, total = 0, int(length) if length.isdecimal() else None
    elif status in (HTTPStatus.PARTIAL_CONTENT, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
        span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", ""))
        if not span or int(span[1]) != _length(part):
            part.unlink(missing_ok=True)
            raise _RetryableError("the server did not send the range that was asked for")
        start, total = int(span[1]), int(span[2])
    elif seconds := requested_wait(status, headers):
        raise _BusyError(status, seconds)
    elif status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        raise _RetryableError(answer)
    else:
        raise InputError(f"{remote.url}: {answer}; {remote.hint}")
    # Check the size before writing, so that a network's login page cannot overwrite a partial file.
    if total is not None and remote.size not in (None, total):
        raise InputError(
            f"{remote.url}: has {total:,} bytes, not {remote.size:,}; check that no login page "
            f"is intercepting the request, or {remote.hint}"
        )
    return start, remote.size or total


def _length(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
