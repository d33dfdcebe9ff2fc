"""The building blocks of a report, independent of the output format. All text is unescaped."""

from collections.abc import Sequence
from dataclasses import dataclass


class Bold(str):
    """A table entry that is printed in bold."""


@dataclass(frozen=True)
class Heading:
    level: int  # 1 to 4
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Note:
    """A highlighted remark that the reader should not miss."""

    text: str


@dataclass(frozen=True)
class Command:
    """A line of code for the reader to copy verbatim."""

    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """A table whose first column holds the row names."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""  # explains the numbers when the table is used outside the report

    def transposed(self, corner: str) -> "Table":
        header, *rows = zip(self.header, *self.rows, strict=True)
        return Table([corner, *header[1:]], rows, self.caption)


@dataclass(frozen=True)
class Picture:
    name: str  # the file's stem: letters, digits and hyphens
    caption: str
    png: bytes
    pdf: bytes

    @property
    def path(self) -> str:
        return f"figures/{self.name}.png"


Block = Heading | Paragraph | Note | Command | Bullets | Table | Picture
