"""What adapting gains or loses with few, uneven, copied or foreign unlabelled images, as CSV.

    python -m benchmarks.adaptation [EMBEDDINGS.npz ...]

Synthetic embeddings are always studied. In a file, each domain is held out in turn: the unlabelled
images are drawn from one half of it, and foreign images from the next file. Gains are in points, on
new images of all classes (`new`) and on the unlabelled images themselves (`own`). The `unscaled`
columns give the same mixture at full strength, whatever its support.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, product
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize

from benchmarks.development import with_images
from benchmarks.held_out import accuracy, held_out_folds
from landa import Linear, TextKernel, ZeroShotEnsemble, mixture
from landa.calibration import best_temperature, log_probabilities
from landa.classifier import Classifier

FOREIGN = -1  # the label of an image that belongs to no class
Images = tuple[Tensor, Tensor]  # embeddings and labels


@dataclass(frozen=True)
class Case:
    data: str
    images: str  # the kind of draw
    prior: Classifier
    unlabelled: Images
    new: Images


class World:
    """Synthetic embeddings in a cone, and a linear prior with a given accuracy.

    The classes' centres and the noise share a spectrum, which falls with the power `decay`. The
    prior's class vectors miss the centres by `error` times their length, and its logits are
    `sharpness` times the calibrated ones.
    """

    def __init__(
        self, classes: int, d: int, decay: float, error: float, right: float, sharpness: float
    ) -> None:
        self.generator = torch.Generator().manual_seed(classes + d)
        self._spread = normalize((torch.arange(d) + 5.0) ** (-decay / 2), dim=0)
        self._offset = normalize(torch.randn(d, generator=self.generator), dim=0)
        centres = self._noise(classes)
        text = normalize(centres + error * self._noise(classes))
        text -= torch.outer(text @ self._offset, self._offset)
        y = torch.arange(2000) % classes
        signal, noise = centres[y] @ text.T, self._noise(len(y)) @ text.T
        low, high = 0.0, 4.0
        for _ in range(10):  # Bisect for the distance between classes that gives that accuracy.
            middle = (low + high) / 2
            too_close = accuracy(middle * signal + noise, y) < right
            low, high = (middle, high) if too_close else (low, middle)
        self._centres = middle * centres
        x, y = self.images(y[:500])
        scale = 50 * sharpness / best_temperature((50 * x @ text.T).softmax(dim=1), y)
        self.prior = Linear(scale * text, torch.zeros(classes))

    def images(self, y: Tensor) -> Images:
        return normalize(self._centres[y] + self._noise(len(y)) + 1.2 * self._offset), y

    def _noise(self, count: int) -> Tensor:
        return self._spread * torch.randn(count, len(self._spread), generator=self.generator)


def synthetic_cases(classes: int) -> Iterator[Case]:
    """Yield draws from worlds that differ in their dimensions, their noise and their priors."""
    rank = torch.arange(classes)
    even, plenty = torch.ones(classes), max(1000, 20 * classes)
    draws = {f"{count} a class": (even, count * classes) for count in (2, 5, 15)}
    draws["one class"] = (rank == 0, 500)
    if classes < 1000:  # These would take most of the benchmark's time.
        draws["50 a class"] = (even, 50 * classes)
        draws["30% of the classes"] = (rank < 0.3 * classes, plenty)
        draws["70% of the classes"] = (rank < 0.7 * classes, plenty)
        draws["long tail"] = (_falling(classes, 100), plenty)
    shapes = product((0.0, 1.0), (0.3, 1.0), (40, 65, 90))
    sizes, sharpnesses = cycle((128, 512, 256, 512, 128)), cycle((1, 3, 0.4, 1))
    for shape, d, sharpness in zip(shapes, sizes, sharpnesses, strict=False):
        world = World(classes, d, *shape, sharpness)
        new = world.images(torch.arange(3000) % classes)
        for name, (shares, count) in draws.items():
            y = torch.multinomial(shares.float(), count, True, generator=world.generator)
            yield Case(f"synthetic, {classes} classes", name, world.prior, world.images(y), new)


def real_cases(paths: list[Path]) -> Iterator[Case]:
    """Yield draws from each domain of each file, for TextKernel and the prompt ensemble."""
    files = [{f.task.target.name: f for f in held_out_folds(path)} for path in paths]
    generator = torch.Generator().manual_seed(0)
    for folds, others in zip(files, files[1:] + files[:1], strict=True):
        foreign = torch.cat([fold.x for fold in others.values()]) if others is not folds else None
        for fold, method in product(folds.values(), (TextKernel(), ZeroShotEnsemble())):
            prior, half = method.fit(with_images(fold.task, 600), 0), len(fold.y) // 2
            x, y, new = fold.x[:half], fold.y[:half], (fold.x[half:], fold.y[half:])
            for name, rows in _draws(y, fold.task.classes, generator):
                if len(rows):
                    yield Case("real", name, prior, (x[rows], y[rows]), new)
            if foreign is not None:
                for name, own, other in (("half foreign", 200, 1), ("90% foreign", 60, 9)):
                    extra = foreign[: other * len(y[:own])]
                    labels = torch.cat([y[:own], torch.full((len(extra),), FOREIGN)])
                    yield Case("real", name, prior, (torch.cat([x[:own], extra]), labels), new)


def _draws(y: Tensor, classes: int, generator: torch.Generator) -> Iterator[tuple[str, Tensor]]:
    """Yield the rows of each kind of draw that the labels `y` are enough for."""

    def members() -> list[Tensor]:
        order = torch.randperm(classes, generator=generator)
        return [(y == label).nonzero()[:, 0] for label in order]

    rows = torch.arange(len(y))
    for count in (2, 5, 10):
        if count * classes <= len(y):
            yield f"{count} a class", rows[: count * classes]
    yield "all", rows
    yield "one class", members()[0]
    for share in (0.3, 0.7):
        yield f"{share:.0%} of the classes", torch.cat(members()[: round(share * classes)])
    yield "one class missing", torch.cat(members()[1:])
    for name, ratio in (("long tail", 100), ("uneven", 5)):
        counts = (len(y) / classes * _falling(classes, ratio)).ceil().long()
        yield name, torch.cat([own[:count] for own, count in zip(members(), counts, strict=True)])
    yield "half copies of one image", torch.cat([rows[:300], 0 * rows[:300]])


def _falling(classes: int, ratio: float) -> Tensor:
    """Relative sizes of classes, the largest of which is `ratio` times the smallest."""
    return torch.logspace(0, -1, classes, base=ratio)


def gains(case: Case) -> dict[str, str | float]:
    """Adapt to a case's images, and measure the gains with and without scaling by the support."""
    x, y = case.unlabelled
    known = y != FOREIGN
    log_prior = log_probabilities(case.prior.predict_proba(x))
    adapted = mixture.adapt(case.prior, x, log_prior.shape[1])
    support = adapted.diagnostics["support"]
    same = support == 1 and adapted.diagnostics["unlabelled_images"] == len(x)
    unscaled = adapted if same else mixture.Adapted(case.prior, *mixture.fit(x, log_prior))
    found: dict[str, str | float] = {"data": case.data, "images": case.images, "support": support}
    for name, (scored, labels) in {"new": case.new, "own": (x[known], y[known])}.items():
        before, after, at_full_strength = (
            accuracy(model.predict_proba(scored), labels)
            for model in (case.prior, adapted, unscaled)
        )
        found |= {name: after - before, f"unscaled_{name}": at_full_strength - before}
    return found


def main(paths: list[Path]) -> None:
    torch.set_num_threads(1)
    studies = (real_cases(paths), *map(synthetic_cases, (10, 100, 1000)))
    frame = pd.DataFrame([gains(case) for cases in studies for case in cases])
    columns = {
        f"{name}_{label}": (name, statistic)
        for name in ("new", "own", "unscaled_new", "unscaled_own")
        for label, statistic in (("mean", "mean"), ("worst", "min"))
    }
    groups = frame.groupby(["data", "images"], sort=False)
    summary = groups.agg(draws=("support", "size"), support=("support", "mean"), **columns)
    summary.round(2).to_csv(sys.stdout)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
