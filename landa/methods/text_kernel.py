"""TextKernel: a zero-shot classifier whose errors on the sources are corrected by a kernel.

The logits are s · x·t(c) + β f_c(x). The kernel ridge regression f predicts what the text gets
wrong, and fades away from the sources' images, which leaves the text to decide there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from landa.classifier import Classifier
from landa.matmul import inner
from landa.space import Count, Positive, Range, Space
from landa.task import CLIP_SCALE, Task
from landa.training import kernel
from landa.training.ensembling import Ensembling
from landa.training.kernel import CHUNK, Nystrom, evenly_spaced

# The candidates for s and β, with the mean and the standard deviation of their normal priors.
# Those of s are multiples of the backbone's logit scale.
TEXT_SCALES, TEXT_PRIOR = tuple(step / 4 for step in range(7)), (1.0, 0.3)
KERNEL_SCALES, KERNEL_PRIOR = tuple(2.0 * step for step in range(16)), (10.0, 5.0)
# Held-out sources are only a few examples of a domain shift, so their images count as this many.
EVIDENCE = 100
# The parts of a single source resemble each other more than another domain does, so they call for
# too large a β against the text. This share of it is used.
SINGLE_SOURCE_SHARE = 0.5
FOLDS = 5  # the most groups of images that are held out in turn
SCORED = 1000  # the most images that are scored in each of them


@dataclass(frozen=True)
class CorrectedText(Classifier):
    """Text logits plus a kernel regression. Classes with no images keep their zero-shot share."""

    text: Tensor  # (classes, d)
    text_scale: float  # s
    seen: Tensor  # (seen classes,): the labels that the sources have
    mean: Tensor  # (d,)
    whitening: Tensor  # (d, d)
    centres: Tensor  # (centres, d)
    gamma: float
    coefficients: Tensor  # (seen classes, centres), multiplied by β
    logit_scale: float = CLIP_SCALE  # the backbone's

    def predict_proba(self, x: Tensor) -> Tensor:
        return torch.cat([self._probabilities(rows) for rows in x.split(CHUNK)])

    def _probabilities(self, x: Tensor) -> Tensor:
        z, cosines = kernel.whiten(x, self.mean, self.whitening), x @ self.text.T
        correction = kernel.kernel(z, self.centres, self.gamma) @ self.coefficients.T
        corrected = (self.text_scale * cosines[:, self.seen] + correction).softmax(dim=1)
        found = (self.logit_scale * cosines).softmax(dim=1)
        found[:, self.seen] = corrected * found[:, self.seen].sum(dim=1, keepdim=True)
        return found


class _Fold(NamedTuple):
    """A group of source images: its share of the regression's sums, and a sample to score."""

    gram: Tensor  # (centres, centres)
    moments: Tensor  # (centres, text scales × classes)
    features: Tensor  # (sample, centres)
    cosines: Tensor  # (sample, classes)
    y: Tensor  # (sample,)


def residuals(cosines: Tensor, y: Tensor, text_scale: float) -> Tensor:
    """Return the regression's targets: the labels, minus the text's probabilities at scale s / 2.

    At its full scale the text is so sure of most images that their residuals would be zero.
    """
    return one_hot(y, cosines.shape[1]) - (text_scale / 2 * cosines).softmax(dim=1)


