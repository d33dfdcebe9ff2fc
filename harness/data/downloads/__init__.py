"""Data sets that arrive by themselves. docs/downloads.md describes what each leaves on disk.

Every sweep asks what is pending, so pyarrow, requests and the hub's client are imported only
once there is work for them.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

Update = Callable[[int, int], None]  # takes the work done and its total
Counter = Callable[[str], Update]  # takes a title; see terminal.Bars.counter


@dataclass(frozen=True)
class Offer:
    """One thing still to fetch."""

    what: str
    origin: str
    size: int | None  # in bytes, if known


class Download(Protocol):
    def pending(self, folder: Path, domains: Collection[str]) -> list[Offer]:
        """What `fetch` would get. Writes nothing, and asks no server when all is there."""

    def fetch(self, folder: Path, domains: Collection[str], counter: Counter) -> None:
        """Get what is pending, going on from an earlier attempt. Two processes take turns."""
