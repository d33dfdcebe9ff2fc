"""Variants of a method that a sweep fits in addition to the method itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Control:
    """A method with one ingredient removed, to measure that ingredient's effect on accuracy.

    A sweep with `controls: true` fits it with the method's parameters, overridden by `changed`.
    """

    key: str  # appended to the method's name in results.csv
    title: str  # appended to the method's title in tables
    ingredient: str  # what was removed. It starts the sentence "... changes the accuracy by".
    changed: Mapping[str, Any] = field(default_factory=dict)
    unrelated_prompt: bool = False  # whether the target's prompt is replaced by an unrelated one


@dataclass(frozen=True)
class Ablation:
    """A variant of a method that gets its own panel in the figures of embeddings."""

    title: str  # appended to the method's title
    changed: Mapping[str, Any] = field(default_factory=dict)  # overrides the untuned parameters
    legend: str = ""  # a sentence for the caption that explains the title


UNRELATED_PROMPT = Control(
    "unrelated_prompt",
    "unrelated prompt",
    "Using the true prompt",
    unrelated_prompt=True,
)
