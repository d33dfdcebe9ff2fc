"""STEM (Nguyen et al., ICCV 2021), on frozen embeddings."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from landa.classifier import Classifier
from landa.losses import stem as losses
from landa.space import Positive, Range, Share, Space, Weight
from landa.task import Task
from landa.training.aligning import Aligning, expert_loss
from landa.training.layers import Dense

DISCRIMINATOR_WIDTH = 100


@dataclass(frozen=True, kw_only=True)
class Stem(Aligning):
    """STEM: a student mimics per-source experts, on features that align target and sources."""

    title = "STEM"
    description = "a student that mimics an ensemble of source experts"
    version = 3
    replays_steps = True
    multi_source = frozenset({"alpha"})
    space: ClassVar[Space] = {
        "alpha": Range(0.01, 1.0, log=True),
        "beta": Range(0.01, 1.0, log=True),
        "gamma": Range(0.01, 1.0, log=True),
        "mimic": Range(0.1, 1.0, log=True),
        "teacher_gradient": Range(0.0, 1.0),
        "noise": Range(0.0, 1.5),
        "lr": Range(3e-5, 3e-3, log=True),
    }

    alpha: Weight = 1.0  # α, β and γ of the supplement's Eq. 1
    beta: Weight = 0.1
    gamma: Weight = 0.1
    mimic: Positive = 1.0  # the weight of L^m
    noise: Weight = 1.0  # σ of the Gaussian noise added to the features
    vat_radius: Positive = 0.1  # relative to the typical norm of a standardised embedding
    # "flipped" follows the authors' code, and "minimax" follows their Eq. 1.
    adversary: Literal["flipped", "minimax"] = "flipped"
    discriminator: Literal["linear", "hidden"] = "linear"
    # The share of L^m's gradient that also trains the teacher. With all of it, the teacher and the
    # student can come to agree on a few classes for the whole target.
    teacher_gradient: Share = 0.3

    def idle(self) -> set[str]:
        return set() if self.beta else {"vat_radius"}

    def _discriminator(self, generator: torch.Generator) -> nn.Module:
        if self.discriminator == "linear":
            return Dense(self.hidden, 1, generator)
        first = Dense(self.hidden, DISCRIMINATOR_WIDTH, generator)
        return nn.Sequential(first, nn.ReLU(), Dense(DISCRIMINATOR_WIDTH, 1, generator))

    def fit(self, task: Task, seed: int) -> Classifier:
        generator = torch.Generator(task.device).manual_seed(seed)
        sources, classes, d = len(task.sources), task.classes, task.sources[0].x.shape[1]
        features = self.features(task, generator)
        experts, domain, student = (
            Dense(self.hidden, outputs, generator)
            for outputs in (sources * classes, sources, classes)
        )
        discriminator = self._discriminator(generator)
        discriminator_optimiser = self.adam(discriminator)

        def random_like(x: Tensor) -> Tensor:
            return torch.randn(x.shape, generator=generator, device=x.device)

        def predict(x: Tensor) -> Tensor:
            return student(features(x, task.precision, track=False))

        def step(x: Tensor, y: Tensor) -> dict[str, Tensor]:
            z = self.drop(features(x, task.precision), generator)
            z = z + self.noise * random_like(z)
            discriminator_optimiser.zero_grad()
            losses.discriminator_loss(discriminator(z.detach())).backward()
            discriminator_optimiser.step()

            expert_logits, domains = experts(z).unflatten(-1, (sources, classes)), domain(z)
            vat_arguments = (random_like(x[-1]), self.vat_radius * d**0.5)
            soft_labels = losses.teacher(expert_logits, domains)
            terms = {
                "experts": expert_loss(expert_logits[:-1], y),
                "domain": losses.domain_loss(domains[:-1]),
                "mimic": losses.mimic_loss(student(z), soft_labels, self.teacher_gradient),
                "clustering": losses.entropy(domains[-1])
                + losses.virtual_adversarial_loss(predict, x[-1], *vat_arguments),
            }
            weights = [1, self.alpha, self.mimic, self.beta]
            if self.adversary == "flipped":
                terms["confusion"] = losses.confusion_loss(discriminator(z))
                weights.append(self.gamma)
            else:
                terms["discriminator"] = losses.discriminator_loss(discriminator(z))
                weights.append(-self.gamma)
            weighted = [w * term for w, term in zip(weights, terms.values(), strict=True)]
            return {"loss": torch.stack(weighted).sum(), **terms}

        heads, adversaries = (experts, domain, student), [discriminator_optimiser]
        return self.train(task, features, heads, step, student.frozen, generator, adversaries)
