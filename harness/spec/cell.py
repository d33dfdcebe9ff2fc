"""The types that describe a cell, which is one scenario × backbone × method.

A `CellPlan` is what the sweep file says: a problem, a method, a search, a caption and a role. A
`Cell` is built from it once its data is embedded. What has run is in `search.progress.CellState`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from harness.spec.fields import Prompts
from harness.spec.sweep_file import Rule
from harness.store.records import FrozenModel, Params

SEES_TARGET = "‡"  # the title suffix of methods that are given the target's unlabelled images
Identity = tuple[str, str]  # a cell's data set and name
CLIP_SCALE = 100.0  # as in landa.task, which cannot be imported without torch
Setting = Literal["default", "tuned", "oracle"]
VALIDATING: tuple[Rule, ...] = ("cautious", "source_validation")  # they read validation parts


def holds_out(rule: Rule | None, sources: Sequence[str]) -> bool:
    """Whether a trial under `rule` treats each of the sources in turn as the target."""
    return rule in ("cautious", "held_out_source") and len(sources) > 1


class Compute(FrozenModel):
    device: Literal["cpu", "cuda"]
    precision: Literal["float32", "bfloat16"]


class Problem(FrozenModel):
    """The data that a cell is trained and scored on: a data set, a scenario and a backbone."""

    dataset: str
    backbone: str
    paper_backbone: str | None  # the paper's name for the model, if the paper uses it
    sources: tuple[str, ...]
    target: str
    prompts: dict[str, Prompts]  # by domain, for the sources and the target
    whole_target: bool
    blind: bool = False  # True if the target has no images, and so cannot be scored
    shots: int | None = None  # the training images for each class and source; None for all
    has_validation: bool = True  # False if the sources are too small to have a validation part
    precomputed: bool = False  # True if its data set is a file of embeddings
    # With `independent_seeds`, a cell has one seed, and is repeated for each of the others.
    repetition: int = 0
    repetitions: int = 1

    @property
    def scenario(self) -> str:
        return f"{'+'.join(self.sources)} → {self.target}"


class Caption(FrozenModel):
    """How a cell is named and shown. None of this affects a result."""

    entry: str  # its method's key in the sweep file
    label: str  # its name in results.csv: the key, with a suffix for a control or a curve
    title: str  # its name in tables
    description: str = ""  # explains the title in a table's legend
    compared: bool  # False leaves it out of the overview and the verdict
    figures: bool  # whether the report's figures include it


class MethodSpec(FrozenModel):
    """A method's configuration from the sweep file, and the properties that its class declares."""

    method: str  # the name by which jobs refer to its class
    reference: str | None = None  # file.py:Class or module:Class, for a user's own method
    version: int
    edits: str | None = None  # a hash of the edits to built-in code that can change its results
    figure_edits: str | None = None  # the same for the code that computes its views
    seeded: bool
    reads_images: bool = True
    reads_prompts: bool = True
    templates: tuple[str, ...] = ()  # additional prompt templates that it needs embedded
    reads_words: bool = False
    # If it has a `pretrain` step, the parameters which that step does not read.
    after_pretraining: tuple[str, ...] | None = None
    sees_target: bool = False
    generated: Path | None = None  # the folder of its restyled images
    per_pair: int | None = None  # the number of images to generate per source-target pair
    defaults: Params  # every parameter, with the sweep file's `params` applied
    fixed: Params  # the parameters that `params` changed from the published settings

    @property
    def is_timed(self) -> bool:
        """Whether a fit's time covers all its training. A shared pretraining is in only one fit."""
        return self.after_pretraining is None

    @property
    def is_zero_shot(self) -> bool:
        return not (self.reads_images or self.sees_target or self.generated or self.reads_words)


