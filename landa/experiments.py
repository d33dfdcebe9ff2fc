"""Variants of a method that a sweep fits besides the method itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Control:
    """The method with one ingredient removed, to measure what that ingredient is worth.

    A sweep with `controls: true` fits it with the method's own parameters and `changed` on top.
    """

    key: str  # appended to the method's name in results.csv
    title: str  # appended to the method's title in tables
    ingredient: str  # what was removed. It starts the sentence "... is worth +1.20".
    changed: Mapping[str, Any] = field(default_factory=dict)
    unrelated_prompt: bool = False  # whether the target's prompt is replaced by an unrelated one


@dataclass(frozen=True)
class Ablation:
    """One panel of the figures that show where the method moves the sources' embeddings."""

    title: str  # appended to the method's title
    changed: Mapping[str, Any] = field(default_factory=dict)  # applied to the untuned parameters
    legend: str = ""  # a sentence for the caption that explains the title


UNRELATED_PROMPT = Control(
    "unrelated_prompt",
    "unrelated prompt",
    "The true prompt, over an unrelated one,",
    unrelated_prompt=True,
)
