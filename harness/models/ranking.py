"""Turning an image's class probabilities into a row of predictions, and scoring such rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

UNCALIBRATED = (
    "this model's probabilities are not calibrated, so they may be far from its accuracy. "
    "Its sweep needs `calibrate: true`, the default, and --rerun if an earlier release ran it."
)


@dataclass(frozen=True)
class Ranking:
    """Which classes to report for an image, and when to abstain."""

    classes: Sequence[str]  # as in the prompts
    spellings: Sequence[str]  # as in the user's folders or table
    top_k: int | None = None
    min_probability: float | None = None

    def __post_init__(self) -> None:
        if self.top_k is not None and not (isinstance(self.top_k, Integral) and self.top_k >= 1):
            raise ValueError(f"top_k should be a whole number from 1, not {self.top_k!r}")
        if self.min_probability is not None and not 0 <= self.min_probability <= 1:
            raise ValueError(f"min_probability should be from 0 to 1, not {self.min_probability}")

    @property
    def k(self) -> int:
        """The number of classes that are listed after the prediction."""
        return min(self.top_k or 0, len(self.classes))

    @property
    def columns(self) -> list[str]:
        suffixes = ["", *(f"_{rank + 1}" for rank in range(self.k))]
        pairs = [name + suffix for suffix in suffixes for name in ("class", "probability")]
        return [*pairs, *(f"label{suffix}" for suffix in suffixes)]

    def top_labels(self, probabilities: NDArray[np.float32]) -> list[int]:
        """Return the `k` most probable labels, best first. Ties go to the lowest label."""
        return np.argsort(-probabilities, kind="stable")[: self.k].tolist() if self.k else []

    def abstains(self, probabilities: NDArray[np.float32]) -> bool:
        return float(probabilities.max()) < (self.min_probability or 0)

    def row(self, probabilities: NDArray[np.float32]) -> list[str | float | None]:
        """Return the values of `columns` for one image, without a class if the model abstains."""
        labels = [int(probabilities.argmax()), *self.top_labels(probabilities)]
        classes, spellings = (
            list[str | None](names[label] for label in labels)
            for names in (self.classes, self.spellings)
        )
        if self.abstains(probabilities):
            classes[0] = spellings[0] = None
        pairs = zip(classes, probabilities[labels].tolist(), strict=True)
        return [*(value for pair in pairs for value in pair), *spellings]


@dataclass
class Tally:
    """Counts of the images that a ranking gets right."""

    ranking: Ranking
    images: int = 0
    correct: int = 0  # whether or not the model abstained
    in_top_k: int = 0
    answered: int = 0
    answered_correctly: int = 0

    def add(self, probabilities: NDArray[np.float32], label: int) -> None:
        is_correct = int(probabilities.argmax()) == label
        is_answered = not self.ranking.abstains(probabilities)
        self.images += 1
        self.correct += is_correct
        self.in_top_k += label in self.ranking.top_labels(probabilities)
        self.answered += is_answered
        self.answered_correctly += is_answered and is_correct

    def lines(self) -> Iterator[str]:
        """Describe each score in one line. A score of no images is left out."""
        scores = {"Accuracy": (self.correct, self.images)}
        if self.ranking.k > 1:
            scores[f"Top-{self.ranking.k} accuracy"] = self.in_top_k, self.images
        if self.ranking.min_probability is not None:
            scores["Coverage"] = self.answered, self.images
            scores["Accuracy when not abstaining"] = self.answered_correctly, self.answered
        for title, (count, total) in scores.items():
            if total:
                yield f"{title}: {100 * count / total:.2f}% ({count:,} of {total:,})"
