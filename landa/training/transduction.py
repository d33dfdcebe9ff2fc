"""What the methods that fit a target's unlabelled images without any source share."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from landa.classifier import Classifier
from landa.matmul import inner
from landa.space import Count, Weight
from landa.task import Task
from landa.training.ensembling import Ensembling
from landa.training.kernel import CHUNK, evenly_spaced

SAME_IMAGE = 1 - 1e-5  # the cosine from which an image is taken to be one that was fitted
SMALLEST_VARIANCE = 1e-8
Gaussians = tuple[Tensor, Tensor]  # the means and the diagonal variances, both (classes, d)


@dataclass(frozen=True, kw_only=True)
class SourceFree(Ensembling):
    """Base class of methods that read only the text and the target's unlabelled images."""

    reads_images = False
    sees_target = True
    seeded = False

    max_images: Count = 20_000  # bounds the time and the memory

    def images(self, task: Task) -> Tensor:
        """Return the target's images, or an evenly spaced sample of `max_images` of them."""
        x = task.require_unlabelled(self.title)
        return x[evenly_spaced(len(x), self.max_images, x.device)]


def log_likelihoods(x: Tensor, means: Tensor, variances: Tensor) -> Tensor:
    """ℓ_ic = −½ Σ_j [(x_ij − μ_cj)² / v_cj + log v_cj], as (images, classes)."""
    centre = means.mean(dim=0)  # Centring lessens the rounding error of the expanded square.
    x, means, variances = x - centre, means - centre, variances.clamp_min(SMALLEST_VARIANCE)
    constants = (means.square() / variances + variances.log()).sum(dim=1)
    return inner(x, means / variances) - (inner(x.square(), 1 / variances) + constants) / 2


def scatter(x: Tensor, q: Tensor, means: Tensor) -> Tensor:
    """Σ_i q_ic (x_ij − μ_cj)², as (classes, d)."""
    centre = x.mean(dim=0)
    x, means = x - centre, means - centre
    return q.T @ x.square() - 2 * means * (q.T @ x) + means.square() * q.sum(dim=0)[:, None]


def nearest(cosines: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the `count` largest of each row and their columns, passing over the image itself.

    The cosines are to the fitted images, and an image's own is set to zero in place. If there are
    too few, the rest of the result is zero.
    """
    best, column = cosines.max(dim=1, keepdim=True)
    others = cosines.scatter_(1, column, best * (best < SAME_IMAGE))
    values, columns = others.topk(min(count, cosines.shape[1]), dim=1)
    padding = (0, count - values.shape[1])
    return pad(values, padding), pad(columns, padding)


@dataclass(frozen=True)
class Transduced(Classifier):
    """One assignment step of TransCLIP or StatA, with the fitted images as the graph's other nodes.

    For a fitted image this is the papers' last step. They define no prediction for other images.
    """

    text: Tensor  # (classes, d), multiplied by the logit scale and by λ
    means: Tensor  # (classes, d)
    variances: Tensor  # (classes, d)
    likelihood_weight: float
    images: Tensor  # (images, d)
    votes: Tensor  # (images, classes): q before the last step, times the graph's weight
    reach: Tensor  # (images,): the cosine from which an image is among one's nearest
    neighbours: int

    def predict_proba(self, x: Tensor) -> Tensor:
        return torch.cat([self._assignments(rows) for rows in x.split(CHUNK // 4)])

    def _assignments(self, x: Tensor) -> Tensor:
        cosines = inner(x, self.images)
        values, columns = nearest(cosines, self.neighbours)
        edges = (cosines * (cosines > self.reach)).scatter_add_(1, columns, values)
        likelihoods = self.likelihood_weight * log_likelihoods(x, self.means, self.variances)
        return (inner(x, self.text) + likelihoods + edges @ self.votes).softmax(dim=1)


@dataclass(frozen=True, kw_only=True)
class Transducing(SourceFree):
    """Alternates between assigning the images to classes and fitting a Gaussian to each class.

    The assignments are q_ic ∝ p_ic^λ exp(ℓ_ic / 50 + ((W + Wᵀ) q)_ic / 2k), where p is zero-shot,
    and W holds the cosines of each image's k nearest others.
    """

    lam: Weight = 1.0
    likelihood_weight: Weight = 1 / 50
    graph_weight: Weight = 1.0
    neighbours: Count = 3
    rounds: Count = 10
    assignment_steps: Count = 5  # in each round

    @abstractmethod
    def start(self, x: Tensor, p: Tensor, text: Tensor) -> Gaussians:
        """Return the first Gaussians, given the zero-shot probabilities `p`."""

    @abstractmethod
    def update(self, x: Tensor, q: Tensor, start: Gaussians) -> Gaussians:
        """Fit the Gaussians to the assignments `q`, (images, classes)."""

    def fit(self, task: Task, seed: int) -> Classifier:
        x, text, k = self.images(task), self.text(task, task.target.text), self.neighbours
        found = [nearest(inner(rows, x), k + 1) for rows in x.split(CHUNK // 4)]
        cosines, columns = (torch.cat(part) for part in zip(*found, strict=True))
        weight, logits = self.graph_weight / (2 * k), task.logit_scale * inner(x, text)
        graph = _symmetric(weight * cosines[:, :k], columns[:, :k])
        q = previous = logits.softmax(dim=1)
        gaussians = start = self.start(x, q, text)
        for done in range(self.rounds + 1):
            gaussians = self.update(x, q, start) if done else start
            own = self.lam * logits + self.likelihood_weight * log_likelihoods(x, *gaussians)
            for _ in range(self.assignment_steps):
                previous, q = q, (own + _neighbour_sums(graph, q)).softmax(dim=1)
        return Transduced(
            self.lam * task.logit_scale * text,
            *gaussians,
            self.likelihood_weight,
            x,
            weight * previous,
            cosines[:, k - 1 :].mean(dim=1),  # halfway to the next image, so rounding cannot matter
            k,
        )


def _symmetric(values: Tensor, columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the columns, the values and the rows' offsets of W + Wᵀ, given each row of W."""
    rows = torch.arange(len(values), device=values.device).repeat_interleave(values.shape[1])
    rows, ends = torch.cat([rows, columns.flatten()]), torch.cat([columns.flatten(), rows])
    order, counts = rows.argsort(stable=True), rows.bincount()
    return ends[order], values.flatten().repeat(2)[order], counts.cumsum(dim=0) - counts


def _neighbour_sums(graph: tuple[Tensor, Tensor, Tensor], q: Tensor) -> Tensor:
    """Multiply `q` by the sparse `graph`. Unlike index_add, this is repeatable on a GPU."""
    columns, values, offsets = graph
    return embedding_bag(columns, q, offsets, mode="sum", per_sample_weights=values)
