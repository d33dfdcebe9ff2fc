"""A running sweep's progress as one plain line, for log files and for `landa status`."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from harness.cli.units import format_duration
from harness.pipeline.display import Display
from harness.search.progress import CellState
from harness.search.tally import seconds_left, tally
from harness.spec.cell import Cell
from harness.store.files import write_atomically

BEAT = 5.0  # the seconds between updates of the status file
SILENCE = 120.0  # a status file older than this was left by a sweep that has been killed
# Lines are printed after a fifth of the time so far, within these limits, so that logs stay short.
SHORTEST_PAUSE, LONGEST_PAUSE = 30.0, 600.0


class Heartbeat:
    """A context manager that describes the current work from a background thread.

    It keeps the description in the file `path`, and passes it to `show` now and then.
    """

    def __init__(self, path: Path | None = None, show: Callable[[str], None] | None = None) -> None:
        self._path, self._show = path, show
        self._describe: Callable[[], str] = lambda: "Starting"
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._beat, name="heartbeat", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopping.set()
        self._thread.join()
        if self._path:
            with suppress(OSError):
                self._path.unlink()

    def counter(
        self, title: str, clock: Callable[[], float] = time.monotonic
    ) -> Callable[[int, int], None]:
        """Return a callback `update(done, total)` for work that proceeds at a steady rate.

        The rate is measured from the first call. Workers that start together also finish their
        first batches together, so the time between those batches says nothing about the rate.
        """
        first: list[tuple[float, int]] = []  # the time and the count at the first call

        def update(done: int, total: int) -> None:
            line, now = f"{title}: {done:,} of {total:,} done", clock()
            if not first:
                first.append((now, done))
            elif done > first[0][1]:
                left = (total - done) * (now - first[0][0]) / (done - first[0][1])
                line += f", about {format_duration(left)} left"
            self._describe = lambda: line

        return update

    def cell_listener(self, count: int, has_budget: bool) -> Callable[[int, CellState], None]:
        """Return a callback that takes the index and state of each of `count` cells."""
        states: dict[int, CellState] = {}
        since = time.time()

        def describe() -> str:
            current = list(states.values())
            if (left := seconds_left(current, since, time.time())) is None:
                return str(tally(current))
            limit = " if the time budget allows" * has_budget
            return f"{tally(current)}, about {format_duration(left)} left{limit}"

        def update(index: int, state: CellState) -> None:
            states[index] = state
            if len(states) == count:
                self._describe = describe

        return update

    def _beat(self) -> None:
        started = shown = time.monotonic()
        while True:
            line, now = f"{self._describe()}.", time.monotonic()
            if self._path:
                with suppress(OSError):  # The sweep itself reports a full disk.
                    write_atomically(self._path, line)
            pause = min(max((now - started) / 5, SHORTEST_PAUSE), LONGEST_PAUSE)
            if self._show and now - shown >= pause:
                self._show(f"{time.strftime('%H:%M:%S')} {line}")
                shown = now
            if self._stopping.wait(BEAT):
                return


class StatusDisplay(Display):
    """A display that keeps a running sweep's progress in its status file."""

    def __init__(self, has_budget: bool = False) -> None:
        self._status, self._has_budget = Heartbeat(), has_budget

    def counter(self, title: str) -> Callable[[int, int], None]:
        return self._status.counter(title)

    def cell_listener(self, cells: Sequence[Cell]) -> Callable[[int, CellState], None]:
        return self._status.cell_listener(len(cells), self._has_budget)

    @contextmanager
    def running(self, status: Path) -> Iterator[None]:
        with Heartbeat(status) as self._status:
            yield


def read_heartbeat(path: Path) -> str | None:
    """Return the description in a status file, or None if no sweep is updating it.

    The file's age decides, because locks and process ids are not shared between machines.
    """
    with suppress(FileNotFoundError):
        if time.time() - path.stat().st_mtime < SILENCE:
            return path.read_text(encoding="utf-8")
    return None
