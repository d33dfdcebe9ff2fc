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


RULES: dict[Rule, Callable[[Sequence[Source], Sequence[Tensor], Known], Iterator[Fold]]] = {
    "held_out_source": held_out_source,
    "source_validation": source_validation,
    "oracle": oracle,
}
