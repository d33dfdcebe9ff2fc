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
    summary: str  # completes "The best of 20 trials by ..."
    explanation: str = ""  # shown above the ranking of methods for a target without images


RULES: dict[Rule, SelectionRule] = {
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
        "other domains. With two or more sources, held-out source selection is more informative.",
    ),
    "oracle": SelectionRule(oracle, "the oracle (the target's labelled training images)"),
}
