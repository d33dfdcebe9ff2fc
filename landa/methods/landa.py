"""LanDA (Wang, Zhang, Wang and Zhu, arXiv 2401.14148)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import torch
from torch import Tensor
from torch.nn.functional import normalize

from landa.augmenters import Augmenters
from landa.classifier import Classifier, nearest_text
from landa.distances import Weighting, bound_term, source_weights
from landa.losses import class_alignment, domain_alignment, mean_cross_entropy, text_directions
from landa.probe import PROBE_SPACE, Probing
from landa.products import products
from landa.space import Choice, Count, Positive, Range, Share, Space, Weight
from landa.task import Task
from landa.training import Augmenting, Objective
from landa.transport import Cost, distribution_consistency, entropic_transport


@dataclass(frozen=True, kw_only=True)
class Landa(Augmenting, Probing):
    """Augmenters that carry each source towards the target's prompt and towards each other."""

    title = "LanDA"
    description = "language-guided multi-source domain adaptation"
    version = 2
    multi_source = frozenset({"gamma", "lam", "sigma", "zeta", "sinkhorn_iterations", "weighting"})
    space: ClassVar[Space] = {
        "beta": Range(0.1, 10.0, log=True),
        "gamma": Range(0.005, 0.5, log=True),
        "epsilon": Range(0.0, 1.0),
        "lam": Range(0.25, 2.0, log=True),
        "sigma": Range(0.8, 2.0, log=True),
        "zeta": Range(1.0, 30.0, log=True),
        "logit_scale": Range(1.0, 100.0, log=True),
        "prediction": Choice(("aggregated", "raw")),
        **PROBE_SPACE,
    }

    alpha: Weight = 1.0  # α, β and γ of Eq. 6
    beta: Weight = 1.0
    gamma: Weight = 0.05
    epsilon: Share = 0.1  # ε of Eq. 8
    lam: Weight = 1.0  # λ and σ of Eq. 4
    sigma: Positive = 1.0
    zeta: Positive = 10.0  # ζ of Eq. 5
    sinkhorn_iterations: Count = 12  # of each stage; see landa.sinkhorn
    logit_scale: Positive = 1.0  # s of Eq. 2
    normalise: bool = True  # scale the augmenters' output to unit length
    reduction: Literal["mean", "sum"] = "mean"  # of Eq. 1 and 2 over a batch
    weighting: Weighting = "paper"  # of the sources in Eq. 9
    prediction: Literal["aggregated", "raw"] = "aggregated"  # through Eq. 9, or not
    head: Literal["probe", "text"] = "probe"  # text: no Stage 2, as in rows A to C of Table 3
    probe_scale: Positive = 30.0

    def idle(self) -> set[str]:
        unused = super().idle()
        if self.gamma == 0:
            unused |= {"zeta", "sinkhorn_iterations"}
        if self.prediction == "raw":
            unused |= {"weighting"}
        if self.head == "text":
            unused |= {"epsilon", *Probing.parameter_types()}
        return unused

    def objective(self, task: Task, as_printed: bool = False) -> Objective:
        """Eq. 6, summed over the sources. Each pair's transport term is counted once."""
        directions, cost = text_directions(task), Cost(task.class_text, self.lam, self.sigma)

        paired = self.gamma > 0 and len(task.sources) > 1
        solver = (self.zeta, self.sinkhorn_iterations)

        def plain(x: Tensor, output: Tensor, y: Tensor) -> Iterator[Tensor]:
            z = _extend(output, self.normalise)
            yield domain_alignment(x, z, y, directions).sum()
            yield class_alignment(z, y, task.class_text, self.logit_scale).sum()
            yield from distribution_consistency(z, y, cost, *solver) if paired else ()

        def fast(x: Tensor, output: Tensor, y: Tensor) -> Iterator[Tensor]:
            z = products(output, x, y, directions, task.class_text, task.precision, paired)
            z = z.normalised() if self.normalise else z
            yield z.domain_alignment().sum()
            yield mean_cross_entropy(self.logit_scale * z.text, y).sum()
            yield from entropic_transport(z.costs(y, cost), cost.spread, *solver) if paired else ()

        def terms(x: Tensor, output: Tensor, y: Tensor) -> dict[str, Tensor]:
            da, ca, *transport = (plain if as_printed else fast)(x, output, y)
            batch = y.shape[1] if self.reduction == "sum" else 1
            loss = (self.alpha * da + self.beta * ca) * batch
            found = {"loss": loss, "domain_alignment": da, "class_alignment": ca}
            if transport:
                dc, error = transport
                found["loss"] = loss + self.gamma * dc
                found |= {"distribution_consistency": dc, "marginal_error": error}
            return found

        return terms

    def fit(self, task: Task, seed: int) -> Classifier:
        generator = torch.Generator().manual_seed(seed)
        augmenters, curves = self.train_augmenters(task, self.objective(task), generator)
        sources = task.sources
        extended = [_extend(augmenters.one(k, s.x), self.normalise) for k, s in enumerate(sources)]
        head = nearest_text(task.class_text)
        if self.head == "probe":
            x, y = task.pooled()
            views = [(self.epsilon, x), (1 - self.epsilon, torch.cat(extended))]
            head = self.fit_probe(views, y, task.class_text, generator)

        cost = Cost(task.class_text, self.lam, self.sigma)
        weights = source_weights(task, cost, self.weighting)
        diagnostics = {f"weight/{s.name}": w for s, w in zip(sources, weights, strict=True)}
        diagnostics["bound_term"] = bound_term(extended, [s.y for s in sources], weights, cost)
        diagnostics["parameters"] = augmenters.size + (head.size if self.head == "probe" else 0)
        diagnostics |= {"steps": self.augmenter_steps(task), **head.diagnostics}
        classifier = (
            head
            if self.prediction == "raw"
            else Aggregated(augmenters, weights, self.normalise, head)
        )
        return replace(classifier, curves=curves | head.curves, diagnostics=diagnostics)


@dataclass(frozen=True)
class Aggregated(Classifier):
    """Eq. 9: the head, applied to the weighted sum of every augmenter's output."""

    augmenters: Augmenters
    weights: list[float]
    normalise: bool
    head: Classifier

    def combine(self, x: Tensor) -> Tensor:
        total = torch.zeros_like(x)
        for k, weight in enumerate(self.weights):
            total += weight * _extend(self.augmenters.one(k, x), self.normalise)
        return total

    def predict_proba(self, x: Tensor) -> Tensor:
        return self.head.predict_proba(self.combine(x))


def _extend(output: Tensor, normalise: bool) -> Tensor:
    """z, an image's place in its extended domain, from its augmenter's output."""
    return normalize(output, dim=-1) if normalise else output
