"""The base class of the methods that start from a zero-shot prompt ensemble."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import normalize

from landa.method import IMAGENET_TEMPLATES, Method
from landa.space import Weight
from landa.task import Task


@dataclass(frozen=True, kw_only=True)
class Ensembling(Method):
    """Describes a class by CLIP's 80 templates together with a domain's prompt.

    The papers choose templates by hand for each data set. With one rule for all of these methods,
    their text cannot be what makes them differ.
    """

    as_published = False
    prompts = (IMAGENET_TEMPLATES,)

    prompt_weight: Weight = 1.0  # of a domain's prompt, relative to the 80 templates together

    def text(self, task: Task, domain_text: Tensor) -> Tensor:
        """Return a domain's unit-length text embeddings, (classes, d)."""
        return normalize(task.prompt_text[IMAGENET_TEMPLATES] + self.prompt_weight * domain_text)
