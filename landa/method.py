"""The base class of all methods: typed, frozen hyperparameters, a search space and `fit`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, get_type_hints

from torch import Tensor

from landa.classifier import Classifier
from landa.experiments import Ablation, Control
from landa.space import Choice, Range, Space, check, for_type
from landa.task import Task
from landa.words import Words

# A special entry for a method's `prompts`. It requests the mean embedding of the 80 templates that
# CLIP's authors wrote for ImageNet.
IMAGENET_TEMPLATES = "imagenet"
# Completes a fit whose first stage is trained, with the second-stage parameters of a method.
SecondStage = Callable[[Any], Classifier]


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """Base class of methods. Its fields are hyperparameters, with published values as defaults."""

    title: ClassVar[str] = ""  # the method's name in tables
    description: ClassVar[str] = ""  # a few words that explain the title, for a table's legend
    version: ClassVar[int] = 1  # increase it when the same parameters would give a new result
    as_published: ClassVar[bool] = True  # False if its defaults are not a paper's settings
    space: ClassVar[Space] = {}  # the default search space
    prompts: ClassVar[tuple[str, ...]] = ()  # extra templates to embed in `Task.prompt_text`
    # Which parts of a task the method reads. It does not receive the other parts, and is not rerun
    # when they change.
    reads_images: ClassVar[bool] = True  # `Source.x` and `Source.y`
    reads_prompts: ClassVar[bool] = True  # `Source.text` and `Target.text`
    reads_words: ClassVar[bool] = False  # `Task.words`, with the text encoder
    sees_target: ClassVar[bool] = False  # `Task.unlabelled`; tables list such methods separately
    reads_generated: ClassVar[bool] = False  # `Task.generated`
    reads_pixels: ClassVar[bool] = False  # True if it needs the backbone `pixels`
    seeded: ClassVar[bool] = True  # False if every seed gives the same fit
    follows_prompts: ClassVar[bool] = False  # True if source and target prompts must differ
    # Parameters that have no effect when there is only one source.
    multi_source: ClassVar[frozenset[str]] = frozenset()
    # Parameters that `pretrain` and `first_stage` do not read, so that trials can share their
    # results. A subclass must declare them again.
    second_stage_parameters: ClassVar[frozenset[str]] = frozenset()
    # True if a GPU may repeat a training step without running its Python code; see
    # `landa.training.replay`. A subclass must declare it again, since its losses may count steps.
    replays_steps: ClassVar[bool] = False
    textless: ClassVar[Mapping[str, Any]] = {}  # defaults for a backbone without a text encoder
    textless_title: ClassVar[str] = ""  # the title for such a backbone, if `title` mentions CLIP
    # Variants that a sweep fits in addition to the method itself.
    controls: ClassVar[tuple[Control, ...]] = ()  # fitted if the sweep has `controls: true`
    ablations: ClassVar[tuple[Ablation, ...]] = ()  # each is a panel in the figures of embeddings
    # True if the classifier has an `embedding_transform`. If such a method has no ablations, it
    # gets one panel in the figures of a method that does.
    transforms_embeddings: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for name, hint in self.parameter_types().items():
            try:
                check(hint, getattr(self, name))
            except ValueError as error:
                raise ValueError(f"{name} {error}") from None

    @classmethod
    def parameter_types(cls) -> dict[str, Any]:
        hints = get_type_hints(cls, include_extras=True)
        return {field.name: hints[field.name] for field in fields(cls)}

    @classmethod
    def check_declarations(cls) -> None:
        """Raise ValueError unless `space`, `controls` and `ablations` are well formed."""
        if not isinstance(cls.space, Mapping):
            raise ValueError("space should be a dict, by the parameters' names")
        if not all(isinstance(values, Range | Choice) for values in cls.space.values()):
            raise ValueError("space takes landa.Range(low, high) and landa.Choice((...))")
        named = {"space": set(cls.space)}
        for group, kind in {"controls": Control, "ablations": Ablation}.items():
            items = getattr(cls, group)
            if not isinstance(items, tuple | list) or not all(isinstance(i, kind) for i in items):
                raise ValueError(f"{group} takes a tuple of landa.{kind.__name__}")
            named[group] = {name for item in items for name in item.changed}
        if cls.pretrains() and not cls.reads_words:
            raise ValueError("pretrain needs reads_words = True")
        for group, names in named.items():
            if unknown := ", ".join(sorted(names - cls.parameter_types().keys())):
                raise ValueError(f"{group} names parameters that are not fields: {unknown}")

    def checked_space(self, space: Space) -> dict[str, Range | Choice]:
        """Return `space` in the parameters' types. Raise ValueError if it cannot be searched.

        Each option, and each end of a range, is tried with the other parameters as they are here.
        """
        hints, checked = self.parameter_types(), {}
        for name, given in space.items():
            try:
                checked[name] = values = for_type(hints[name], given)
                tried = values.options if isinstance(values, Choice) else (values.low, values.high)
                for value in tried:
                    replace(self, **{name: value}).idle()
            except Exception as error:  # A method's own checks may raise anything.
                raise ValueError(f"{name}: {str(error).removeprefix(f'{name} ')}") from error
        return checked

    def idle(self) -> set[str]:
        """Return the parameters that have no effect, given the values of the others.

        A search learns nothing about these parameters.
        """
        return set()

    @classmethod
    def own_declaration(cls, name: str) -> Any:
        """Return the attribute if this class itself sets it, and otherwise `Method`'s default."""
        return vars(cls).get(name, vars(Method)[name])

    def needs_text(self) -> bool:
        """Whether a fit with these parameters reads any text embedding."""
        return True

    def pretrain(self, words: Words, seed: int) -> Tensor:
        """Learn what depends only on the class names and the encoder. This step is optional.

        `fit` takes the result from `pretrained`. A sweep computes it once for all scenarios and
        folds, and for all trials that differ only in `second_stage_parameters`.
        """
        raise NotImplementedError

    @classmethod
    def pretrains(cls) -> bool:
        return cls.pretrain is not Method.pretrain

    def pretrained(self, task: Task, seed: int) -> Tensor:
        """Return the result of `pretrain`, which is computed now unless the task has it."""
        if task.pretrained is not None:
            return task.pretrained
        words = task.require_words(self.title or type(self).__name__)
        return self.pretrain(replace(words, prompts={}), seed)

    def first_stage(self, task: Task, seed: int) -> SecondStage:
        """Do the part of `fit` that does not depend on `second_stage_parameters`.

        For a `method` that differs from this one only in those, `first_stage(task, seed)(method)`
        must equal `method.fit(task, seed)`, however often the returned function has been called.
        """
        return lambda method: method.fit(task, seed)

    @abstractmethod
    def fit(self, task: Task, seed: int) -> Classifier:
        """Train on `task`. All randomness must come from `seed`, never from global state."""
