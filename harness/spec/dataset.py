"""The schema of a sweep file's `dataset`. docs/data.md describes each key.

Its `layout`, `table`, `lists`, `parquet` and `ignore` are the description of the data, which
`harness.data.read` follows. `harness.data.detect` fills in what they leave out.
"""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    WrapSerializer,
    model_validator,
)

from harness.spec.fields import (
    HUB,
    DomainPrompts,
    FolderName,
    Location,
    Name,
    Section,
    Seed,
    Several,
    resolve_path,
)

MAX_DOMAINS = 100
MAX_WILDCARDS = 4  # in one step of a template, since each multiplies the time to match a name
FIELDS = ("{domain}", "{split}", "{class}")
# In place of a column: a folder in the path of each row or file, or the start of each file's name.
FOLDER, FILE = "{folder}", "{file}"
PixelRange = tuple[float, float]  # the samples that stand for black and for white
PartName = Literal["train", "validation", "test"]
# Leaves a key out of the stored hash of a data set unless it is set, so that old hashes stay valid.
_IfSet = Field(exclude_if=lambda value: value is None)


def _resolve_source_path(source: Any, info: ValidationInfo) -> Any:
    local = isinstance(source, str) and not source.startswith(HUB)
    return str(resolve_path(source, info)) if local else source


def _rising(ends: PixelRange) -> PixelRange:
    if not -math.inf < ends[0] < ends[1] < math.inf:
        raise ValueError("should be the value of black and then that of white, as in [0, 4095]")
    return ends


def _require_domain_placeholder(path: Path) -> Path:
    if "{domain}" not in str(path):
        raise ValueError('needs {domain} in it, as in "lists/{domain}_train.txt"')
    return path


def _pattern(text: str) -> str:
    text = text.replace("\\", "/")
    if any(len(re.findall(r"\*+|\{", step)) > MAX_WILDCARDS for step in text.split("/")):
        raise ValueError(f"has over {MAX_WILDCARDS} wildcards in one folder's or file's name")
    return text


def _template(text: str) -> str:
    if unknown := sorted(set(re.findall(r"\{[^{}]*\}", text)) - set(FIELDS)):
        raise ValueError(f"has {unknown[0]}, but only {', '.join(FIELDS)} can stand in braces")
    return _pattern(text)


def _list_labels(text: str) -> str:
    if text not in ("folders", "numbers") and "{class}" not in text:
        raise ValueError('should be folders, numbers, or a path\'s end such as "{class}/images/*"')
    return _template(text)


def _short_form(key: str) -> BeforeValidator:
    """Accept a section's main value in place of the section."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


ListPath = Annotated[Location, AfterValidator(_require_domain_placeholder)]
Pattern = Annotated[Name, AfterValidator(_pattern)]
Template = Annotated[Name, AfterValidator(_template)]


class Fixed(Section):
    """The domain or the part of all the images of a template or a table."""

    domain: Name | None = None
    split: PartName | None = None


class Files(Fixed):
    """The images whose paths match a template, which says where their class and the rest are."""

    path: Template
    label: Name | None = None

    @model_validator(mode="after")
    def _require_one_value_each(self) -> Self:
        for field, key in zip(FIELDS, ("domain", "split", "label"), strict=True):
            if field in self.path and getattr(self, key):
                raise ValueError(f"has both {field} and {key}; keep one")
        if "{class}" not in self.path and not self.label:
            raise ValueError('needs {class} in it, as in "{domain}/{class}/**", or else a `label`')
        return self


class Listing(Section):
    """How the paths in a table or a list lead to files. Without `folder`, that is detected."""

    folder: Annotated[Template | None, _IfSet] = None  # where they start
    drop: Annotated[Annotated[list[Pattern], Several] | None, _IfSet] = None  # prefixes to remove


class Lists(Listing):
    """Files of `relative/path label` lines: an official split, or one list to split."""

    train: ListPath | None = None
    test: ListPath | None = None
    all: ListPath | None = None
    labels: Annotated[str, AfterValidator(_list_labels)] | None = None  # None: detect it

    @model_validator(mode="after")
    def _require_one_form(self) -> Self:
        if (bool(self.train), bool(self.test), not self.all) not in ((True,) * 3, (False,) * 3):
            raise ValueError("give either train and test, or only all")
        return self


class Parquet(Section):
    """Parquet files on the hub or on disk, and the names of their columns."""

    source: Annotated[Name, BeforeValidator(_resolve_source_path)]
    image: Name = "image"
    label: Name = "label"
    domain: Name | None = "domain"
    split: Name | None = None  # reads only the files that are named after it
    splits: Annotated[dict[Name, PartName] | None, _IfSet] = None  # the part of such files
    split_column: Annotated[Name | None, _IfSet] = None  # gives each row's part


class Table(Listing):
    """A CSV, JSON Lines or Parquet file with a row for each image, and the names of its columns."""

    source: Location
    path: Name = "path"  # a column, or a template of columns such as "images/{id}.png"
    label: Name | Annotated[list[Name], Field(min_length=2)] = "label"  # or one for each class
    # These two columns may be missing unless they are named. None ignores a column.
    domain: Name | None = "domain"
    split: Name | None = "split"
    # The part for each value of the split column. None leaves out the rows with that value.
    splits: dict[Name, PartName | None] = {}
    fixed: Annotated[Fixed | None, _IfSet] = None
    header: Annotated[list[Name] | None, _IfSet] = None  # names the columns of a file that does not


Layout = Annotated[list[Annotated[Files, _short_form("path")]], Field(min_length=1), Several]
Tables = Annotated[
    list[Annotated[Table, _short_form("source")]],
    Field(min_length=1),
    Several,
    WrapSerializer(lambda tables, dump: dump(tables)[0] if len(tables) == 1 else dump(tables)),
]


class Dataset(Section):
    name: FolderName
    root: Location | None = None
    layout: Annotated[Layout | None, _IfSet] = None
    ignore: Annotated[Annotated[list[Pattern], Several] | None, _IfSet] = None  # None: detect it
    table: Tables | None = None
    lists: Lists | None = None
    parquet: Annotated[Parquet, _short_form("source")] | None = None  # if there is no root
    embeddings: Location | None = None  # precomputed embeddings, used instead of images
    backbone: Annotated[Name | None, _IfSet] = None  # the model that made `embeddings`
    prompts: dict[Name, DomainPrompts] = Field({}, max_length=MAX_DOMAINS)
    classes: list[Name] | None = Field(None, min_length=2)
    class_names: dict[Name, Name] = {}  # each class's name in prompts, by its folder name
    split_seed: Seed = 0
    official_split: bool = True  # False pools the given parts, and splits them by the seed
    # For images of over 8 bits. None measures it on the data set.
    pixel_range: Annotated[Annotated[PixelRange, AfterValidator(_rising)] | None, _IfSet] = None

    @model_validator(mode="before")
    @classmethod
    def _from_short_forms(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("layout") and not value.get("root"):
            # Its templates start where any other relative path does.
            here = type(value["layout"])(".") if isinstance(value["layout"], str) else "."
            return value if value.get("parquet") else value | {"root": here}
        return {"name": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _require_one_source_of_labels(self) -> Self:
        if self.table and (self.lists or self.parquet):
            raise ValueError(f"give either table or {'lists' if self.lists else 'parquet'}")
        if self.layout and self.lists:
            raise ValueError("give either layout or lists")
        if self.backbone and not self.embeddings:
            raise ValueError("backbone names a file's embeddings; for images, list `backbones`")
        return self
