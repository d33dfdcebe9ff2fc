"""Retry work whose worker failed. A method's own error is a result, and is not retried here."""

import heapq
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from harness.errors import InputError

RETRIES = 3
MAX_LOST_IN_A_ROW = 5  # after this many jobs, assume that the workers are at fault, not the jobs

T = TypeVar("T")


@dataclass(order=True)
class Attempt(Generic[T]):
    """An item of work that has been handed out."""

    item: T = field(compare=False)
    failures: int = field(default=0, compare=False)
    due: float = 0.0  # when it may be handed out again


class RetryQueue(Generic[T]):
    """Hands out the items of a source, and hands out again those that failed.

    `next_item` returns None when it has nothing ready. `give_up` gets an item that has failed on
    every attempt, with the last reason.
    """

    def __init__(
        self, next_item: Callable[[], T | None], give_up: Callable[[T, str], None]
    ) -> None:
        self._next_item, self._give_up = next_item, give_up
        self.waiting: list[Attempt[T]] = []  # a heap of the attempts that were put back

    def take(self) -> Attempt[T] | None:
        if self.waiting and self.waiting[0].due <= time.monotonic():
            return heapq.heappop(self.waiting)
        return None if (item := self._next_item()) is None else Attempt(item)

    def put_back(self, attempt: Attempt[T]) -> None:
        """Return an attempt that did not run, which does not count as a failure."""
        heapq.heappush(self.waiting, attempt)

    def fail(self, attempt: Attempt[T], reason: str) -> None:
        if (failures := attempt.failures + 1) > RETRIES:
            self._give_up(attempt.item, reason)
        else:  # Wait a little: a GPU may still be full, or a dead node not yet detected.
            self.put_back(Attempt(attempt.item, failures, time.monotonic() + failures))


class Jobs(Protocol):
    """What a backend needs of a `Schedule`. Jobs and results are JSON strings."""

    @property
    def finished(self) -> bool: ...

    def take(self) -> str | None: ...

    def deliver(self, job: str, result: str | None) -> None: ...


class JobQueue(RetryQueue[str]):
    """The queue of a schedule's jobs. A job that keeps failing is skipped, with a message."""

    def __init__(self, jobs: Jobs, notify: Callable[[str], None]) -> None:
        super().__init__(jobs.take, self._skip)
        self._jobs, self._notify = jobs, notify
        self._reasons_shown: set[str] = set()
        self._lost_in_a_row = 0

    @property
    def finished(self) -> bool:
        return self._jobs.finished

    def succeed(self, attempt: Attempt[str], result: str) -> None:
        self._lost_in_a_row = 0
        self._jobs.deliver(attempt.item, result)

    def _skip(self, job: str, reason: str) -> None:
        self._lost_in_a_row += 1
        if self._lost_in_a_row >= MAX_LOST_IN_A_ROW:
            raise InputError(f"the workers fail on every job ({reason})")
        if reason not in self._reasons_shown:
            self._notify(f"A job failed {RETRIES + 1} times, and was skipped: {reason}")
            self._reasons_shown.add(reason)
        self._jobs.deliver(job, None)


def summarise_traceback(trace: str, to_save_memory: str) -> str:
    """Summarise a worker's traceback in one line, with a suggested fix if one is known."""
    errors = re.findall(r"^(?:\w+\.)*(\w*(?:Error|Exception): .*)", trace, re.MULTILINE)
    lines = errors or trace.strip().splitlines()[:1] or ["no reason given"]
    reason = lines[-1][:200].rstrip(". ")
    if "No module named" in reason:
        return f"{reason}; install the same landa and libraries on every node"
    return f"{reason}; {to_save_memory}" if re.search("(?i)memory|alloc", reason) else reason