class SearchSpec(FrozenModel):
    """How a cell's parameters are searched, and which settings are then refitted."""

    declared: dict[str, Any]  # by parameter: {"low", "high", "log"}, or a list of values
    space: dict[str, Any]  # the part of `declared` that is searched; empty for no search
    unseen: tuple[str, ...]  # not searched, since they have no effect on a fold with one source
    search_fault: str | None = None  # why the method's space cannot be searched
    rule: Rule
    trials: int
    window: int  # the trials of its study that can run at once
    pruned: bool = False  # whether a trial stops when its first folds score badly
    # With the grouped sampler, the searched parameters that vary within a group of trials.
    varied_in_group: tuple[str, ...] = ()
    seeds: tuple[int, ...]
    settings: tuple[Setting, ...]
    calibration_rule: Rule | None = None  # which images its model's temperature is chosen on


class View(FrozenModel):
    """An untuned fit for one panel of the figures of embeddings."""

    title: str
    changed: Params = {}
    raw: bool = False  # True for the panel of untransformed embeddings, which needs no fit
    legend: str = ""


class Regular(FrozenModel):
    """The role of a cell defined by an entry of the sweep file. Only these cells save a model."""

    kind: Literal["regular"] = "regular"


class Control(FrozenModel):
    """The role of a cell that refits another cell's parameters with one ingredient removed."""

    kind: Literal["control"] = "control"
    of: str  # the other cell's label
    prompt: str | None = None  # replaces the target's prompt
    changed: Params = {}
    ingredient: str = ""


class GridPoint(FrozenModel):
    """The role of a point on a sensitivity curve: the defaults with one parameter changed."""

    kind: Literal["point"] = "point"
    of: str  # the title of the cell that the defaults come from
    parameter: str
    value: Any


class FewerShots(FrozenModel):
    """The role of a cell that repeats another, with its search, on fewer training images."""

    kind: Literal["fewer_shots"] = "fewer_shots"
    of: str  # the other cell's label


class Oracle(FrozenModel):
    """The role of a cell that repeats another cell's search, scored on the target's labels."""

    kind: Literal["oracle"] = "oracle"


Role = Regular | Control | GridPoint | FewerShots | Oracle


