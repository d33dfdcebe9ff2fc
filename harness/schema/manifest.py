"""A sweep with nothing left to resolve. With the ledger, it rebuilds studies and reports."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from harness.errors import InputError
from harness.schema.sweep_file import Rule
from harness.storage import write_atomically

FORMAT = 1
Params = dict[str, Any]  # a method's hyperparameters, as JSON values


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")


class Compute(Frozen):
    device: Literal["cpu", "cuda"]
    precision: Literal["float32", "bfloat16"]


class CellPlan(Frozen):
    """A scenario × backbone × method, and how it is to be searched."""

    dataset: str
    backbone: str
    sources: tuple[str, ...]
    target: str
    prompts: dict[str, str]  # of the sources and the target
    whole_target: bool

    label: str  # the method's key in the sweep file
    title: str
    method: str
    version: int
    seeded: bool
    defaults: Params  # every parameter, with the sweep file's `params` applied
    fixed: Params  # those that `params` moved from the published settings

    space: dict[str, Any]  # {"low", "high", "log"} or a list of values; empty for no search
    unseen: tuple[str, ...]  # taken out of the space, since the rule's fits have one source
    rule: Rule
    trials: int
    window: int
    seeds: tuple[int, ...]
    settings: tuple[Literal["default", "tuned"], ...]

    @property
    def scenario(self) -> str:
        return f"{'+'.join(self.sources)} → {self.target}"

    @property
    def name(self) -> str:
        return f"{self.scenario} | {self.backbone} | {self.label}"

    @property
    def searched_trials(self) -> int:
        return self.trials if self.space else 0


class Inputs(Frozen):
    """A cell's arrays, each named by a hash of its content."""

    train: dict[str, str]  # by source
    test: dict[str, str]  # by domain
    text: dict[str, str]  # by domain
    class_text: str
    prompt_text: dict[str, str]  # by the method's own templates


class Cell(CellPlan):
    inputs: Inputs
    compute: Compute


class Manifest(Frozen):
    format: int = FORMAT
    name: str
    notes: tuple[str, ...]  # what a reader must know before the tables
    data: tuple[str, ...]  # a sentence or two on each data set as it was found
    versions: dict[str, str]
    cells: tuple[Cell, ...]

    def save(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(indent=1))

    @classmethod
    def load(cls, path: Path) -> "Manifest":
        try:
            document = json.loads(path.read_bytes())
            require_format(document["format"], FORMAT, path)
            return cls.model_validate(document)
        except FileNotFoundError:
            raise InputError(
                f"{path}: not found; run the sweep first, or check --workdir"
            ) from None
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{path}: is damaged; run the sweep again to write it anew") from None


def require_format(found: int, known: int, path: Path) -> None:
    if found > known:
        raise InputError(f"{path}: has format {found}, from a newer landa; upgrade to read it")
