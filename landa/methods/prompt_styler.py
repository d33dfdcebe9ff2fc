"""PromptStyler (Cho et al., ICCV 2023)."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, one_hot

from landa.classifier import Classifier, nearest_text
from landa.method import Method
from landa.space import Count, Positive, Range, Space, Weight
from landa.task import Task
from landa.training.augmenters import random_start
from landa.words import Text, Words


def styled(style: Tensor, words: Words) -> list[Text]:
    """Return "a S style of a CLASS" for each class. `style` is the vector of S, (1, width)."""
    return [("a", style, f"style of a {name}") for name in words.classes]


def style_loss(own: Tensor, earlier: Tensor, with_class: Tensor, classes: Tensor) -> Tensor:
    """The sum of the style diversity and content consistency losses, for one style.

    `own`, (d,), embeds "a S style of a", and `earlier` does for the earlier styles. `with_class`
    embeds that prompt with each class, and `classes` the bare names. There is no temperature.
    """
    diversity = (earlier @ own).abs().sum() / max(1, len(earlier))
    return diversity - (with_class @ classes.T).log_softmax(dim=1).diagonal().mean()


def arcface_loss(cosines: Tensor, y: Tensor, scale: float, margin: float) -> Tensor:
    """Cross-entropy, with `margin` added to the angle of the true class (Deng et al., 2019)."""
    angles = cosines.clamp(-1 + 1e-6, 1 - 1e-6).acos() + margin * one_hot(y, cosines.shape[1])
    return cross_entropy(scale * angles.cos(), y)


@dataclass(frozen=True, kw_only=True)
class PromptStyler(Method):
    """PromptStyler: a probe that is trained on the class names in many learned styles."""

    title = "PromptStyler"
    description = "a probe trained on text in learned styles, with no images"
    reads_images = False
    reads_prompts = False
    reads_words = True
    second_stage_parameters = frozenset(
        {"probe_epochs", "probe_batch_size", "probe_lr", "arcface_scale", "margin"}
    )
    # The styles are not searched by default, so that every trial can share them.
    space: ClassVar[Space] = {
        "probe_lr": Range(1e-3, 0.5, log=True),
        "arcface_scale": Range(2.0, 50.0, log=True),
        "margin": Range(0.0, 0.8),
    }

    styles: Count = 80
    steps: Count = 100  # for each style
    lr: Positive = 0.002
    probe_epochs: Count = 50
    probe_batch_size: Count = 128
    probe_lr: Positive = 0.005
    arcface_scale: Positive = 5.0
    margin: Weight = 0.5

    def pretrain(self, words: Words, seed: int) -> Tensor:
        """Learn the style vectors, (styles, width), one after another."""
        encoder, generator = words.encoder, torch.Generator().manual_seed(seed)
        classes = encoder(words.classes)
        starts = 0.02 * torch.randn(self.styles, 1, encoder.width, generator=generator)
        styles, earlier = [start.to(classes.device, copy=True) for start in starts], classes[:0]
        for style in styles:
            optimiser = torch.optim.SGD([style.requires_grad_()], self.lr, momentum=0.9)
            texts = [("a", style, "style of a"), *styled(style, words)]
            for _ in range(self.steps):
                embeddings = encoder(texts)
                optimiser.zero_grad()
                style_loss(embeddings[0], earlier, embeddings[1:], classes).backward()
                optimiser.step()
            style.requires_grad_(False)
            earlier = torch.cat([earlier, encoder(texts[:1])])
        return torch.cat(styles)

    def fit(self, task: Task, seed: int) -> Classifier:
        words, styles = task.require_words(self.title), self.pretrained(task, seed)
        x = torch.cat([words.encoder(styled(style, words)) for style in styles.split(1)])
        y = torch.arange(task.classes, device=x.device).repeat(len(styles))
        generator, d = torch.Generator().manual_seed(seed), x.shape[1]
        weight = random_start(d, (task.classes, d), generator).to(x.device).requires_grad_()
        optimiser, history = torch.optim.SGD([weight], self.probe_lr, momentum=0.9), []
        for _ in range(self.probe_epochs):
            total, order = x.new_zeros(()), torch.randperm(len(y), generator=generator)
            for rows in order.to(x.device).split(self.probe_batch_size):
                cosines = x[rows] @ normalize(weight).T
                loss = arcface_loss(cosines, y[rows], self.arcface_scale, self.margin)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                total += loss.detach() * len(rows)
            history.append(total / len(y))
        steps = self.probe_epochs * math.ceil(len(y) / self.probe_batch_size)
        return replace(
            nearest_text(normalize(weight.detach()), task.logit_scale),
            curves={"probe_loss": torch.stack(history).tolist()},
            diagnostics={"parameters": weight.numel(), "probe_steps": steps},
        )
