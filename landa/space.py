"""Constraints on hyperparameter values, and search spaces."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin


@dataclass(frozen=True)
class Range:
    """A closed interval to search. If both ends are `int`, only integers are searched."""

    low: int | float
    high: int | float
    log: bool = False

    def __post_init__(self) -> None:
        if not self.low < self.high:
            raise ValueError(f"low ({self.low}) must be below high ({self.high})")
        if self.log and self.low <= 0:
            raise ValueError(f"a log range must start above 0, not at {self.low}")

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high


@dataclass(frozen=True)
class Choice:
    """A list of values to search."""

    options: tuple[Any, ...]

    def __post_init__(self) -> None:
        if not self.options:
            raise ValueError("the list of values is empty")

    def __contains__(self, value: object) -> bool:
        return value in self.options


Space = Mapping[str, Range | Choice]


@dataclass(frozen=True)
class Allowed:
    """A condition on a hyperparameter, attached to its type with `Annotated`."""

    wording: str
    holds: Callable[[Any], bool]


Positive = Annotated[float, Allowed("a finite number above 0", lambda v: 0 < v < math.inf)]
Weight = Annotated[float, Allowed("a finite number, 0 or more", lambda v: 0 <= v < math.inf)]
Share = Annotated[float, Allowed("between 0 and 1", lambda v: 0 <= v <= 1)]
Count = Annotated[int, Allowed("1 or more", lambda v: v >= 1)]
BatchSize = Annotated[
    int | Literal["auto"], Allowed("1 or more, or auto", lambda v: v == "auto" or v >= 1)
]
Milestones = Annotated[
    tuple[int, ...], Allowed("epochs of 1 or more", lambda v: all(epoch >= 1 for epoch in v))
]


def check(hint: Any, value: Any) -> None:
    """Raise ValueError if `value` is outside what the type `hint` allows."""
    if get_origin(hint) is Literal and value not in get_args(hint):
        raise ValueError(f"must be one of {', '.join(map(str, get_args(hint)))}, not {value!r}")
    for condition in getattr(hint, "__metadata__", ()):
        if isinstance(condition, Allowed) and not condition.holds(value):
            raise ValueError(f"must be {condition.wording}, not {value!r}")
