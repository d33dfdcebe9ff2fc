"""The average of several calibrated classifiers, which a sweep recommends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from landa.calibration import with_temperature
from landa.classifier import Classifier


def average(probabilities: Sequence[Tensor], temperatures: Sequence[float]) -> Tensor:
    """Calibrate each member's probabilities, (images, classes), and take their mean.

    Calibration gives a poor member flat probabilities, which hardly affect the mean. Weights that
    are learned on the sources did no better, as docs/selection.md shows.
    """
    pairs = zip(probabilities, temperatures, strict=True)
    return torch.stack([with_temperature(p, temperature) for p, temperature in pairs]).mean(dim=0)


@dataclass(frozen=True)
class CalibratedAverage(Classifier):
    """An ensemble that averages its members' probabilities, each at its own temperature."""

    members: Sequence[Classifier]
    temperatures: Sequence[float]

    def predict_proba(self, x: Tensor) -> Tensor:
        return average([member.predict_proba(x) for member in self.members], self.temperatures)

    def for_domain(self, name: str) -> Classifier:
        return replace(self, members=[member.for_domain(name) for member in self.members])
