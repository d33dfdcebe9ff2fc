"""Problems that the user can mend."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Bad input. Each argument names one problem, where it is, and the way out."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class Problems:
    """Collects problems, so that one attempt shows the user all of them."""

    def __init__(self) -> None:
        self._found: list[str] = []

    def add(self, problem: str) -> None:
        self._found.append(problem)

    @contextmanager
    def collect(self, where: str = "") -> Iterator[None]:
        """Keep the problems of an InputError raised in the block, and go on after it."""
        try:
            yield
        except InputError as error:
            self._found += [where + problem for problem in error.args]

    def raise_if_any(self) -> None:
        if self._found:
            raise InputError(*dict.fromkeys(self._found))


def suggest(word: str, known: Iterable[str]) -> str:
    """The way out of a misspelling: the nearest known word, or else a list of them."""
    known = list(known)
    if nearest := difflib.get_close_matches(word, known, n=1):
        return f"did you mean {nearest[0]}?"
    return f"choose from {abridge(known, 30)}" if known else "there are none"


def abridge(names: Iterable[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
