"""A sweep with nothing left to resolve. With the ledger, it rebuilds studies and reports."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from harness.digests import digest
from harness.errors import InputError, suggest
from harness.names import Prompts
from harness.schema.sweep_file import Rule
from harness.storage import write_atomically

FORMAT = 1
SEES_TARGET = "‡"  # ends the title of a method that is given the target's unlabelled images
Params = dict[str, Any]  # a method's hyperparameters, as JSON values
Setting = Literal["default", "tuned", "oracle"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")


class Compute(Frozen):
    device: Literal["cpu", "cuda"]
    precision: Literal["float32", "bfloat16"]


class Control(Frozen):
    """How a control's refits differ from those of the cell whose search it borrows."""

    of: str  # that cell's label
    prompt: str | None = None  # in place of the target's
    changed: Params = {}


class View(Frozen):
    """A fit on the cell's defaults that is made for the figures."""

    title: str
    changed: Params = {}
    raw: bool = False  # no fit at all: the embeddings as they are


class GridPoint(Frozen):
    """A cell's place on a sensitivity curve: another cell's defaults, with one parameter moved."""

    of: str  # that cell's title
    parameter: str
    value: Any

    @property
    def suffix(self) -> str:
        """After that cell's label, this makes the point's."""
        return f", {self.parameter} = {self.value}"


class CellPlan(Frozen):
    """A scenario × backbone × method, and how it is to be searched."""

    dataset: str
    backbone: str
    paper_backbone: str | None  # the paper's name for the model, if it is one of its three
    sources: tuple[str, ...]
    target: str
    prompts: dict[str, Prompts]  # of the sources and the target
    whole_target: bool
    blind: bool = False  # the target turned out to have no images

    label: str  # the method's key in the sweep file
    title: str
    method: str
    reference: str | None = None  # by which a command finds a user's own method
    version: int
    seeded: bool
    sees_target: bool = False
    generated: Path | None = None  # the folder of its restyled images
    per_pair: int | None = None  # of those, if a generator makes them
    defaults: Params  # every parameter, with the sweep file's `params` applied
    fixed: Params  # those that `params` moved from the published settings
    compared: bool
    control: Control | None = None
    point: GridPoint | None = None
    figures: bool
    views: tuple[View, ...] = ()

    declared: dict[str, Any]  # by parameter: {"low", "high", "log"}, or a list of values
    space: dict[str, Any]  # what is searched of that; empty for no search
    unseen: tuple[str, ...]  # taken out of the space, since the rule's fits have one source
    rule: Rule
    trials: int
    window: int
    seeds: tuple[int, ...]
    settings: tuple[Setting, ...]

    @property
    def scenario(self) -> str:
        return f"{'+'.join(self.sources)} → {self.target}"

    @property
    def name(self) -> str:
        oracle = " | oracle" if self.rule == "oracle" else ""
        return f"{self.scenario} | {self.backbone} | {self.label}{oracle}"

    @property
    def slug(self) -> str:
        """Its name as that of a folder."""
        words = re.findall(r"[^\W_]+", f"{self.label} {self.target} {self.backbone}")
        return f"{'-'.join(words)[:50]}-{digest(self.dataset, self.name)[:6]}"

    @property
    def is_contender(self) -> bool:
        """A method in its own right: no control, no oracle, and no row of an ablation."""
        return self.compared and not self.control and self.rule != "oracle"

    @property
    def searched_trials(self) -> int:
        """With nothing to search, a method is still scored once if a model is to be chosen."""
        to_be_ranked = self.blind and self.is_contender and not self.generated
        return self.trials if self.space else int(to_be_ranked)

    @property
    def keeps_model(self) -> bool:
        return not self.control and not self.point and self.rule != "oracle"

    @property
    def restylings(self) -> dict[str, tuple[str, ...]]:
        """Each domain that one of its fits needs generated images of, and from which sources."""
        held = self.sources if self.space and self.rule == "held_out_source" else ()
        towards = (self.target, *held) if self.generated else ()
        return {to: tuple(source for source in self.sources if source != to) for to in towards}

    @property
    def own_trials(self) -> int:
        return 0 if self.control else self.searched_trials


class Inputs(Frozen):
    """A cell's arrays, each named by a hash of its content."""

    train: dict[str, str]  # by source
    test: dict[str, str]  # by domain
    text: dict[str, str]  # by domain
    class_text: str
    prompt_text: dict[str, str]  # by the method's own templates
    labels: dict[str, str]  # of each test part, and not by name: packed as predictions are
    control_text: str | None = None
    peek: str | None = None  # the target's training part, for the oracle alone
    unlabelled: str | None = None  # the same without labels, for a method that sees the target
    generated: dict[str, str] = {}  # by the domain whose style they are in


class Cell(CellPlan):
    inputs: Inputs
    compute: Compute
    standard_data: bool  # a whole copy of a built-in set, split as usual


class Manifest(Frozen):
    format: int = FORMAT
    name: str
    notes: tuple[str, ...]  # what a reader must know before the tables
    data: tuple[str, ...]  # a sentence or two on each data set as it was found
    classes: dict[str, tuple[str, ...]]  # by data set
    compare: str | None  # the label of the method that the verdict is on
    main_comparisons: tuple[str, ...] = ()  # the labels of its rivals that were declared as such
    versions: dict[str, str]
    cells: tuple[Cell, ...]

    def comparing(self, label: str) -> "Manifest":
        """With its verdict on another of its methods."""
        if label not in (labels := dict.fromkeys(c.label for c in self.cells if c.is_contender)):
            raise InputError(f"compare: {label} has not run; {suggest(label, labels)}")
        return self.model_copy(update={"compare": label})

    def ran(self, plans: Iterable[CellPlan]) -> bool:
        """Whether these are its cells."""
        fields = set(CellPlan.model_fields) - {"blind", "views"}  # which depend on the images
        ours = {cell.model_dump_json(include=fields) for cell in self.cells}
        return ours == {plan.model_dump_json(include=fields) for plan in plans}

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
