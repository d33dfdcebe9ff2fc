"""The schema of a table's layout file. docs/tables.md describes each key."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from harness.spec.documents import override, read_document
from harness.spec.fields import Name, Section, Several
from harness.spec.loading import validate

# What a method trains on, besides text: no images, the sources' images, or the target's too.
Sees = Literal["text", "sources", "target"]
Extra = Literal["mean", "rank", "time"]
Percent = Annotated[float, Field(ge=0, le=100)]


class Cited(Section):
    """A row of figures that were published elsewhere."""

    source: Name
    sees: Sees = "sources"
    accuracy: dict[Name, dict[Name, Percent]]  # by sweep or data set, and then by target or `mean`


class Layout(Section):
    rows: Annotated[list[Name], Field(min_length=1), Several] | None = None
    labels: dict[Name, Name] = {}  # for methods, domains, data sets, backbones and sweeps
    setting: Literal["both", "default", "tuned"] = "both"
    columns: Literal["scenarios", "targets", "means"] = "scenarios"
    extras: Annotated[list[Extra], Several] = ["mean", "rank", "time"]
    decimals: int = Field(2, ge=0, le=4)
    deviations: bool = True
    cited: dict[Name, Cited] = {}
    caption: str = ""


def load_layout(path: Path | None, assignments: Sequence[str]) -> Layout:
    """Read a layout file, if there is one, with the command line's --set applied."""
    document = read_document(path) if path else {}
    for assignment in assignments:
        override(document, assignment)
    return validate(Layout, document, f"{path}: " if path else "--set ")
