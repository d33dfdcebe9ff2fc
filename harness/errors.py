"""Errors in the user's input, and functions that format their messages."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager


class InputError(Exception):
    """Invalid input. Each argument describes one problem, where it is, and how to fix it."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class Problems:
    """A collector of input problems, so that the user sees all of them in one run."""

    def __init__(self) -> None:
        self._found: list[str] = []

    def add(self, problem: str) -> None:
        self._found.append(problem)

    @contextmanager
    def collect(self, where: str = "") -> Iterator[None]:
        """Catch an InputError raised in the block and record its problems, prefixed by `where`."""
        try:
            yield
        except InputError as error:
            self._found += [where + problem for problem in error.args]

    def raise_if_any(self) -> None:
        if self._found:
            raise InputError(*dict.fromkeys(self._found))


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a hint for a misspelt word: the closest known word, or else a list of them."""
    known = list(known)
    if nearest := difflib.get_close_matches(word, known, n=1):
        return f"did you mean {nearest[0]}?"
    return f"choose from {abridge(known, 30)}" if known else "there are none"


def abridge(names: Iterable[str], most: int = 5) -> str:
    """Join the first `most` names with commas, and say how many were omitted."""
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def by_reason(counts: Mapping[str, int]) -> str:
    """List numbers with their reasons, the largest first."""
    return abridge((f"{n:,} {reason}" for reason, n in (+Counter(counts)).most_common()), 20)
