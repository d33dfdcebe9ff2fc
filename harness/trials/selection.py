"""Selection rules: how a search trial is scored. Only the oracle is given labels of the target."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from harness.schema.sweep_file import Rule
from landa import Source, Target

# What a rule is told of the target: nothing, its prompt, or its labelled training images too.
Known = Source | Target | None


@dataclass(frozen=True)
class Fold:
    """Fit on `sources` towards `target`, then score on each of `scored`."""

    sources: tuple[Source, ...]
    target: Target
    scored: tuple[Source, ...]


def held_out_source(
    sources: Sequence[Source], validation: Sequence[Tensor], target: Known
) -> Iterator[Fold]:
    """Each source in turn plays the target, known only by its prompt."""
    for held in sources:
        others = tuple(source for source in sources if source is not held)
        yield Fold(others, Target(held.name, held.text), (held,))


def source_validation(
    sources: Sequence[Source], validation: Sequence[Tensor], target: Known
) -> Iterator[Fold]:
    """Adapt to the real target's prompt, and score on a part of each source that was kept back."""
    assert isinstance(target, Target)
    pairs = list(zip(sources, validation, strict=True))
    fitted = tuple(replace(s, x=s.x[~kept], y=s.y[~kept]) for s, kept in pairs)
    yield Fold(fitted, target, tuple(replace(s, x=s.x[kept], y=s.y[kept]) for s, kept in pairs))


def oracle(
    sources: Sequence[Source], validation: Sequence[Tensor], target: Known
) -> Iterator[Fold]:
    """Peek: score on the target's training images. The fit still knows only its prompt."""
    assert isinstance(target, Source)
    yield Fold(tuple(sources), Target(target.name, target.text), (target,))


@dataclass(frozen=True)
class SelectionRule:
    # From the sources, each one's validation mask and what is known of the target, to the folds.
    folds: Callable[[Sequence[Source], Sequence[Tensor], Known], Iterator[Fold]]
    summary: str  # completes "The best of 20 trials by ..."
    explanation: str = ""  # shown above the ranking of methods for a target without images


RULES: dict[Rule, SelectionRule] = {
    "held_out_source": SelectionRule(
        held_out_source,
        "held-out source (each source in turn plays the target)",
        "Each source in turn played the target, known only by its prompt. The score is the mean "
        "accuracy there: the nearest thing to a test without images of the target.",
    ),
    "source_validation": SelectionRule(
        source_validation,
        "source validation (15% of each source's training images)",
        "The score is the accuracy on a part of the sources that was kept back. It says little "
        "about another domain: with two sources or more, held-out source says more.",
    ),
    "oracle": SelectionRule(oracle, "the oracle (the target's labelled training images)"),
}
