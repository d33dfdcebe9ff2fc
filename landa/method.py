"""What every method is: typed, frozen hyperparameters, a search space and `fit`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, get_type_hints

from landa.classifier import Classifier
from landa.experiments import Ablation, Control
from landa.space import Space, check
from landa.task import Task

# In a method's `prompts`: the mean over the 80 templates that CLIP's authors wrote for ImageNet.
IMAGENET_TEMPLATES = "imagenet"


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """The fields are the hyperparameters, and their defaults the published settings."""

    title: ClassVar[str] = ""  # the row's name in tables
    description: ClassVar[str] = ""  # a few words that explain the title, for a table's legend
    version: ClassVar[int] = 1  # raise it when the same parameters would give another result
    space: ClassVar[Space] = {}  # searched unless the user gives another
    prompts: ClassVar[tuple[str, ...]] = ()  # further templates, wanted in `Task.prompt_text`
    # What of a task the method reads. A change to the rest does not rerun it, and it is not given.
    reads_images: ClassVar[bool] = True  # `Source.x` and `Source.y`
    reads_prompts: ClassVar[bool] = True  # `Source.text` and `Target.text`
    sees_target: ClassVar[bool] = False  # `Task.unlabelled`. Tables set such a method apart
    reads_generated: ClassVar[bool] = False  # `Task.generated`
    seeded: ClassVar[bool] = True  # False if every seed gives the same fit
    follows_prompts: ClassVar[bool] = False  # True if source and target prompts must differ
    multi_source: ClassVar[frozenset[str]] = frozenset()  # parameters that one source cannot feel
    textless: ClassVar[Mapping[str, Any]] = {}  # other defaults, for a backbone without text
    textless_title: ClassVar[str] = ""  # another title for such a backbone, if `title` names CLIP
    # What a sweep fits besides the method itself.
    controls: ClassVar[tuple[Control, ...]] = ()  # fitted if the sweep has `controls: true`
    ablations: ClassVar[tuple[Ablation, ...]] = ()  # a panel each, in the figures of embeddings
    # True if its classifier has an `embedding_transform`. Without ablations of its own, the method
    # then gets one panel in the figures of a method that has them.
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

    def idle(self) -> set[str]:
        """The parameters that the others switch off. A search learns nothing about these."""
        return set()

    def needs_text(self) -> bool:
        """Whether a fit with these parameters reads any text embedding."""
        return True

    @abstractmethod
    def fit(self, task: Task, seed: int) -> Classifier:
        """Train on `task`. All randomness comes from `seed`, and none from global state."""
