"""LanDA (Wang, Zhang, Wang and Zhu, arXiv 2401.14148)."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import torch
from torch import Tensor
from torch.nn.functional import normalize

from landa.classifier import Classifier, Linear, nearest_text
from landa.experiments import UNRELATED_PROMPT, Ablation, Control
from landa.losses.alignment import class_alignment, domain_alignment, text_directions
from landa.losses.batch import Batch
from landa.losses.products import Augmented, products
from landa.method import SecondStage
from landa.space import Choice, Count, Positive, Range, Share, Space, Weight
from landa.task import Task
from landa.training.augmenters import Augmenters, AugmenterTransform
from landa.training.augmenting import Augmenting, Objective
from landa.training.probe import PROBE_SPACE, Probing
from landa.transport.distances import Weighting, bound_term, source_weights
from landa.transport.entropic import Cost, distribution_consistency


@dataclass(frozen=True, kw_only=True)
class Landa(Augmenting, Probing):
    """LanDA: augmenters that move each source towards the target's prompt and the other sources."""

    title = "LanDA"
    description = "language-guided multi-source domain adaptation"
    version = 3
    transforms_embeddings = True
    replays_steps = True
    multi_source = frozenset({"gamma", "lam", "sigma", "zeta", "sinkhorn_iterations", "weighting"})
    second_stage_parameters = frozenset(
        {"epsilon", "prediction", "head", *Probing.parameter_types()}
    )
    controls = (
        UNRELATED_PROMPT,
        Control("alpha_0", "α = 0", "Domain alignment (α)", {"alpha": 0.0}),
    )
    # The three losses of Eq. 6, added one at a time, as in the paper's Figures 2 and 4.
    ablations = (
        Ablation("DA", {"beta": 0.0, "gamma": 0.0}, "DA is the domain alignment loss."),
        Ablation("DA+CA", {"gamma": 0.0}, "CA is the class alignment loss."),
        Ablation("DA+CA+DC", {}, "DC is the distribution consistency loss."),
    )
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
    sinkhorn_iterations: Count = 12  # per stage; see landa.transport.sinkhorn
    logit_scale: Positive = 1.0  # s of Eq. 2
    normalise: bool = True  # scale the augmenters' output to unit length
    reduction: Literal["mean", "sum"] = "mean"  # how Eq. 1 and 2 are reduced over a batch
    weighting: Weighting = "paper"  # how Eq. 9 weights the sources
    prediction: Literal["aggregated", "raw"] = "aggregated"  # raw: skip Eq. 9 when predicting
    head: Literal["probe", "text"] = "probe"  # text: no Stage 2, as in rows A to C of Table 3
    probe_epoch_steps: Count = 256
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

    def domain_alignment(self, batch: Batch) -> Tensor:
        """Eq. 1 for each source, (sources,). A subclass may override any of the three losses."""
        return domain_alignment(batch.x, batch.augmented, batch.y, batch.directions)

    def class_alignment(self, batch: Batch) -> Tensor:
        """Eq. 2 for each source, (sources,)."""
        return class_alignment(batch.augmented, batch.y, batch.class_text, self.logit_scale)

    def distribution_consistency(self, batch: Batch, cost: Cost) -> tuple[Tensor, Tensor]:
        """Eq. 5 summed over source pairs, and the solver's marginal error (for logging only)."""
        return distribution_consistency(
            batch.augmented, batch.y, cost, self.zeta, self.sinkhorn_iterations
        )

    def objective(self, task: Task, as_printed: bool = False) -> Objective:
        """Return Eq. 6, summed over the sources. Each pair's transport term is counted once."""
        directions, cost = text_directions(task), Cost(task.class_text, self.lam, self.sigma)
        paired = self.gamma > 0 and len(task.sources) > 1

        def terms(x: Tensor, output: Tensor, y: Tensor) -> dict[str, Tensor]:
            z: Augmented
            if as_printed:
                z = _extend(output, self.normalise)
            else:
                z = products(output, x, y, directions, task.class_text, task.precision, paired)
                z = z.normalised() if self.normalise else z
            batch = Batch(x, y, z, directions, task.class_text)
            da, ca = self.domain_alignment(batch).sum(), self.class_alignment(batch).sum()
            transport = self.distribution_consistency(batch, cost) if paired else None
            images = y.shape[1] if self.reduction == "sum" else 1
            loss = (self.alpha * da + self.beta * ca) * images
            values = {"loss": loss, "domain_alignment": da, "class_alignment": ca}
            if transport:
                dc, error = transport
                values["loss"] = loss + self.gamma * dc
                values |= {"distribution_consistency": dc, "marginal_error": error}
            return values

        return terms

    def fit(self, task: Task, seed: int) -> Classifier:
        return self.first_stage(task, seed)(self)

    def first_stage(self, task: Task, seed: int) -> SecondStage:
        generator = torch.Generator().manual_seed(seed)
        augmenters, curves = self.train_augmenters(task, self.objective(task), generator)
        sources, cost = task.sources, Cost(task.class_text, self.lam, self.sigma)
        weights = source_weights(task, cost, self.weighting)
        shared = {f"weight/{s.name}": w for s, w in zip(sources, weights, strict=True)}
        if task.analyse:
            extended = self._extended(task, augmenters)
            shared["bound_term"] = bound_term(extended, [s.y for s in sources], weights, cost)

        def second_stage(method: Landa) -> Classifier:
            head = method._fit_head(task, augmenters, generator.clone_state())
            parameters = augmenters.size + (head.size if method.head == "probe" else 0)
            sizes = {"parameters": parameters, "steps": self.augmenter_steps(task)}
            aggregated = Aggregated(augmenters, weights, self.normalise, head)
            return replace(
                head if method.prediction == "raw" else aggregated,
                curves=curves | head.curves,
                diagnostics=shared | sizes | head.diagnostics,
                embedding_transform=_AggregatingTransform(augmenters, aggregated),
            )

        return second_stage

    def _fit_head(self, task: Task, augmenters: Augmenters, generator: torch.Generator) -> Linear:
        """Stage 2: fit the probe of Eq. 8 on the original and the augmented embeddings."""
        if self.head == "text":
            return nearest_text(task.class_text, task.logit_scale)
        x, y = task.pooled()
        views = [(self.epsilon, x), (1 - self.epsilon, torch.cat(self._extended(task, augmenters)))]
        return self.fit_probe(views, y, task.class_text, generator)

    def _extended(self, task: Task, augmenters: Augmenters) -> list[Tensor]:
        return [_extend(augmenters.one(k, s.x), self.normalise) for k, s in enumerate(task.sources)]


@dataclass(frozen=True)
class Aggregated(Classifier):
    """The classifier of Eq. 9, which applies the head to a weighted sum of augmenter outputs."""

    augmenters: Augmenters
    weights: list[float]
    normalise: bool
    head: Classifier

    def combine(self, x: Tensor) -> Tensor:
        """Return the weighted sum of all augmenters' outputs on `x`."""
        total = torch.zeros_like(x)
        for k, weight in enumerate(self.weights):
            total += weight * _extend(self.augmenters.one(k, x), self.normalise)
        return total

    def predict_proba(self, x: Tensor) -> Tensor:
        return self.head.predict_proba(self.combine(x))


@dataclass(frozen=True)
class _AggregatingTransform(AugmenterTransform):
    """A transform that uses the weighted sum of Eq. 9 to compare source and target images."""

    aggregated: Aggregated

    def towards_target(self, source: int, x: Tensor) -> Tensor:
        return self.aggregated.combine(x)


def _extend(output: Tensor, normalise: bool) -> Tensor:
    """Return the augmented embedding z: the augmenter's output, optionally normalised."""
    return normalize(output, dim=-1) if normalise else output
