"""What the few-shot methods share, to take large and uneven sources as they would take 16 shots."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from landa.calibration import log_probabilities
from landa.classifier import Classifier, Linear
from landa.matmul import inner
from landa.training.kernel import CHUNK, evenly_spaced, kernel

MOST_SHOTS = 16  # the most images of a class for which these methods were published
BATCHES_AT_ONCE = 100


def shots(y: Tensor) -> float:
    """Return the images that each class counts as: the mean class size, up to MOST_SHOTS."""
    return min(MOST_SHOTS, len(y) / len(y.unique()))


def image_weights(y: Tensor) -> Tensor:
    """Return weights, (images,), that add up to `shots` in each class. On few shots they are 1."""
    return shots(y) / y.bincount()[y].float()


def rows_by_class(y: Tensor, limit: int) -> Tensor:
    """Choose about `limit` rows, with an equal share, of at least MOST_SHOTS, for each class.

    A class's rows are evenly spaced, so each source has its proportion of them.
    """
    if len(y) <= limit:
        return torch.arange(len(y), device=y.device)
    classes = y.argsort(stable=True).split(y.unique(return_counts=True)[1].tolist())
    share = max(MOST_SHOTS, limit // len(classes))
    return torch.cat([rows[evenly_spaced(len(rows), share, y.device)] for rows in classes])


def balanced_batches(y: Tensor, size: int, generator: torch.Generator) -> Iterator[Tensor]:
    """Yield batches of rows indefinitely, drawn with replacement so that classes are even."""
    order, counts = y.argsort(stable=True), y.unique(return_counts=True)[1]
    starts = counts.cumsum(dim=0) - counts
    while True:
        # A copy to a GPU waits for it, so many batches are drawn at once.
        draws = torch.randint(2**31, (BATCHES_AT_ONCE, 2, size), generator=generator).to(y.device)
        labels = draws[:, 0] % len(counts)
        yield from order[starts[labels] + draws[:, 1] % counts[labels]]


def cosine_rates(optimiser: torch.optim.Optimizer, count: int, warm_up: int = 0) -> Iterator[int]:
    """Yield `count` indices, and set the learning rate for each on a cosine that falls to zero.

    The first `warm_up` of them have the rate 1e-5 instead, as in CoOp's and CLAP's first epoch.
    """
    group = optimiser.param_groups[0]
    peak = group["lr"]
    for index in range(count):
        rate = peak * (1 + math.cos(math.pi * index / count)) / 2
        group["lr"] = min(rate, 1e-5) if index < warm_up else rate
        yield index


def mean_curve(losses: list[Tensor], points: int = 50) -> list[float]:
    """Average the losses of consecutive steps, to give a curve of at most `points` values."""
    parts = torch.stack(losses).tensor_split(min(points, len(losses)))
    return torch.stack([part.mean() for part in parts]).tolist()


@dataclass(frozen=True)
class TextAndCache(Classifier):
    """Zero-shot logits, plus a weighted sum of exp(−β (1 − x·k)) over cached embeddings k."""

    text: Tensor  # (classes, d), multiplied by the logit scale
    keys: Tensor  # (keys, d)
    values: Tensor  # (classes, keys)
    beta: float

    def logits(self, x: Tensor) -> Tensor:
        return inner(x, self.text) + inner(kernel(x, self.keys, self.beta), self.values)

    def predict_proba(self, x: Tensor) -> Tensor:
        return torch.cat([self.logits(rows).softmax(dim=1) for rows in x.split(CHUNK)])


@dataclass(frozen=True)
class AmongSeen(Classifier):
    """Classes that had no images keep their zero-shot probabilities. `fit` shares out the rest."""

    fit: Classifier
    zero_shot: Classifier
    seen: Tensor  # (seen classes,)

    def predict_proba(self, x: Tensor) -> Tensor:
        found = self.zero_shot.predict_proba(x)
        own = log_probabilities(self.fit.predict_proba(x)[:, self.seen]).softmax(dim=1)
        found[:, self.seen] = own * found[:, self.seen].sum(dim=1, keepdim=True)
        return found


def keeping_unseen(fit: Classifier, zero_shot: Linear, y: Tensor) -> Classifier:
    """Protect the classes that are not in `y`, which `fit` has learned never to predict."""
    if len(seen := y.unique()) == len(zero_shot.bias):
        return fit
    return AmongSeen(fit, zero_shot, seen, curves=fit.curves, diagnostics=fit.diagnostics)
