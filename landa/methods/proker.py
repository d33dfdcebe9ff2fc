"""ProKeR (Bendou et al., CVPR 2025)."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch.nn.functional import one_hot

from landa.classifier import Classifier, nearest_text
from landa.matmul import inner
from landa.space import Count, Positive, Range, Space
from landa.task import Task
from landa.training import few_shot, kernel
from landa.training.ensembling import Ensembling
from landa.training.few_shot import TextAndCache

JITTER = 1e-4  # far below the smallest usual ridge, λ / views


@dataclass(frozen=True, kw_only=True)
class Proker(Ensembling):
    """ProKeR: the cosines x·T, plus λ times a kernel ridge regression of Y − ST with ridge λ.

    S holds the labelled embeddings, Y their one-hot labels and T the text embeddings.
    """

    title = "ProKeR"
    description = "zero-shot, plus a proximal kernel regression on the sources"
    seeded = False
    space: ClassVar[Space] = {
        "beta": Range(0.1, 10.0, log=True),
        "lam": Range(0.005, 10.0, log=True),
        "views": Range(1.0, 100.0, log=True),
        "prompt_weight": Range(0.0, 2.0),
    }

    beta: Positive = 1.7
    lam: Positive = 0.1
    views: Positive = 10.0  # the rows that a shot counts as; the authors take ten crops of it
    centres: Count = 2048  # the regression is exact up to this many images

    def fit(self, task: Task, seed: int) -> Classifier:
        (x, y), text = task.pooled(), self.text(task, task.target.text)
        centres = x[few_shot.rows_by_class(y, self.centres)]
        nystrom = kernel.Nystrom.around(centres, self.beta, JITTER)
        scales = (self.views * few_shot.image_weights(y)).sqrt()[:, None]
        gram, moments = x.new_zeros(()), x.new_zeros(())
        for rows in torch.arange(len(y), device=x.device).split(kernel.CHUNK):
            features = (scales[rows] * nystrom.features(x[rows])).T.contiguous()
            residuals = scales[rows] * (one_hot(y[rows], task.classes) - x[rows] @ text.T)
            gram = gram + inner(features, features)
            moments = moments + inner(features, residuals.T.contiguous())
        values = self.lam * nystrom.coefficients(kernel.ridge_weights(gram, moments, self.lam))
        zero_shot = nearest_text(text, task.logit_scale)
        fit = TextAndCache(
            zero_shot.weight,
            centres,
            task.logit_scale * values,
            self.beta,
            diagnostics={"parameters": values.numel()},
        )
        return few_shot.keeping_unseen(fit, zero_shot, y)
