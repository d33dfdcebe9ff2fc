"""Figures that PromptStyler (arXiv 2307.15199) published in its Tables C1, C3 and C4.

They are accuracies over all images of a domain, under OpenAI's CLIP. PromptStyler trains on no
image, so they hold for a target whatever its sources are.
"""

import csv
from functools import cache
from importlib.resources import files

METHOD = "PromptStyler"
MEAN = "mean"  # in place of a domain: the printed mean over all of them


def published(dataset: str, backbone: str | None, method: str = METHOD) -> dict[str, float]:
    """A method's accuracy by domain, with `MEAN`. Empty if the paper has no such row."""
    return dict(_rows().get((dataset, backbone, method), {}))


def zero_shot(dataset: str, backbone: str, template: str) -> dict[str, float]:
    """The same for zero-shot CLIP with the prompt `template`."""
    return published(dataset, backbone, f"zero-shot: {template}")


@cache
def _rows() -> dict[tuple[str | None, ...], dict[str, float]]:
    found: dict[tuple[str | None, ...], dict[str, float]] = {}
    text = (files("harness.paper") / "promptstyler.csv").read_text("utf-8")
    _, *lines = csv.reader(text.splitlines())
    for *row, domain, accuracy in lines:
        found.setdefault(tuple(row), {})[domain] = float(accuracy)
    return found