class CellPlan(Problem, MethodSpec, SearchSpec, Caption):
    """A cell as known before its data is embedded."""

    role: Annotated[Role, Field(discriminator="kind")]
    views: tuple[View, ...] = ()

    @property
    def control(self) -> Control | None:
        return self.role if isinstance(self.role, Control) else None

    @property
    def point(self) -> GridPoint | None:
        return self.role if isinstance(self.role, GridPoint) else None

    @property
    def fewer_shots(self) -> FewerShots | None:
        return self.role if isinstance(self.role, FewerShots) else None

    @property
    def plain_title(self) -> str:
        """The title without the `SEES_TARGET` suffix."""
        return self.title.removesuffix(f" {SEES_TARGET}") if self.sees_target else self.title

    def title_with(self, suffix: str) -> str:
        return f"{self.plain_title}, {suffix}" + f" {SEES_TARGET}" * self.sees_target

    @property
    def name(self) -> str:
        return self._name(self.label, self.repetition)

    @property
    def identity(self) -> Identity:
        """What tells it from the other cells of a sweep."""
        return self.dataset, self.name

    @property
    def searched_in(self) -> Identity:
        """The identity of the cell that runs its search. A control reuses another cell's."""
        label = self.control.of if self.control else self.label
        return self.dataset, self._name(label, self.repetition)

    @property
    def reported_as(self) -> Identity:
        """The identity of its first repetition, under which all of them are reported."""
        return self.dataset, self._name(self.label, 0)

    def _name(self, label: str, repetition: int) -> str:
        suffix = " | oracle" * self.is_oracle + f" | repetition {repetition}" * bool(repetition)
        return f"{self.scenario} | {self.backbone} | {label}{suffix}"

    @property
    def varies(self) -> bool:
        """Whether its score on the target can differ from one seed to another."""
        reads_split = self.reads_images or self.sees_target or not self.whole_target
        return self.seeded or (self.repetitions > 1 and reads_split)

    @property
    def is_oracle(self) -> bool:
        return isinstance(self.role, Oracle)

    @property
    def keeps_model(self) -> bool:
        return isinstance(self.role, Regular) and not self.repetition

    @property
    def is_candidate(self) -> bool:
        """Whether the verdict and the recommendation consider this cell."""
        return self.keeps_model and self.compared

    @property
    def needs_validation(self) -> bool:
        """Whether its selection or its calibration depends on the sources' validation parts."""
        return any(map(self._only_validates, (self.rule, self.calibration_rule)))

    def can_score_by(self, rule: Rule | None) -> bool:
        return rule is not None and (self.has_validation or not self._only_validates(rule))

    def _only_validates(self, rule: Rule | None) -> bool:
        return rule in VALIDATING and not holds_out(rule, self.sources)

    def trial_rule(self, calibrating: bool) -> Rule | None:
        """The rule of its search trials, or else of the trial that calibrates its model.

        A cautious trial has the folds that calibration needs, so that a winner can do both.
        """
        included = "held_out_source" if len(self.sources) > 1 else "source_validation"
        serves = (
            self.searched_trials and self.rule == "cautious" and self.calibration_rule == included
        )
        return self.calibration_rule if calibrating and not serves else self.rule

    @property
    def has_final_fit(self) -> bool:
        """Whether it is fitted on all the sources' images too, for the recommended model."""
        return self.blind and self.is_candidate and self.reads_images and not self.shots

    @property
    def is_calibrated(self) -> bool:
        return self.keeps_model and self.can_score_by(self.calibration_rule)

    @property
    def searched_trials(self) -> int:
        """The number of trials in this cell's search.

        If the target has no images, methods are ranked by their selection scores. A method with
        nothing to search then still needs one trial, to get that score.
        """
        needs_score = self.blind and self.is_candidate and not self.generated
        return self.trials if self.space else int(needs_score and self.can_score_by(self.rule))

    @property
    def own_trials(self) -> int:
        """The number of trials that run for this cell. A control reuses another cell's trials."""
        return 0 if self.control else self.searched_trials

    @property
    def restylings(self) -> dict[str, tuple[str, ...]]:
        """Map each domain whose style must be generated to the sources to restyle as it."""
        held_out = self.sources if self.space and holds_out(self.rule, self.sources) else ()
        styles = (self.target, *held_out) if self.generated else ()
        return {
            style: tuple(source for source in self.sources if source != style) for style in styles
        }


class WordInputs(FrozenModel):
    """What a method that reads words is given, besides its arrays."""

    encoder: str  # a hash of the backbone, and of any edits to the code that runs its text encoder
    classes: tuple[str, ...]
    prompts: dict[str, tuple[str, ...]] = {}  # by domain


class Inputs(FrozenModel):
    """A cell's arrays, each named by a hash of its content."""

    train: dict[str, str]  # by source
    test: dict[str, str]  # by domain
    text: dict[str, str]  # by domain
    class_text: str
    prompt_text: dict[str, str]  # by the method's own templates
    labels: dict[str, str]  # by domain: the test labels themselves, packed by harness.labels
    control_text: str | None = None  # the embeddings of a control's unrelated prompt
    peek: str | None = None  # the target's labelled training part, only for the oracle
    unlabelled: str | None = None  # the same without labels, for a method that sees the target
    generated: dict[str, str] = {}  # by the domain whose style they are in
    # What trials read in place of `train`, if that is empty or has copies of the images they score.
    held_out: dict[str, str] = {}
    everything: dict[str, str] = {}  # by source, with its test images, for the final fit
    draws: dict[int, dict[str, str]] = {}  # with `shots`, the `train` of each seed's refit
    logit_scale: float = CLIP_SCALE
    words: WordInputs | None = None
    target_size: int | None = None  # with repetitions, the number of all the target's images


class Cell(CellPlan):
    """A cell whose data has been embedded."""

    inputs: Inputs
    compute: Compute
    standard_data: bool  # True for a complete built-in data set with its standard split
    rerun: float | None = None  # when it was last asked to run again; part of its jobs' keys
