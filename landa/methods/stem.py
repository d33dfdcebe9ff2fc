"""STEM (Nguyen et al., ICCV 2021), on frozen embeddings."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from landa import stem_losses as losses
from landa.aligning import Aligning, Dense, expert_loss
from landa.classifier import Classifier
from landa.space import Positive, Range, Space, Weight
from landa.task import Task

DISCRIMINATOR_WIDTH = 100


@dataclass(frozen=True, kw_only=True)
class Stem(Aligning):
    """A student that mimics the sources' experts, where the target looks like a source."""

    title = "STEM"
    multi_source = frozenset({"alpha"})
    space: ClassVar[Space] = {
        "alpha": Range(0.01, 1.0, log=True),
        "beta": Range(0.01, 1.0, log=True),
        "gamma": Range(0.01, 1.0, log=True),
        "mimic": Range(0.1, 1.0, log=True),
        "noise": Range(0.0, 1.5),
        "lr": Range(3e-5, 3e-3, log=True),
    }

    alpha: Weight = 1.0  # α, β and γ of the supplement's Eq. 1
    beta: Weight = 0.1
    gamma: Weight = 0.1
    mimic: Positive = 1.0  # the weight of L^m
    noise: Weight = 1.0  # σ of the generator's noise
    vat_radius: Positive = 0.1  # over the typical length of a standardised embedding

    def idle(self) -> set[str]:
        return set() if self.beta else {"vat_radius"}

    def fit(self, task: Task, seed: int) -> Classifier:
        generator = torch.Generator(task.device).manual_seed(seed)
        sources, classes, d = len(task.sources), task.classes, task.sources[0].x.shape[1]
        features = Dense(d, self.hidden, generator)
        experts, domain, student, critic = (
            Dense(self.hidden, outputs, generator)
            for outputs in (sources * classes, sources, classes, DISCRIMINATOR_WIDTH)
        )
        discriminator = nn.Sequential(critic, nn.ReLU(), Dense(DISCRIMINATOR_WIDTH, 1, generator))
        opponent = self.adam(discriminator)

        def random_like(x: Tensor) -> Tensor:
            return torch.randn(x.shape, generator=generator, device=x.device)

        def predict(x: Tensor) -> Tensor:
            return student(features(x, task.precision).relu())

        def step(x: Tensor, y: Tensor) -> dict[str, Tensor]:
            z = self.drop(features(x, task.precision).relu(), generator)
            z = z + self.noise * random_like(z)
            opponent.zero_grad()
            losses.discriminator_loss(discriminator(z.detach())).backward()
            opponent.step()

            votes, domains = experts(z).unflatten(-1, (sources, classes)), domain(z)
            moves = (random_like(x[-1]), self.vat_radius * d**0.5)
            terms = {
                "experts": expert_loss(votes[:-1], y),
                "domain": losses.domain_loss(domains[:-1]),
                "mimic": losses.mimic_loss(student(z), losses.teacher(votes, domains)),
                "clustering": losses.entropy(domains[-1])
                + losses.virtual_adversarial_loss(predict, x[-1], *moves),
                "discriminator": losses.discriminator_loss(discriminator(z)),
            }
            weights = (1, self.alpha, self.mimic, self.beta, -self.gamma)
            weighted = [w * term for w, term in zip(weights, terms.values(), strict=True)]
            return {"loss": torch.stack(weighted).sum(), **terms}

        return self.train(
            task, (features, experts, domain, student), step, student.frozen, generator
        )
