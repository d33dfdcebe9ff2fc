"""Adapting any classifier to unlabelled images, with a Gaussian mixture fitted by EM.

The mixture's logits are scaled by their support, from 0 to 1. Images that cannot support a mixture
therefore leave the classifier as it was. Where the images are spread evenly over the classes, the
mixture is given more weight against the classifier.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from landa.calibration import log_probabilities
from landa.classifier import Classifier, checked_probabilities
from landa.matmul import inner

ROUNDS, WEIGHT, SHRINKAGE = 10, 0.3, 1.0
FOLDS = 5  # the groups of images that are held out in turn
MOST_COPIES = 5  # the most times that an image counts, so that its copies cannot take over a class
# For each kind of evidence, the value up to which the support is 0, and that from which it is 1.
# They were chosen on development data, and docs/adapting.md has the measurements.
LIMITS = {
    "mean_recognition": (0.65, 0.8),
    "low_recognition": (0.25, 0.45),
    "homogeneity": (0.89, 0.92),
}
# At full evenness: the power of the classifier's probabilities, the factor on the mixture's weight,
# and how strongly the classes are drawn towards equal shares.
EVEN_POWER, EVEN_WEIGHT, EVEN_BALANCE = 0.5, 1.5, 0.7
# The share of a small class, relative to an equal share, up to which evenness is 0 and from which
# it is 1. An absent class attracts a few images, so that many are not counted.
EVEN_SHARES, STRAY_IMAGES = (0.2, 0.5), 2
FEW_PER_CLASS = 10  # below this many images a class, a warning blames their number


@dataclass(frozen=True)
class Adapted(Classifier):
    """A classifier's log-probabilities, plus the linear logits of a Gaussian mixture."""

    prior: Classifier
    weight: Tensor  # (classes, d)
    bias: Tensor  # (classes,)
    domain: str | None = None  # the domain of the unlabelled images; others get `prior` alone
    prior_power: float = 1.0  # the factor on the classifier's log-probabilities

    def predict_proba(self, x: Tensor) -> Tensor:
        prior = self.prior.for_domain(self.domain) if self.domain else self.prior
        logits = torch.addmm(self.bias, x, self.weight.T)
        return (self.prior_power * log_probabilities(prior.predict_proba(x)) + logits).softmax(1)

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

    The mixture's logits are scaled by `diagnostics["support"]`. At 0, the result predicts as
    `classifier` does. `temperature` is the one that calibrates `classifier`, and it applies to the
    result too. An earlier adaptation to the same domain is replaced.
    """
    if not len(x):
        raise ValueError("adaptation needs at least one unlabelled image")
    if isinstance(classifier, Adapted) and classifier.domain == domain:
        classifier = classifier.prior
    own = classifier.for_domain(domain) if domain else classifier
    log_prior = log_probabilities(checked_probabilities(own, x, classes)) / temperature
    if not log_prior.isfinite().all():
        raise FloatingPointError("the classifier's probabilities are not finite")
    copies = earlier_copies(x)
    distinct, counted = copies == 0, copies < MOST_COPIES
    found = evidence(x[distinct], log_prior[distinct].softmax(dim=1), shrinkage)
    factor = support(found)
    slopes, bias, even = x.new_zeros(classes, x.shape[1]), x.new_zeros(classes), 0.0
    if factor:
        x, log_prior = x[counted], log_prior[counted]
        slopes, bias = fit(x, log_prior, rounds, weight, shrinkage)
        if even := evenness((log_prior + inner(x, slopes) + bias)[distinct[counted]]):
            log_prior, weight = (
                _part(EVEN_POWER, even) * log_prior,
                _part(EVEN_WEIGHT, even) * weight,
            )
            slopes, bias = fit(x, log_prior, rounds, weight, shrinkage, even * EVEN_BALANCE)
    found |= {"support": factor, "evenness": even, "unlabelled_images": int(distinct.sum())}
    scale, power = temperature * factor, _part(EVEN_POWER, even * factor)
    return Adapted(classifier, scale * slopes, scale * bias, domain, power, diagnostics=found)


def _part(factor: float, share: float) -> float:
    """Go a `share` of the way from 1 to `factor`."""
    return 1 + share * (factor - 1)


def fit(
    x: Tensor,
    log_prior: Tensor,
    rounds: int = ROUNDS,
    weight: float = WEIGHT,
    shrinkage: float = SHRINKAGE,
    balance: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """Run EM, and return the weights and the bias of the mixture's logits at full support.

    `x` is (images, d), and `log_prior` is (images, classes).
    """
    centre = x.mean(dim=0)
    x = x - centre
    scatter = (x.T @ x).double()
    posterior = (log_prior + balancing_bias(log_prior, balance)).softmax(dim=1)
    for _ in range(rounds):
        slopes, bias = (weight * part for part in discriminant(x, scatter, posterior, shrinkage))
        logits = log_prior + inner(x, slopes)
        bias = bias + balancing_bias(logits + bias, balance)
        posterior = (logits + bias).softmax(dim=1)
    return slopes, bias - slopes @ centre


def balancing_bias(logits: Tensor, strength: float, steps: int = 5) -> Tensor:
    """Return a bias that moves the classes towards equal shares of the images.

    These are the steps of unbalanced Sinkhorn (Chizat et al., 2018). A strength of 1 leads to equal
    shares, and 0 gives no bias.
    """
    bias = logits.new_zeros(logits.shape[1])
    for _ in range(steps):
        shares = (logits + bias).softmax(dim=1).mean(dim=0) * len(bias)
        bias = strength * (bias - (shares + 1e-3).log())
    return bias


def evenness(logits: Tensor) -> float:
    """From 0 to 1, how sure it is that even the small classes have a fair share of the images."""
    (images, classes), (low, high) = logits.shape, EVEN_SHARES
    counts = logits.argmax(dim=1).bincount(minlength=classes).sort().values
    share = (counts[(classes - 1) // 10].item() - STRAY_IMAGES) * classes / images
    return max(0.0, min(1.0, (share - low) / (high - low)))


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


def support(found: dict[str, float]) -> float:
    """The factor on the mixture's logits, from 0 to 1, which the weakest evidence decides."""
    return max(0.0, min(1.0, *_levels(found).values()))


