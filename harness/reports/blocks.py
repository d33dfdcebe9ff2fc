"""What a report is made of, apart from how it is written out. All text here is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass


class Bold(str):
    """A table's entry that stands out."""


@dataclass(frozen=True)
class Heading:
    level: int  # 1 to 4
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Note:
    """What a reader must not miss."""

    text: str


@dataclass(frozen=True)
class Command:
    """One line, to be copied as it is."""

    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """The first column names the rows."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""  # what the numbers are, for where the table stands alone

    def transposed(self, corner: str) -> "Table":
        header, *rows = zip(self.header, *self.rows, strict=True)
        return Table([corner, *header[1:]], rows, self.caption)


@dataclass(frozen=True)
class Picture:
    name: str  # of its file, in letters, digits and hyphens
    caption: str
    png: bytes
    pdf: bytes

    @property
    def path(self) -> str:
        return f"figures/{self.name}.png"


Block = Heading | Paragraph | Note | Command | Bullets | Table | Picture
