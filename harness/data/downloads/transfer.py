"""One file over HTTP: resumed where it was cut, and checked before it gets its name.

Neither pooch nor huggingface_hub keeps the bytes of an interrupted process.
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

from harness.data.downloads import Counter, Update
from harness.data.downloads.staging import require_space
from harness.errors import InputError
from harness.store.digests import digest

if TYPE_CHECKING:
    import requests

CHUNK = 1 << 16  # a cut loses at most this much
TIMEOUT = 30  # seconds of silence
PAUSES = (1.0, 4.0)  # seconds, after each attempt in a row that got no further


@dataclass(frozen=True)
class Remote:
    url: str
    way_out: str  # for when the server does not give the right file
    size: int | None = None
    sha256: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # can hold a token

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def place(self, scratch: Path) -> Path:
        """Named by content where that is known, so that two versions are never joined."""
        return scratch / digest(self.sha256 or self.url)

    def remaining(self, scratch: Path) -> int:
        """The bytes known to be still to come."""
        path = self.place(scratch)
        return max(0, (self.size or 0) - _length(path) - _length(path.with_suffix(".part")))


class _CutError(Exception):
    """A failure that another attempt may get past."""


def download(remote: Remote, scratch: Path, counter: Counter) -> Path:
    """The whole file, in `scratch`."""
    path = remote.place(scratch)
    if path.exists():
        return path
    part = path.with_suffix(".part")
    update = counter(f"Downloading {remote.name} (MB)")
    furthest, pauses = _length(part), list(PAUSES)
    while not (part.exists() and _length(part) == remote.size):
        try:
            _attempt(remote, part, update)
            break
        except _CutError as cut:
            if _length(part) > furthest:
                furthest, pauses = _length(part), list(PAUSES)
            elif pauses:
                time.sleep(pauses.pop(0))
            else:
                raise InputError(
                    f"{remote.url}: {cut}; check the connection and run again, which goes on "
                    f"from byte {_length(part):,}, or {remote.way_out}"
                ) from None
    if remote.sha256:
        with part.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if found != remote.sha256:
            part.unlink()
            raise InputError(
                f"{remote.url}: its SHA-256 is {found}, not {remote.sha256}, so it was deleted; "
                f"run again, or {remote.way_out}"
            )
    return part.replace(path)


def _attempt(remote: Remote, part: Path, update: Update) -> None:
    import requests

    # Ranges and lengths count the bytes on the wire, so those must be the file's own.
    headers = {**remote.headers, "Accept-Encoding": "identity"}
    if held := _length(part):
        headers["Range"] = f"bytes={held}-"
    try:
        with requests.get(remote.url, headers=headers, stream=True, timeout=TIMEOUT) as response:
            done, total = _extent(remote, response, part)
            if total:
                require_space(part.parent, total - held, remote.name)
            with part.open("ab" if done else "wb") as file:
                for chunk in response.iter_content(CHUNK):
                    done += file.write(chunk)
                    if total and done > total:
                        break
                    update(done // 10**6, math.ceil((total or done) / 1e6))
    except requests.exceptions.SSLError:
        raise _CutError("no secure connection could be made") from None
    except requests.RequestException as error:  # its own text is a page of nested reprs
        raise _CutError(f"the connection failed ({type(error).__name__})") from None
    if total and done > total:
        part.unlink()
        raise InputError(f"{remote.url}: is longer than {total:,} bytes; {remote.way_out}")
    if total and done < total:
        raise _CutError(f"the server stopped after {done:,} of {total:,} bytes")
    update(math.ceil(done / 1e6), math.ceil(done / 1e6))


def _extent(remote: Remote, response: "requests.Response", part: Path) -> tuple[int, int | None]:
    """Where in the file the response starts, and the file's length if anyone knows it."""
    status, headers = response.status_code, response.headers
    answer = f"the server answered {status} {response.reason}"
    if status == HTTPStatus.OK:  # also from a server that ignores Range
        length = "" if "Content-Encoding" in headers else headers.get("Content-Length", "")
        start, total = 0, int(length) if length.isdecimal() else None
    elif status in (HTTPStatus.PARTIAL_CONTENT, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
        span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", ""))
        if not span or int(span[1]) != _length(part):
            part.unlink(missing_ok=True)
            raise _CutError("the server did not send the range that was asked for")
        start, total = int(span[1]), int(span[2])
    elif status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
        raise _CutError(answer)
    else:
        raise InputError(f"{remote.url}: {answer}; {remote.way_out}")
    # Before anything is written: a network's login page must not replace gigabytes.
    if total is not None and remote.size not in (None, total):
        raise InputError(
            f"{remote.url}: has {total:,} bytes, not {remote.size:,}; check that no login page "
            f"is in the way, or {remote.way_out}"
        )
    return start, remote.size or total


def _length(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
