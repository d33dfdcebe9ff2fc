"""STEM (Nguyen et al., ICCV 2021), following its authors' code. See docs/stem.md."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from landa.classifier import Classifier
from landa.losses import stem as losses
from landa.space import Positive, Range, Space, Weight
from landa.task import Task
from landa.training.aligning import expert_loss
from landa.training.network_methods import NetworkMethod


@dataclass(frozen=True, kw_only=True)
class StemOriginal(NetworkMethod):
    """STEM on frozen features, with the network, batches and loss weights of its authors' code."""

    title = "STEM, authors' recipe"
    description = "STEM with the network and the settings of its authors' code"
    sees_target = True
    replays_steps = True
    multi_source = frozenset({"alpha"})
    space: ClassVar[Space] = {
        "alpha": Range(0.01, 1.0, log=True),
        "beta": Range(0.01, 1.0, log=True),
        "gamma": Range(0.0, 0.5),
        "mimic": Range(0.1, 1.0, log=True),
    }

    alpha: Weight = 1.0  # α, β and γ of the supplement's Eq. 1
    beta: Weight = 0.01
    gamma: Weight = 0.1
    mimic: Positive = 0.1  # the weight of L^m
    vat_radius: Positive = 3.5  # in the units of the network's input

    def idle(self) -> set[str]:
        return set() if self.beta else {"vat_radius"}

    def fit(self, task: Task, seed: int) -> Classifier:
        network, sources = self.network(task, seed), len(task.sources)
        student, *experts = (network.head(task.classes) for _ in range(1 + sources))
        domain, discriminator = network.critic(sources), network.critic(1)
        discriminator_optimiser = self.adam(discriminator)

        def step(x: Tensor, y: Tensor, target: Tensor) -> dict[str, Tensor]:
            batches = [network(batch, track=True) for batch in (*x, target)]
            # All sources, and the target: (2, sources × batch, ...).
            z = torch.cat(batches).unflatten(0, (2, -1))
            flat = z.flatten(2).float()
            with torch.autocast(task.device.type, enabled=False):
                discriminator_optimiser.zero_grad()
                losses.discriminator_loss(discriminator(flat.detach())).backward()
                discriminator_optimiser.step()
                domains, confusion = domain(flat), losses.confusion_loss(discriminator(flat))

            logits = [torch.stack([expert(own) for expert in experts], 1) for own in batches]
            teacher = losses.teacher(torch.cat(logits).unflatten(0, (2, -1)), domains)
            student_logits = torch.stack([student(own, track=True) for own in z])
            start = torch.empty_like(target).normal_(generator=network.random)
            smoothness = losses.virtual_adversarial_loss(
                lambda moved: student(network(moved)), target, start, self.vat_radius
            )
            terms = {
                "experts": expert_loss(torch.stack(logits[:-1]), y),
                "domain": losses.domain_loss(domains[0].unflatten(0, y.shape)),
                "mimic": losses.mimic_loss(student_logits, teacher, teacher_gradient=1),
                "clustering": losses.entropy(domains[1]) + smoothness,
                "confusion": confusion,
            }
            weights = (1, self.alpha, self.mimic, self.beta, self.gamma)
            weighted = [w * term for w, term in zip(weights, terms.values(), strict=True)]
            return {"loss": torch.stack(weighted).sum(), **terms}

        heads = (student, *experts, domain)
        return self.train(task, network, heads, step, student.frozen, [discriminator_optimiser])
