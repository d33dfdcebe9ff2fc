"""What the readers return: a row for each image, and remarks for the user."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.data.parts import Part


class Found(NamedTuple):
    """An image file. Its domain is empty if the description gives none."""

    path: Path
    label: str  # as its folder, list or table spells it
    domain: str
    part: Part | None  # set if an official split assigns it


class Listed(NamedTuple):
    """A row of a table or a line of a list, whose file has yet to be found."""

    number: int  # as an editor shows it
    path: str  # as written, but with `/` between folders
    label: str
    domain: str
    part: Part | None


@dataclass
class Remarks:
    """Collects what was left out or is doubtful, while a data set is read."""

    passed_over: Counter[str] = field(default_factory=Counter)  # numbers of files, by reason
    warnings: list[str] = field(default_factory=list)
