"""The interface through which the pipeline's stages report progress to the user."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.execution.backend import Backend
from harness.search.progress import CellState
from harness.spec.cell import Cell, CellPlan


class Display:
    """The base class of progress displays. It shows nothing."""

    def say(self, *lines: str) -> None:
        """Show plain lines."""

    def warn(self, line: str) -> None:
        """Show a warning."""

    def planned(self, name: str, cells: Sequence[CellPlan]) -> None:
        """Show which cells are about to run, once the images have been found."""

    def counter(self, title: str) -> Callable[[int, int], None]:
        """Return a callback that takes the amount of work done and the total."""
        return lambda done, total: None

    def cell_listener(self, cells: Sequence[Cell]) -> Callable[[int, CellState], None]:
        """Return a callback that takes a cell's index and state whenever the state changes."""
        return lambda index, state: None

    @contextmanager
    def running(self, status: Path) -> Iterator[None]:
        """Wrap a sweep, from its embedding to its report. `status` is the file for its progress."""
        yield

    @contextmanager
    def downloading(self) -> Iterator[None]:
        """Wrap the download of a data set."""
        yield

    @contextmanager
    def computing(self, log_path: Path, backend: Backend) -> Iterator[None]:
        """Wrap all work on `backend`. This base class leaves closing the backend to the caller."""
        yield