@dataclass(frozen=True, kw_only=True)
class TextKernel(Ensembling):
    """A prompt ensemble, corrected by kernel ridge regression on the sources."""

    title = "TextKernel"
    description = "zero-shot, corrected by kernel regression on the sources"
    version = 2
    seeded = False
    space: ClassVar[Space] = {
        "gamma": Range(0.5, 5.0, log=True),
        "ridge": Range(0.1, 3.0, log=True),
        "shrinkage": Range(1.0, 100.0, log=True),
        "prompt_weight": Range(0.0, 2.0),
    }

    gamma: Positive = 2.0  # γ, how fast the kernel falls with distance
    ridge: Positive = 0.5
    shrinkage: Positive = 10.0  # of the covariance that whitens the embeddings
    centres: Count = 2048  # the regression is exact up to this many images
    fit_scales: bool = True  # choose s and β on held-out sources; if not, use their prior means

    def fit(self, task: Task, seed: int) -> Classifier:
        x, labels = task.pooled()
        seen, y = labels.unique(return_inverse=True)
        mean, whitening = x.mean(dim=0), kernel.whitening(x, y, len(seen), self.shrinkage)
        sizes = torch.tensor([len(source.y) for source in task.sources], device=x.device)
        domains = torch.arange(len(sizes), device=x.device).repeat_interleave(sizes)
        by_class = y.argsort(stable=True)
        chosen = by_class[evenly_spaced(len(y), self.centres, x.device)]
        nystrom = Nystrom.around(kernel.whiten(x[chosen], mean, whitening), self.gamma)
        cosines = torch.cat([s.x @ self.text(task, s.text)[seen].T for s in task.sources])
        scales, unit = TEXT_SCALES if self.fit_scales else TEXT_PRIOR[:1], task.logit_scale

        def features(rows: Tensor) -> Tensor:
            return nystrom.features(kernel.whiten(x[rows], mean, whitening))

        def fold(rows: Tensor) -> _Fold:
            gram, moments = x.new_zeros(()), x.new_zeros(())
            for chunk in rows.split(CHUNK):
                own = features(chunk).T.contiguous()
                targets = [residuals(cosines[chunk], y[chunk], s * unit) for s in scales]
                gram = gram + inner(own, own)
                moments = moments + inner(own, torch.cat(targets, dim=1).T.contiguous())
            sample = rows[evenly_spaced(len(rows), SCORED, x.device)]
            return _Fold(gram, moments, features(sample), cosines[sample], y[sample])

        # A single source is split into parts, each with an equal share of every class.
        groups = (domains if len(sizes) > 1 else by_class.argsort()) % FOLDS
        folds = [fold(by_class[groups[by_class] == group]) for group in groups.unique()]
        text_scale, kernel_scale = TEXT_PRIOR[0], KERNEL_PRIOR[0]
        if self.fit_scales and len(folds) > 1:
            text_scale, kernel_scale = self._best_scales(folds, unit)
            kernel_scale *= SINGLE_SOURCE_SHARE if len(sizes) == 1 and text_scale else 1
        weights = self._weights(folds).unflatten(1, (len(scales), -1))[:, scales.index(text_scale)]
        return CorrectedText(
            self.text(task, task.target.text),
            text_scale * unit,
            seen,
            mean,
            whitening,
            nystrom.centres,
            self.gamma,
            kernel_scale * nystrom.coefficients(weights),
            task.logit_scale,
            diagnostics={
                "parameters": weights.numel(),
                "text_scale": text_scale * unit,
                "kernel_scale": kernel_scale,
            },
        )

    def _weights(self, folds: Sequence[_Fold]) -> Tensor:
        """Solve the regression on the images of `folds`, for every text scale at once."""
        gram = torch.stack([fold.gram for fold in folds]).sum(dim=0)
        moments = torch.stack([fold.moments for fold in folds]).sum(dim=0)
        return kernel.ridge_weights(gram, moments, self.ridge)

    def _best_scales(self, folds: Sequence[_Fold], unit: float) -> tuple[float, float]:
        """Return the most probable s / `unit` and β, given each held-out fold's labels."""
        losses = torch.zeros(len(TEXT_SCALES), len(KERNEL_SCALES), device=folds[0].y.device)
        for held in folds:
            weights = self._weights([fold for fold in folds if fold is not held])
            corrections = inner(held.features, weights.T.contiguous()).chunk(len(TEXT_SCALES), 1)
            for row, (s, f) in enumerate(zip(TEXT_SCALES, corrections, strict=True)):
                for column, beta in enumerate(KERNEL_SCALES):
                    logits = s * unit * held.cosines + beta * f
                    losses[row, column] += cross_entropy(logits, held.y)
        evidence = min(EVIDENCE, sum(len(fold.y) for fold in folds))
        costs = {
            (s, beta): evidence * loss / len(folds)
            + _prior_cost(s, *TEXT_PRIOR)
            + _prior_cost(beta, *KERNEL_PRIOR)
            for s, own in zip(TEXT_SCALES, losses.tolist(), strict=True)
            for beta, loss in zip(KERNEL_SCALES, own, strict=True)
        }
        return min(costs, key=costs.__getitem__)


def _prior_cost(value: float, mean: float, deviation: float) -> float:
    """The negative logarithm of a normal density, up to a constant."""
    return ((value - mean) / deviation) ** 2 / 2
