"""LADS (Dunlap et al., ICLR 2023), run once per source."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import normalize

from landa.classifier import Average, Classifier, Curves
from landa.losses.alignment import (
    class_alignment,
    domain_alignment,
    inverse_frequencies,
    text_directions,
)
from landa.losses.products import products
from landa.method import SecondStage
from landa.space import BatchSize, Choice, Count, Milestones, Positive, Range, Share, Space, Weight
from landa.task import Task
from landa.training.augmenters import Augmenters, AugmenterTransform
from landa.training.augmenting import Augmenting, Objective
from landa.training.probe import PROBE_SPACE, Probing

CLASS_PROMPT = "a photo of a {}"


@dataclass(frozen=True, kw_only=True)
class Lads(Augmenting, Probing):
    """LADS: probes trained on original and augmented embeddings, and applied to original ones."""

    title = "LADS"
    description = "latent augmentation using domain descriptions"
    version = 3
    transforms_embeddings = True
    replays_steps = True
    prompts = (CLASS_PROMPT,)
    multi_source = frozenset({"pooled"})
    second_stage_parameters = frozenset({"epsilon", "pooled", *Probing.parameter_types()})
    space: ClassVar[Space] = {
        "alpha": Range(0.05, 0.95),
        "logit_scale": Range(1.0, 100.0, log=True),
        "lr": Range(1e-4, 1e-2, log=True),
        "weight_decay": Range(1e-4, 0.1, log=True),
        # With the published 256, a small source gets only one step in each of the 50 epochs.
        "batch_size": Choice((256, "auto")),
        "epsilon": Range(0.0, 1.0),
        "pooled": Choice((False, True)),
        **PROBE_SPACE,
    }

    alpha: Share = 0.5  # the weight of domain alignment; class alignment has 1 − alpha
    logit_scale: Positive = 1.0
    epsilon: Share = 0.5  # the weight of the original embeddings in the probe's loss
    pooled: bool = False  # train one probe on all sources instead of averaging one per source
    batch_size: BatchSize = 256
    lr: Positive = 0.001
    lr_milestones: Milestones = ()
    weight_decay: Weight = 0.005
    probe_epoch_steps: Count = 128

    def objective(self, task: Task, as_printed: bool = False) -> Objective:
        """Return the sum of the per-source losses. The sources' augmenters share no weights."""
        directions, weights = text_directions(task), inverse_frequencies(task)
        text = task.prompt_text[CLASS_PROMPT]

        def terms(x: Tensor, output: Tensor, y: Tensor) -> dict[str, Tensor]:
            z = output if as_printed else products(output, x, y, directions, text, task.precision)
            da = domain_alignment(x, z, y, directions).sum()
            unit = normalize(z, dim=-1) if isinstance(z, Tensor) else z.normalised()
            ca = class_alignment(unit, y, text, self.logit_scale, weights).sum()
            loss = self.alpha * da + (1 - self.alpha) * ca
            return {"loss": loss, "domain_alignment": da, "class_alignment": ca}

        return terms

    def fit(self, task: Task, seed: int) -> Classifier:
        return self.first_stage(task, seed)(self)

    def first_stage(self, task: Task, seed: int) -> SecondStage:
        generator = torch.Generator().manual_seed(seed)
        augmenters, curves = self.train_augmenters(task, self.objective(task), generator)
        return lambda method: method._fit_probes(task, augmenters, curves, generator.clone_state())

    def _fit_probes(
        self, task: Task, augmenters: Augmenters, curves: Curves, generator: torch.Generator
    ) -> Classifier:
        extended = [normalize(augmenters.one(k, s.x), dim=-1) for k, s in enumerate(task.sources)]
        groups = [(s.x, s.y, z) for s, z in zip(task.sources, extended, strict=True)]
        if self.pooled:
            groups = [(*task.pooled(), torch.cat(extended))]
        probes = [
            self.fit_probe(
                [(self.epsilon, x), (1 - self.epsilon, z)], y, task.class_text, generator
            )
            for x, y, z in groups
        ]
        probe_loss = torch.tensor([probe.curves["probe_loss"] for probe in probes]).mean(dim=0)
        diagnostics = {
            "parameters": augmenters.size + sum(probe.size for probe in probes),
            "steps": self.augmenter_steps(task),
            # Report the smallest step count among the probes.
            **{name: min(p.diagnostics[name] for p in probes) for name in probes[0].diagnostics},
        }
        curves = {**curves, "probe_loss": probe_loss.tolist()}
        transform = AugmenterTransform(augmenters)
        return Average(
            probes, curves=curves, diagnostics=diagnostics, embedding_transform=transform
        )
