"""The zero-shot baselines, which train nothing."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from landa.classifier import Classifier, nearest_text
from landa.method import IMAGENET_TEMPLATES, Method
from landa.task import Task


@dataclass(frozen=True, kw_only=True)
class ZeroShotGeneric(Method):
    """Zero-shot classification by the nearest embedding of a bare class name, t(c)."""

    title = "CLIP ZS(G)"
    description = "zero-shot with the bare class names"
    reads_images = False
    reads_prompts = False
    seeded = False

    def fit(self, task: Task, seed: int) -> Classifier:
        return nearest_text(task.class_text, task.logit_scale)


@dataclass(frozen=True, kw_only=True)
class ZeroShotEnsemble(ZeroShotGeneric):
    """Zero-shot classification with class embeddings averaged over the 80 ImageNet templates."""

    title = "CLIP ZS(E)"
    description = "zero-shot with an ensemble of 80 prompts"
    prompts = (IMAGENET_TEMPLATES,)

    def fit(self, task: Task, seed: int) -> Classifier:
        return nearest_text(task.prompt_text[IMAGENET_TEMPLATES], task.logit_scale)


@dataclass(frozen=True, kw_only=True)
class ZeroShotAdapted(Method):
    """Zero-shot classification with t(k, c), the prompt embeddings of the domain being scored."""

    title = "CLIP ZS(A)"
    description = "zero-shot with the domain's prompt"
    reads_images = False
    seeded = False

    def fit(self, task: Task, seed: int) -> Classifier:
        sources = {
            source.name: nearest_text(source.text, task.logit_scale) for source in task.sources
        }
        return PerDomain(nearest_text(task.target.text, task.logit_scale), sources)


@dataclass(frozen=True)
class PerDomain(Classifier):
    """One classifier per domain. It uses the target's unless `for_domain` selects a source."""

    target: Classifier
    sources: Mapping[str, Classifier]

    def predict_proba(self, x: Tensor) -> Tensor:
        return self.target.predict_proba(x)

    def for_domain(self, name: str) -> Classifier:
        return self.sources.get(name, self.target)
