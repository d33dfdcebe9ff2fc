"""Adapting any classifier to unlabelled images, with a Gaussian mixture fitted by EM."""

from dataclasses import dataclass

import torch
from torch import Tensor

from landa.calibration import log_probabilities
from landa.classifier import Classifier, checked_probabilities
from landa.matmul import inner

ROUNDS, WEIGHT, SHRINKAGE = 10, 0.3, 1.0
# Adaptation is safe from these values up. docs/adapting.md has the measurements behind them.
FEWEST_PER_CLASS, LEAST_EVENNESS = 5, 0.6


@dataclass(frozen=True)
class Adapted(Classifier):
    """A classifier's log-probabilities, plus the linear logits of a Gaussian mixture."""

    prior: Classifier
    weight: Tensor  # (classes, d)
    bias: Tensor  # (classes,)
    domain: str | None = None  # the domain of the unlabelled images; others get `prior` alone

    def predict_proba(self, x: Tensor) -> Tensor:
        prior = self.prior.for_domain(self.domain) if self.domain else self.prior
        logits = torch.addmm(self.bias, x, self.weight.T)
        return (log_probabilities(prior.predict_proba(x)) + logits).softmax(dim=1)

    def for_domain(self, name: str) -> Classifier:
        return self if self.domain in (name, None) else self.prior.for_domain(name)


def adapt(
    classifier: Classifier,
    x: Tensor,
    classes: int,
    domain: str | None = None,
    *,
    temperature: float = 1.0,
    rounds: int = ROUNDS,
    weight: float = WEIGHT,
    shrinkage: float = SHRINKAGE,
) -> Adapted:
    """Fit one Gaussian for each class to `x`, with `classifier` as each image's prior.

    `temperature` is the one that calibrates `classifier`, and it applies to the result too. An
    earlier adaptation to the same domain is replaced.
    """
    if not len(x):
        raise ValueError("adaptation needs at least one unlabelled image")
    if isinstance(classifier, Adapted) and classifier.domain == domain:
        classifier = classifier.prior
    own = classifier.for_domain(domain) if domain else classifier
    log_prior = log_probabilities(checked_probabilities(own, x, classes)) / temperature
    if not log_prior.isfinite().all():
        raise FloatingPointError("the classifier's probabilities are not finite")
    centre = x.mean(dim=0)
    x = x - centre
    scatter = (x.T @ x).double()
    posterior = prior = log_prior.softmax(dim=1)
    for _ in range(rounds):
        slopes, bias = (weight * part for part in discriminant(x, scatter, posterior, shrinkage))
        posterior = (log_prior + inner(x, slopes) + bias).softmax(dim=1)
    diagnostics = {"unlabelled_images": len(x), "evenness": evenness(prior)}
    slopes, bias = temperature * slopes, temperature * (bias - slopes @ centre)
    return Adapted(classifier, slopes, bias, domain, diagnostics=diagnostics)


def discriminant(
    x: Tensor, scatter: Tensor, posterior: Tensor, shrinkage: float
) -> tuple[Tensor, Tensor]:
    """The M step: return the weights and the bias of the mixture's linear logits.

    `x` is centred, `scatter` is xᵀx, and `posterior` is (images, classes). Each class has one
    extra image at the origin, so a class without images gets the logit 0. The covariance Σ is
    shrunk to Σ + shrinkage · (1 + 2d/n) σ² I, where σ² is its mean eigenvalue.
    """
    (n, d), counts = x.shape, posterior.sum(dim=0).double()[:, None] + 1
    means = (posterior.T @ x).double() / counts
    covariance = (scatter - (counts * means).T @ means) / n
    variance = covariance.diagonal().mean().clamp_min(1e-6)  # Identical images have none.
    covariance.diagonal().add_(shrinkage * (1 + 2 * d / n) * variance)
    slopes = torch.cholesky_solve(means.T, torch.linalg.cholesky(covariance)).T
    return slopes.float().contiguous(), -torch.linalg.vecdot(slopes, means).float() / 2


def evenness(probabilities: Tensor) -> float:
    """The effective share of the classes among the predictions: exp(entropy) / classes.

    It is 1 if all classes are predicted equally often, and k / classes if only k of them are.
    """
    classes = probabilities.shape[1]
    shares = probabilities.argmax(dim=1).bincount(minlength=classes) / len(probabilities)
    return torch.special.entr(shares).sum().exp().item() / classes


def cautions(adapted: Adapted) -> list[str]:
    """Say why the images of a new adaptation may have been too few or too uneven."""
    images, even = (adapted.diagnostics[name] for name in ("unlabelled_images", "evenness"))
    classes, found = len(adapted.bias), []
    if images < FEWEST_PER_CLASS * classes:
        found.append(
            f"There are only {images:,.0f} unlabelled images for {classes:,} classes. With fewer "
            f"than {FEWEST_PER_CLASS * classes:,}, adapting may be as likely to hurt as to help."
        )
    if even < LEAST_EVENNESS:
        found.append(
            f"The unlabelled images are uneven: by the model's predictions, they amount to "
            f"{even * classes:.1f} of its {classes:,} classes. The adapted model may be worse on "
            "the rare classes. Add images of those, or keep the original model."
        )
    return found
