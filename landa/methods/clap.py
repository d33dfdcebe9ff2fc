"""CLAP (Silva-Rodríguez et al., CVPR 2024)."""

import math
from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from landa.classifier import Classifier, nearest_text
from landa.matmul import inner
from landa.space import Count, Positive, Range, Space, Weight
from landa.task import Task
from landa.training import few_shot
from landa.training.ensembling import Ensembling


def multipliers(x: Tensor, y: Tensor, zero_shot: Classifier, classes: int) -> Tensor:
    """Return λ_c, (classes,): the mean zero-shot probability of class c on its own images.

    It is 1 for a class without images.
    """
    own = (zero_shot.predict_proba(x[y == label])[:, label] for label in range(classes))
    return torch.stack([probabilities.mean() for probabilities in own]).nan_to_num(1.0)


@dataclass(frozen=True, kw_only=True)
class Clap(Ensembling):
    """CLAP: a cosine probe that starts from the text u, with the penalty mean λ_c ‖w_c − u_c‖²."""

    title = "CLAP"
    description = "a probe that is held near the text where zero-shot is right"
    space: ClassVar[Space] = {
        "penalty": Range(0.01, 10.0, log=True),
        "lr": Range(0.01, 1.0, log=True),
        "prompt_weight": Range(0.0, 2.0),
    }

    penalty: Weight = 1.0  # multiplies every λ_c; 0 gives the paper's ZS-LP
    # The authors' u is not of unit length, and their rate and penalty suit its length. That is
    # about 11.3 under RN50, 8.9 under ViT-B/16 and 14.4 under ViT-L/14.
    text_length: Positive = 11.3
    epochs: Count = 300  # each has as many batches as 16 images of each class would fill
    batch_size: Count = 256
    lr: Positive = 0.1

    def fit(self, task: Task, seed: int) -> Classifier:
        (x, y), text = task.pooled(), self.text(task, task.target.text)
        zero_shot = nearest_text(text, task.logit_scale)
        lam = self.penalty * multipliers(x, y, zero_shot, task.classes)
        start = self.text_length * text
        weight = start.clone().requires_grad_()
        optimiser = torch.optim.SGD([weight], self.lr, momentum=0.9)
        batches = few_shot.balanced_batches(y, self.batch_size, torch.Generator().manual_seed(seed))
        epoch_steps, losses = math.ceil(few_shot.shots(y) * len(y.unique()) / self.batch_size), []
        for _ in few_shot.cosine_rates(optimiser, self.epochs, warm_up=1):
            for rows in islice(batches, epoch_steps):
                loss = cross_entropy(task.logit_scale * inner(x[rows], normalize(weight)), y[rows])
                loss = loss + (lam * (weight - start).square().sum(dim=1)).mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                losses.append(loss.detach())
        fit = replace(
            nearest_text(normalize(weight.detach()), task.logit_scale),
            curves={"loss": few_shot.mean_curve(losses)},
            diagnostics={"parameters": weight.numel(), "steps": len(losses)},
        )
        return few_shot.keeping_unseen(fit, zero_shot, y)
