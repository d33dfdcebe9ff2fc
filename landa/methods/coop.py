"""CoOp (Zhou et al., IJCV 2022)."""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from landa.classifier import Classifier, nearest_text
from landa.matmul import inner
from landa.method import Method
from landa.space import Choice, Count, Positive, Range, Space, Weight
from landa.task import Task
from landa.training import few_shot
from landa.words import Words

WARM_UP = 0.02  # the share of the steps at a tiny rate, as one epoch is of the published 50


def class_embeddings(words: Words, context: Tensor) -> Tensor:
    """Embed each class's prompt: the `context`, (tokens, width), its name and a full stop."""
    return words.encoder([(context, f"{name}.") for name in words.classes])


@dataclass(frozen=True, kw_only=True)
class Coop(Method):
    """CoOp: learns the vectors of one prompt for all classes, through the frozen text encoder."""

    title = "CoOp"
    description = "zero-shot with a prompt that is learned on the sources"
    as_published = False
    reads_prompts = False
    reads_words = True
    space: ClassVar[Space] = {
        "lr": Range(2e-4, 0.05, log=True),
        "start": Choice(("a photo of a", "")),
    }

    start: str = "a photo of a"  # the words that the context starts from; "" for random vectors
    context_length: Count = 16  # the number of random vectors
    # A step costs a pass through the text encoder whatever its batch, so these are few and large.
    steps: Count = 300
    batch_size: Count = 512
    lr: Positive = 0.002
    weight_decay: Weight = 5e-4

    def idle(self) -> set[str]:
        return {"context_length"} if self.start else set()

    def fit(self, task: Task, seed: int) -> Classifier:
        (x, y), words = task.pooled(), task.require_words(self.title)
        generator = torch.Generator().manual_seed(seed)
        if self.start:
            context = words.encoder.token_vectors(self.start)
        else:
            shape = (self.context_length, words.encoder.width)
            context = 0.02 * torch.randn(shape, generator=generator).to(task.device)
        optimiser = torch.optim.SGD(
            [context.requires_grad_()], self.lr, momentum=0.9, weight_decay=self.weight_decay
        )
        rates = few_shot.cosine_rates(optimiser, self.steps, round(WARM_UP * self.steps))
        batches, losses = few_shot.balanced_batches(y, self.batch_size, generator), []
        for _, rows in zip(rates, batches, strict=False):
            logits = task.logit_scale * inner(x[rows], class_embeddings(words, context))
            loss = cross_entropy(logits, y[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())
        return replace(
            nearest_text(class_embeddings(words, context.detach()), task.logit_scale),
            curves={"loss": few_shot.mean_curve(losses)},
            diagnostics={"parameters": context.numel(), "steps": self.steps},
        )
