"""The building blocks of a report, independent of the output format. All text is unescaped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby


class Bold(str):
    """A table entry that is printed in bold."""


class Underlined(str):
    """A table entry that is underlined."""


class Divider(Bold):
    """The first entry of an otherwise empty row, which is the heading of the rows below it."""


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
class Link:
    """A paragraph that starts with a link to another page. A one-page format leaves it out."""

    path: str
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
    name: Sequence[str] = ()  # the words that tell it from a report's other tables, for its file
    groups: Sequence[str] = ()  # a heading above each column; neighbours with the same one share it

    @property
    def spans(self) -> list[tuple[str, int]]:
        """Each heading in `groups`, with the number of columns under it."""
        return [(title, len(list(columns))) for title, columns in groupby(self.groups)]

    @property
    def group_row(self) -> list[str]:
        """`groups` for a format that cannot span columns: each heading above its first column."""
        return [text for title, width in self.spans for text in (title, *[""] * (width - 1))]

    def named(self, *name: str) -> "Table":
        return replace(self, name=name)

    def transposed(self, corner: str) -> "Table":
        header, *rows = zip(self.header, *self.rows, strict=True)
        return Table([corner, *header[1:]], rows, self.caption, self.name)


@dataclass(frozen=True)
class Picture:
    name: str  # the file's stem: letters, digits and hyphens
    caption: str
    png: bytes
    pdf: bytes

    @property
    def path(self) -> str:
        return f"figures/{self.name}.png"


Block = Heading | Paragraph | Note | Command | Link | Bullets | Table | Picture
