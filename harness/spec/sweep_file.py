"""The schema of a sweep file. docs/sweep-file.md describes each key."""

import math
import os.path
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from harness.spec.documents import CommandLineString
from harness.store.files import data_folder

LOCAL, HUB, TIMM = "local-dir:", "hf-hub:", "timm:"
PRECOMPUTED = "precomputed"  # the backbone of a data set that is given as embeddings
PIXELS = "pixels"  # the backbone that passes an image's pixels through
MAX_DOMAINS = 100
MAX_PROMPTS = 100  # per domain
Prompts = str | tuple[str, ...]  # one domain's prompts; the embeddings of several are averaged
PixelRange = tuple[float, float]  # the samples that stand for black and for white
Rule = Literal["cautious", "held_out_source", "source_validation", "oracle"]


def _resolve_path(path: Any, info: ValidationInfo) -> Any:
    """Resolve a path against the sweep file's folder, or the current one if it came from --set."""
    if not isinstance(path, str):
        return path
    base = (
        info.context["folder"]
        if info.context and not isinstance(path, CommandLineString)
        else Path.cwd()
    )
    # os.path leaves an unknown ~user alone, where Path.expanduser raises.
    return (base / os.path.expanduser(path.replace("\\", "/"))).resolve()  # noqa: PTH111


def _resolve_model_path(model: Any, info: ValidationInfo) -> Any:
    if isinstance(model, str) and model.startswith((LOCAL, TIMM + LOCAL)):
        library, _, folder = model.partition(LOCAL)
        return f"{library}{LOCAL}{_resolve_path(type(model)(folder), info)}"
    return model


def _resolve_source_path(source: Any, info: ValidationInfo) -> Any:
    local = isinstance(source, str) and not source.startswith(HUB)
    return str(_resolve_path(source, info)) if local else source


def _folder_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name).replace("\N{NO-BREAK SPACE}", " ")
    if not re.fullmatch(r"\w[\w .+-]{0,99}", name):
        raise ValueError("becomes a folder's name: use up to 100 letters, digits, spaces and _.+-")
    return name


def _prompt(prompt: str) -> str:
    if "{}" not in prompt:
        raise ValueError('needs {} where the class name goes, as in "a sketch of a {}"')
    return prompt


def _prompts(given: Any) -> Prompts:
    texts = given if isinstance(given, list | tuple) else [given]
    if not 1 <= len(texts) <= MAX_PROMPTS or not all(isinstance(text, str) for text in texts):
        raise ValueError(f"should be a prompt in quotes, or a list of up to {MAX_PROMPTS}")
    first, *more = dict.fromkeys(_prompt(text.strip()) for text in texts)
    return (first, *more) if more else first


def _rising(ends: PixelRange) -> PixelRange:
    if not -math.inf < ends[0] < ends[1] < math.inf:
        raise ValueError("should be the value of black and then that of white, as in [0, 4095]")
    return ends


def _require_domain_placeholder(path: Path) -> Path:
    if "{domain}" not in str(path):
        raise ValueError('needs {domain} in it, as in "lists/{domain}_train.txt"')
    return path


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _shots(value: Any) -> int | str:
    text = str(value).strip().lower()
    if text != "all" and not (text.isdecimal() and len(text) < 10 and int(text)):
        raise ValueError("should be a number of images from 1 up, or all")
    return text if text == "all" else int(text)


def as_entries(methods: Any) -> Any:
    """Convert a method name, or a list of names, to a mapping of empty entries."""
    names = [methods] if isinstance(methods, str) else methods
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return dict.fromkeys(names)
    return methods


