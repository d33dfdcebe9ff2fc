"""The schema of a sweep file. docs/sweep-file.md describes each key."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from harness.spec.dataset import Dataset
from harness.spec.fields import (
    FolderName,
    Location,
    Name,
    Prompt,
    Section,
    Seed,
    Several,
    as_list,
    resolve_path,
)
from harness.store.files import data_folder

TRIALS_PER_GPU = 4  # the most, unless a sweep file sets trials_per_gpu
LOCAL, TIMM = "local-dir:", "timm:"
PRECOMPUTED = "precomputed"  # the backbone of a data set that is given as embeddings
PIXELS = "pixels"  # the backbone that passes an image's pixels through
Rule = Literal["cautious", "held_out_source", "source_validation", "oracle"]


def _resolve_model_path(model: Any, info: ValidationInfo) -> Any:
    if isinstance(model, str) and model.startswith((LOCAL, TIMM + LOCAL)):
        library, _, folder = model.partition(LOCAL)
        return f"{library}{LOCAL}{resolve_path(type(model)(folder), info)}"
    return model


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


Shots = Annotated[
    int | Literal["all"],
    PlainValidator(_shots, json_schema_input_type=PositiveInt | Literal["all"]),
]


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
    embedding_device: Literal["cpu", "cuda"] | None = None  # None: as `device`
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    trials_per_gpu: int | None = Field(None, ge=1, le=100)  # None: as many as fit
    trial_timeout: float | None = Field(None, gt=0, le=1_000_000)  # seconds

    @property
    def shot_counts(self) -> list[int | None]:
        """The values of `shots` in rising order. None stands for all images."""
        counts = sorted({count for count in self.shots or () if count != "all"})
        return [*counts, None] if not self.shots or "all" in self.shots else [*counts]

    @field_validator("device", "embedding_device", mode="before")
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
        return None if value == "leave_one_out" else as_list(value)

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
    # A sweep's file or name, or its keys without `name`.
    include: Annotated[list[Name | dict[str, Any]], Field(min_length=1), Several]
