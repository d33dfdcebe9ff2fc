"""Selection rules, which score a search trial. Only the oracle receives the target's labels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from harness.spec.sweep_file import Rule
from landa import Source, Target

# What a rule knows about the target: nothing (None), its prompt (Target), or its prompt and
# labelled training images (Source).
KnownTarget = Source | Target | None


@dataclass(frozen=True)
class Fold:
    """One fit within a trial: train on `sources` for `target`, and score on each of `scored`."""

    sources: tuple[Source, ...]
    target: Target
    scored: tuple[Source, ...]
    is_extra: bool = False  # True if it counts towards the trial's score, and nothing else


def held_out_source(
    sources: Sequence[Source], validation: Sequence[Tensor], target: KnownTarget
) -> Iterator[Fold]:
    """Hold out each source in turn as the target. The fit sees only that source's prompt."""
    for held in sources:
        others = tuple(source for source in sources if source is not held)
        yield Fold(others, Target(held.name, held.text), (held,))


def source_validation(
    sources: Sequence[Source], validation: Sequence[Tensor], target: KnownTarget
) -> Iterator[Fold]:
    """Adapt to the real target's prompt, and score on each source's validation split."""
    assert isinstance(target, Target)
    pairs = list(zip(sources, validation, strict=True))
    fitted = tuple(replace(s, x=s.x[~kept], y=s.y[~kept]) for s, kept in pairs)
    scored = tuple(replace(s, x=s.x[kept], y=s.y[kept]) for s, kept in pairs if kept.any())
    yield Fold(fitted, target, scored)


def cautious(
    sources: Sequence[Source], validation: Sequence[Tensor], target: KnownTarget
) -> Iterator[Fold]:
    """Hold out each source, and then validate. Only that last fit has all of the sources.

    `harness.search.winner` has the other half of this rule.
    """
    if can_hold_out := len(sources) > 1:
        yield from held_out_source(sources, validation, target)
    for fold in source_validation(sources, validation, target):
        if fold.scored:
            yield replace(fold, is_extra=can_hold_out)


def oracle(
    sources: Sequence[Source], validation: Sequence[Tensor], target: KnownTarget
) -> Iterator[Fold]:
    """Score on the target's labelled training images. The fit still sees only its prompt."""
    assert isinstance(target, Source)
    yield Fold(tuple(sources), Target(target.name, target.text), (target,))


@dataclass(frozen=True)
class SelectionRule:
    # Builds the folds from the sources, their validation masks and what is known about the target.
    folds: Callable[[Sequence[Source], Sequence[Tensor], KnownTarget], Iterator[Fold]]
    summary: str  # completes "The winner of 20 trials by ..."
    explanation: str = ""  # shown above the ranking of methods for a target without images


RULES: dict[Rule, SelectionRule] = {
    "cautious": SelectionRule(
        cautious,
        "the cautious rule (the defaults win unless a trial is clearly better on the sources)",
        "The score is the accuracy on source images that a fit did not see: a validation split "
        "and, if there are several sources, each of them in turn treated as the target.",
    ),
    "held_out_source": SelectionRule(
        held_out_source,
        "held-out source (each source in turn is treated as the target)",
        "Each source in turn was held out and treated as the target, described only by its "
        "prompt. The score is the mean accuracy on the held-out sources, which is the closest "
        "substitute for a test when there are no target images.",
    ),
    "source_validation": SelectionRule(
        source_validation,
        "source validation (15% of each source's training images)",
        "The score is the accuracy on a validation split of the sources. It says little about "
        "other domains.",
    ),
    "oracle": SelectionRule(oracle, "the oracle (the target's labelled training images)"),
}