Name = Annotated[str, Field(min_length=1)]
FolderName = Annotated[str, AfterValidator(_folder_name)]
Location = Annotated[Path, BeforeValidator(_resolve_path)]
ListPath = Annotated[Location, AfterValidator(_require_domain_placeholder)]
Prompt = Annotated[str, AfterValidator(_prompt)]
Description = Annotated[Prompts, PlainValidator(_prompts, json_schema_input_type=str | list[str])]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Shots = Annotated[
    int | Literal["all"],
    PlainValidator(_shots, json_schema_input_type=PositiveInt | Literal["all"]),
]
Several = BeforeValidator(_as_list)  # accepts a single item in place of a list


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class Lists(Section):
    """Files of `relative/path label` lines: an official split, or one list to split."""

    train: ListPath | None = None
    test: ListPath | None = None
    all: ListPath | None = None
    labels: Literal["folders", "numbers"] | None = None  # what gives the class; None: detect it

    @model_validator(mode="after")
    def _require_one_form(self) -> Self:
        if {key for key, value in self if value} - {"labels"} not in ({"train", "test"}, {"all"}):
            raise ValueError("give either train and test, or only all")
        return self


class Parquet(Section):
    """Parquet files on the hub or on disk, and the names of their three columns."""

    source: Annotated[Name, BeforeValidator(_resolve_source_path)]
    image: Name = "image"
    label: Name = "label"
    domain: Name = "domain"
    split: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_source(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value


class Table(Section):
    """A CSV or Parquet file with a row for each image, and the names of its columns."""

    source: Location
    path: Name = "path"  # a column, or a template of columns such as "images/{id}.png"
    label: Name = "label"
    # These two columns may be missing unless they are named. None ignores a column.
    domain: Name | None = "domain"
    split: Name | None = "split"
    # The part for each value of the split column. None leaves out the rows with that value.
    splits: dict[Name, Literal["train", "validation", "test"] | None] = {}


def _as_table(value: Any) -> Any:
    return {"source": value} if isinstance(value, str) else value


class Dataset(Section):
    name: FolderName
    root: Location | None = None
    parquet: Parquet | None = None  # the source of the images if there is no root
    embeddings: Location | None = None  # precomputed embeddings, used instead of images
    backbone: Name | None = None  # the name of the model that made `embeddings`
    prompts: dict[Name, Description] = Field({}, max_length=MAX_DOMAINS)
    lists: Lists | None = None
    table: Annotated[Table, BeforeValidator(_as_table, str | Table)] | None = None
    classes: list[Name] | None = Field(None, min_length=2)
    class_names: dict[Name, Name] = {}  # each class's name in prompts, by its folder name
    split_seed: Seed = 0
    official_split: bool = True  # False pools the given parts, and splits them by the seed
    # For images of over 8 bits. None measures it on the data set.
    pixel_range: Annotated[PixelRange, AfterValidator(_rising)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _require_one_source_of_labels(self) -> Self:
        if self.table and (self.lists or self.parquet):
            raise ValueError(f"give either table or {'lists' if self.lists else 'parquet'}")
        if self.backbone and not self.embeddings:
            raise ValueError("backbone names a file's embeddings; for images, list `backbones`")
        return self


class Backbone(Section):
    model: Annotated[Name, BeforeValidator(_resolve_model_path)]
    name: Name | None = None
    resize: Literal["model", "squash"] = "model"
    note: str = ""
    # Declares that the weights are OpenAI's. They are not compared with the original's.
    copy_of: Literal["ViT-L/14", "ViT-B/16", "RN50"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_model(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value

    @property
    def folder(self) -> Path | None:
        model = self.model.removeprefix(TIMM)
        return Path(model.removeprefix(LOCAL)) if model.startswith(LOCAL) else None

    @property
    def has_text(self) -> bool:
        return self.model != PIXELS and not self.model.startswith(TIMM)

    @property
    def label(self) -> str:
        """The backbone's name in results. It omits the path of a local model."""
        model = (
            self.model.replace(str(self.folder), self.folder.name) if self.folder else self.model
        )
        return self.name or (f"{model} (squash)" if self.resize == "squash" else model)


Backbones = Annotated[list[Backbone], Field(min_length=1), Several]


class Scenario(Section):
    sources: Annotated[list[Name], Field(min_length=1), Several]
    target: Name
    backbones: Backbones | None = None


class Generated(Section):
    """A folder of restyled images and, unless the user brings them, how they are made."""

    folder: Location | None = None
    generator: Literal["diffusion", "vqgan"] | None = None
    # None means the generator's own default.
    model: Annotated[Name, BeforeValidator(_resolve_model_path)] | None = None
    size: int | None = Field(None, ge=8, le=2048, multiple_of=8)
    steps: int | None = Field(None, ge=1, le=10_000)
    per_pair: int = Field(200, ge=1, le=100_000)
    seed: Seed = 0
    strength: float = Field(0.6, gt=0, le=1)  # used by diffusion
    guidance: float = Field(7.5, ge=0, le=100)
    clip: Backbone = Backbone(model="ViT-B/16")  # the CLIP model that guides vqgan
    lr: float = Field(0.1, gt=0, le=100)

    @model_validator(mode="before")
    @classmethod
    def _from_folder(cls, value: Any) -> Any:
        return {"folder": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _require_folder_or_generator(self) -> Self:
        if not self.folder and not self.generator:
            raise ValueError("give a folder of images, or a generator: diffusion or vqgan")
        return self

    def folder_for(self, dataset: str) -> Path:
        """Return the root folder of the images that are generated for a data set."""
        return self.folder or data_folder() / "generated" / dataset / str(self.generator)


class MethodEntry(Section):
    """The types of `params` and `search` depend on the method, so planning checks them."""

    method: Name | None = None
    params: dict[str, Any] | None = None
    search: dict[str, Any] | None = None
    compared: bool = True
    curves: dict[str, Annotated[list[Any], Field(min_length=2, max_length=100)]] = {}
    generated: Generated | None = None


class Interval(Section):
    low: Any
    high: Any
    log: bool = False


class SweepFile(Section):
    name: FolderName
    note: str = ""
    dataset: Dataset
    scenarios: list[Scenario] | None = Field(None, min_length=1)  # None: leave one out
    backbones: Backbones = [Backbone(model=name) for name in ("ViT-L/14", "ViT-B/16", "RN50")]
    methods: dict[Name, MethodEntry | None] | None = Field(None, min_length=1)  # None: the paper's
    params: dict[str, Any] | None = None  # applied to every method that has these parameters
    trials: int = Field(20, ge=1, le=10_000)
    seeds: Annotated[list[Seed], Field(min_length=1, max_length=100), Several] = [0, 1, 2]
    independent_seeds: bool = False  # whether each seed has its own split and its own search
    selection: Rule = "cautious"
    window: int = Field(3, ge=1)
    sampler: Literal["tpe", "grouped"] = "tpe"
    pruner: Literal["none", "halving"] = "none"
    whole_target: bool = False
    shots: (
        Annotated[list[Shots], Field(min_length=1, max_length=20), BeforeValidator(_listed)] | None
    ) = None
    calibrate: bool = True
    compare: Name | None = None
    main_comparisons: Annotated[list[Name], Several] = []
    controls: bool = False
    unrelated_prompt: Prompt = "the tax code on a {}"
    figures: bool = True
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    trials_per_gpu: int = Field(4, ge=1, le=100)
    trial_timeout: float | None = Field(None, gt=0, le=1_000_000)  # seconds

    @property
    def shot_counts(self) -> list[int | None]:
        """The values of `shots` in rising order. None stands for all images."""
        counts = sorted({count for count in self.shots or () if count != "all"})
        return [*counts, None] if not self.shots or "all" in self.shots else [*counts]

    @field_validator("device", mode="before")
    @classmethod
    def _refuse_apple_gpu(cls, value: Any) -> Any:
        if value == "mps":
            raise ValueError("Apple's GPU has no float64, which several methods need; use cpu")
        return value

    @field_validator("pruner", mode="before")
    @classmethod
    def _null_is_none(cls, value: Any) -> Any:
        return "none" if value is None else value

    @field_validator("scenarios", mode="before")
    @classmethod
    def _leave_one_out(cls, value: Any) -> Any:
        if isinstance(value, str) and value != "leave_one_out":
            raise ValueError("should be leave_one_out, or a list of {sources: [...], target: ...}")
        return None if value == "leave_one_out" else _as_list(value)

    @field_validator("methods", mode="before")
    @classmethod
    def _expand_names(cls, value: Any) -> Any:
        return as_entries(value)

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError(
                "a repeated seed would understate the standard deviation; give each once"
            )
        return seeds


class IncludeFile(Section):
    name: FolderName
    include: Annotated[list[Name], Field(min_length=1), Several]