def evidence(x: Tensor, prior: Tensor, shrinkage: float = SHRINKAGE) -> dict[str, float]:
    """Measure, without labels, how well the distinct images `x` can support a mixture.

    `prior` is the classifier's probabilities, (images, classes). The keys are those of LIMITS.
    """
    recognised = recognition(x, prior, shrinkage).sort().values
    return {
        "mean_recognition": recognised.mean().item(),
        # A mean hides a missing class. Among many classes, though, a few are always weak.
        "low_recognition": recognised[(len(recognised) - 1) // 10].item(),
        "homogeneity": homogeneity(x, prior),
    }


def recognition(x: Tensor, prior: Tensor, shrinkage: float) -> Tensor:
    """How well Gaussians fitted to other images recognise the images of each predicted class.

    It is the probability that they give to the prior's prediction, relative to the prior's own
    confidence. So it is about 1 if they do as well as the prior, and near 0 for a class that is
    absent, has too few images for its dimensions, or is only a slice of another class.
    """
    (n, classes), (confidence, predicted) = prior.shape, prior.max(dim=1)
    members = one_hot(predicted, classes).to(prior.dtype)
    agreement = (held_out_probabilities(x, prior, shrinkage) * members).sum(dim=0)
    # A class that the prior predicts too often holds images of other classes, which the Gaussians
    # are right to reject. So it need only have an even share recognised. As in the M step, each
    # class has one extra image.
    expected = members.sum(dim=0).clamp_max(n / classes) + 1
    # Matching a prior that is mostly unsure is no evidence.
    return (agreement / expected).clamp_max(1) / confidence.mean().clamp_min(0.5)


def held_out_probabilities(x: Tensor, prior: Tensor, shrinkage: float) -> Tensor:
    """Cross-validate one M step: classify each image by the Gaussians of the other folds alone."""
    found = torch.zeros_like(prior)
    if len(x) < 2:
        return found
    # Dealing the images out in this order gives each fold an equal share of every class, whatever
    # order they came in.
    confidence, predicted = prior.max(dim=1)
    order = confidence.argsort(stable=True)
    folds = order[predicted[order].argsort(stable=True)].argsort() % FOLDS
    for fold in folds.unique():
        held = folds == fold
        centre = x[~held].mean(dim=0)
        rest = x[~held] - centre
        slopes, bias = discriminant(rest, (rest.T @ rest).double(), prior[~held], shrinkage)
        found[held] = (inner(x[held] - centre, slopes) + bias).softmax(dim=1)
    return found


def homogeneity(x: Tensor, prior: Tensor) -> float:
    """How much the images that the prior is sure of resemble the rest of their predicted classes.

    It is 1 minus their squared mean offset from the classes' means, as a share of the variance
    within classes. Images of no class lower it: the prior is unsure of them, and they lie apart.
    """
    confidence, predicted = prior.max(dim=1)
    members = one_hot(predicted, prior.shape[1]).to(x.dtype)
    counts = members.sum(dim=0).clamp_min(1)
    offsets = x - (members.T @ x / counts[:, None])[predicted]
    weights = confidence**4  # An image at even odds counts a sixteenth as much as a certain one.
    weights = weights / (weights @ members / counts)[predicted]  # Each class keeps its share.
    shift = weights @ offsets / len(x)
    return 1 - (shift.square().sum() / offsets.square().sum(dim=1).mean().clamp_min(1e-12)).item()


def earlier_copies(x: Tensor) -> Tensor:
    """For each row of `x`, count the identical rows before it."""
    _, image, counts = x.unique(dim=0, return_inverse=True, return_counts=True)
    return image.argsort(stable=True).argsort() - (counts.cumsum(dim=0) - counts)[image]


def cautions(adapted: Adapted) -> list[str]:
    """Say why and how far a new adaptation fell back towards the original model, if it did."""
    found, classes = adapted.diagnostics, len(adapted.bias)
    images, factor, levels = found["unlabelled_images"], found["support"], _levels(found)
    if factor == 1:
        return []
    if images < FEW_PER_CLASS * classes:
        cause = f"There are only {images:,.0f} unlabelled images for {classes:,} classes."
    elif levels["homogeneity"] == min(levels.values()):
        cause = "Many of the unlabelled images seem to belong to none of the model's classes."
    else:
        cause = (
            "The unlabelled images are uneven over the classes, or too few to tell them all apart."
        )
    outcome = (
        f"So the adaptation was weakened to {min(max(factor, 0.01), 0.99):.0%} of its strength."
        if factor
        else "So the model was not adapted, and predicts as the original does."
    )
    return [f"{cause} {outcome} More images of every class, and of nothing else, would help."]


def _levels(found: dict[str, float]) -> dict[str, float]:
    """Rescale each kind of evidence so that its LIMITS are at 0 and 1."""
    return {name: (found[name] - low) / (high - low) for name, (low, high) in LIMITS.items()}
