"""Constraints on hyperparameter values, and search spaces."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin


@dataclass(frozen=True)
class Range:
    """A closed interval to search. The type of the parameter decides whether it is of integers."""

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
Rate = Annotated[float, Allowed("0 or more, and below 1", lambda v: 0 <= v < 1)]
Count = Annotated[int, Allowed("1 or more", lambda v: v >= 1)]
BatchSize = Annotated[
    int | Literal["auto"], Allowed("1 or more, or auto", lambda v: v == "auto" or v >= 1)
]
Milestones = Annotated[
    tuple[int, ...], Allowed("epochs of 1 or more", lambda v: all(epoch >= 1 for epoch in v))
]


def for_type(hint: Any, values: Range | Choice) -> Range | Choice:
    """Return `values` for a parameter of the type `hint`. Raise ValueError if they cannot be."""
    types = _plain_types(hint)
    if isinstance(values, Choice):
        options = tuple(v.item() if hasattr(v, "item") else v for v in values.options)  # NumPy's
        allowed = (*types, *([int] if float in types else []))
        for option in options if types <= {bool, int, float, str, NoneType} else ():
            if not isinstance(option, allowed):
                raise ValueError(f"cannot be {option!r}, which is of another type")
        return Choice(options)
    if not math.isfinite(values.high - values.low):
        raise ValueError("needs a range with finite ends")
    if types & {float, Any}:
        return Range(float(values.low), float(values.high), values.log)
    if int not in types:
        raise ValueError("is not a number, so it needs a Choice and not a Range")
    if (low := math.ceil(values.low)) >= (high := math.floor(values.high)):
        raise ValueError("is an integer, and its range has fewer than two")
    return Range(low, high, values.log)


def _plain_types(hint: Any) -> set[Any]:
    """Return the types that `hint` allows, without unions, literals and conditions."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        return set(map(type, arguments))
    if origin in (Annotated, Union, UnionType):
        members = arguments[:1] if origin is Annotated else arguments
        return {plain for member in members for plain in _plain_types(member)}
    return {origin or hint}


def check(hint: Any, value: Any) -> None:
    """Raise ValueError if `value` is outside what the type `hint` allows."""
    if get_origin(hint) is Literal and value not in get_args(hint):
        raise ValueError(f"must be one of {', '.join(map(str, get_args(hint)))}, not {value!r}")
    for condition in getattr(hint, "__metadata__", ()):
        if isinstance(condition, Allowed) and not condition.holds(value):
            raise ValueError(f"must be {condition.wording}, not {value!r}")
