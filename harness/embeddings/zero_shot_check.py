"""Comparing zero-shot accuracy with published values, to detect wrong data or weights early."""

from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean

from harness import paper
from harness.data.built_in import CATALOG
from harness.data.catalog import has_custom_classes
from harness.embeddings.arrays import Assembler
from harness.embeddings.prompts import CLASS_NAME
from harness.paper import promptstyler
from harness.spec.dataset import Dataset

TOLERANCE = 2.0  # accuracy points, for the mean over the domains
DOMAIN_TOLERANCE = 1.0  # points per domain, where the figures are known to be reproducible
# PromptStyler's figures are measured on all images, so they do not depend on the split.
ALL_PARTS = ("train", "validation", "test")


@dataclass(frozen=True)
class KnownFigure:
    """A published zero-shot accuracy, and how it was measured."""

    accuracy: float  # the mean over `domains`
    source: str
    domains: tuple[str, ...]
    template: str
    parts: tuple[str, ...]
    by_domain: tuple[float, ...] = ()  # set if each domain is checked against its own figure


@dataclass(frozen=True)
class Outcome:
    passed: bool  # whether the measured accuracy is close to the published one
    sentence: str


def known_figure(
    dataset: Dataset, backbone: str | None, domains: Collection[str]
) -> KnownFigure | None:
    """Return the published zero-shot accuracy for this data set and backbone, if there is one.

    `backbone` is the LanDA paper's name for the model, or None if the paper does not use it.
    """
    if not backbone or dataset.name not in CATALOG or has_custom_classes(dataset):
        return None
    every = tuple(CATALOG[dataset.name].prompts)
    if dataset.name == "office_home" and set(every) <= set(domains):
        template = "a photo of a {}"
        mean = promptstyler.zero_shot(dataset.name, backbone, template)[promptstyler.MEAN]
        return KnownFigure(mean, promptstyler.METHOD, every, template, ALL_PARTS)
    if dataset.name == "pacs" and (own := tuple(d for d in every if d in domains)):
        figures = promptstyler.zero_shot(dataset.name, backbone, CLASS_NAME)
        each = tuple(figures[domain] for domain in own)
        return KnownFigure(fmean(each), promptstyler.METHOD, own, CLASS_NAME, ALL_PARTS, each)
    printed = {d: a for d, a in paper.zero_shot(dataset.name, backbone).items() if d in domains}
    if not printed:
        return None
    mean = fmean(printed.values())
    return KnownFigure(mean, "the LanDA paper", tuple(printed), CLASS_NAME, ("test",))


def check(known: KnownFigure, embedded: Assembler, backbone: str) -> Outcome:
    """Measure the zero-shot accuracy, and compare it with the published one."""
    text, scores = embedded.text_block(known.template)["x"], []
    for domain in known.domains:
        images = embedded.image_block(domain, known.parts)
        scores.append(100 * float(((images["x"] @ text.T).argmax(axis=1) == images["y"]).mean()))
    sentence = (
        f"Zero-shot accuracy of {backbone} on {embedded.images.spec.name}, averaged over "
        f"{', '.join(known.domains)}, is {fmean(scores):.1f}; {known.source} published "
        f"{known.accuracy:.1f}."
    )
    gap, tolerance = abs(fmean(scores) - known.accuracy), TOLERANCE
    if known.by_domain:
        pairs = list(zip(scores, known.by_domain, strict=True))
        gap, tolerance = max(abs(ours - theirs) for ours, theirs in pairs), DOMAIN_TOLERANCE
        listed = ", ".join(f"{ours:.2f} against {theirs:.1f}" for ours, theirs in pairs)
        sentence += f" By domain it is {listed}."
    if gap <= tolerance:
        return Outcome(True, sentence)
    return Outcome(
        False,
        f"Warning: {sentence} That is {'up to ' * bool(known.by_domain)}{gap:.1f} points off, so "
        "the data or the model is probably not the paper's.",
    )
