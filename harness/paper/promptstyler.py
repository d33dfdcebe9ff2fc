"""The accuracies in Tables C1, C3 and C4 of the PromptStyler paper (arXiv 2307.15199).

They are measured on all images of a domain, with OpenAI's CLIP. PromptStyler trains on no images,
so its accuracy on a target does not depend on the sources.
"""

import csv
from functools import cache
from importlib.resources import files

METHOD = "PromptStyler"
MEAN = "mean"  # the key of the published mean over all domains


def published(dataset: str, backbone: str | None, method: str = METHOD) -> dict[str, float]:
    """Return a method's accuracy by domain and its `MEAN`. Empty if the paper has no such row."""
    return dict(_rows().get((dataset, backbone, method), {}))


def zero_shot(dataset: str, backbone: str, template: str) -> dict[str, float]:
    """Return the published accuracies of zero-shot CLIP with the prompt `template`."""
    return published(dataset, backbone, f"zero-shot: {template}")


@cache
def _rows() -> dict[tuple[str | None, ...], dict[str, float]]:
    found: dict[tuple[str | None, ...], dict[str, float]] = {}
    text = (files("harness.paper") / "promptstyler.csv").read_text("utf-8")
    _, *lines = csv.reader(text.splitlines())
    for *row, domain, accuracy in lines:
        found.setdefault(tuple(row), {})[domain] = float(accuracy)
    return found
