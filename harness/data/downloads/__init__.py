"""Automatic downloads of data sets. docs/downloads.md describes the files that each one writes.

Every sweep checks for pending downloads, so pyarrow, requests and huggingface_hub are imported only
when there is something to fetch.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

Update = Callable[[int, int], None]  # updates a progress bar with (done, total)
Counter = Callable[[str], Update]  # creates a progress bar from a title


@dataclass(frozen=True)
class PendingDownload:
    """A file or data set that has not been downloaded yet."""

    what: str
    origin: str
    size: int | None  # in bytes, if known


class Download(Protocol):
    """The interface of a source from which a data set's files are fetched."""

    def pending(self, folder: Path, domains: Collection[str]) -> list[PendingDownload]:
        """List what `fetch` would download.

        This writes nothing, and contacts no server if everything is present.
        """

    def fetch(self, folder: Path, domains: Collection[str], counter: Counter) -> None:
        """Download what is pending, resuming any earlier attempt. One process runs at a time."""
