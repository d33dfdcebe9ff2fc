"""Zero-shot accuracy against its known figure: the quickest sign of the wrong data or model."""

from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean

from harness import paper
from harness.embeddings.arrays import Assembler
from harness.embeddings.prompts import CLASS_NAME
from harness.images.catalog import CATALOG, is_narrowed
from harness.schema.sweep_file import Dataset

TOLERANCE = 2.0  # points
# Means over all images of Office-Home's four domains, from PromptStyler (arXiv 2307.15199).
# They depend on no split, and the LanDA paper's split of Office-Home is unknown.
OFFICE_HOME = {"RN50": 72.0, "ViT-B/16": 82.3, "ViT-L/14": 86.9}


@dataclass(frozen=True)
class KnownFigure:
    accuracy: float  # the mean over `domains`
    source: str
    domains: tuple[str, ...]
    template: str
    parts: tuple[str, ...]


def known_figure(
    dataset: Dataset, backbone: str | None, domains: Collection[str]
) -> KnownFigure | None:
    """`backbone` is the paper's name for the model, if it has one."""
    if not backbone or dataset.name not in CATALOG or is_narrowed(dataset):
        return None
    every = tuple(CATALOG[dataset.name].prompts)
    if dataset.name == "office_home" and set(every) <= set(domains):
        whole = ("train", "validation", "test")
        return KnownFigure(OFFICE_HOME[backbone], "PromptStyler", every, "a photo of a {}", whole)
    printed = {d: a for d, a in paper.zero_shot(dataset.name, backbone).items() if d in domains}
    if not printed:
        return None
    mean = fmean(printed.values())
    return KnownFigure(mean, "the LanDA paper", tuple(printed), CLASS_NAME, ("test",))


def check(known: KnownFigure, embedded: Assembler, backbone: str) -> tuple[bool, str]:
    """Whether our figure is close to the known one, and a sentence that says so."""
    text, scores = embedded.text_block(known.template)["x"], []
    for domain in known.domains:
        images = embedded.image_block(domain, known.parts)
        scores.append(100 * float(((images["x"] @ text.T).argmax(axis=1) == images["y"]).mean()))
    gap = fmean(scores) - known.accuracy
    sentence = (
        f"Zero-shot accuracy of {backbone} on {embedded.images.spec.name}, averaged over "
        f"{', '.join(known.domains)}, is {fmean(scores):.1f}; {known.source} published "
        f"{known.accuracy:.1f}."
    )
    if abs(gap) <= TOLERANCE:
        return True, sentence
    return False, (
        f"Warning: {sentence} That is {abs(gap):.1f} points off, so the data or the model is "
        "probably not the paper's."
    )
