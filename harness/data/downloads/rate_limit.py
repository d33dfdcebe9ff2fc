"""Waiting for a server that is busy or limits the rate of requests (HTTP 429 and 503)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from time import sleep

from harness.data.downloads import Counter
from harness.errors import InputError

# The limits on the waits for one file or listing. They start again when a download makes progress.
MAX_SECONDS = 600
MAX_WAITS = 10
DEFAULT_WAIT = 60  # seconds to wait after a 429 that does not say how long
LONGEST_STATED = 365 * 86400  # a longer wait is reported as a year, since dates can overflow


def requested_wait(status: int, headers: Mapping[str, str]) -> int | None:
    """Return the seconds for which a response asks the client to wait, or None if it does not."""
    if status not in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        return None
    value = headers.get("Retry-After", "").strip()
    if value.isdecimal():
        seconds = float(value)
    elif until := _date(value):
        # Count from the server's own time, because this machine's clock may differ from it.
        seconds = (until - (_date(headers.get("Date", "")) or datetime.now(UTC))).total_seconds()
    else:
        return DEFAULT_WAIT if status == HTTPStatus.TOO_MANY_REQUESTS else None
    return max(1, math.ceil(min(seconds, LONGEST_STATED)))


def _date(text: str) -> datetime | None:
    try:
        date = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)  # HTTP dates are always in UTC


@dataclass
class Waiter:
    """Waits as often as a server asks, within the limits, and shows each wait as a progress bar."""

    url: str
    hint: str  # what the user can do instead of waiting
    counter: Counter
    seconds: int = 0
    waits: int = 0

    def wait(self, status: int, seconds: int) -> None:
        """Wait for `seconds`, or raise an InputError that says when to run again."""
        answer = f"answered {status} {HTTPStatus(status).phrase}"
        self.seconds, self.waits = self.seconds + seconds, self.waits + 1
        if self.seconds > MAX_SECONDS or self.waits > MAX_WAITS:
            # Round up to the next minute.
            when = (datetime.now(UTC) + timedelta(seconds=seconds + 59)).astimezone()
            raise InputError(
                f"{self.url}: the server {answer}, and a sweep waits at most {MAX_SECONDS // 60} "
                f"minutes or {MAX_WAITS} times; run again after {when:%Y-%m-%d %H:%M %Z}, "
                f"which resumes the download, or {self.hint}"
            ) from None
        update = self.counter(f"Waiting for the server, which {answer} (s)")
        for waited in range(seconds):
            update(waited, seconds)
            sleep(1)
        update(seconds, seconds)
