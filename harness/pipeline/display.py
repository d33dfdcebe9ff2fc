"""How the stages tell the user what they are doing. This base class shows nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.cluster import Cluster
from harness.schema.cell import Cell
from harness.trials.progress import CellState


class Display:
    def say(self, *lines: str) -> None:
        """Show plain lines."""

    def warn(self, line: str) -> None:
        """Show a line that the user should not miss."""

    def counter(self, title: str) -> Callable[[int, int], None]:
        """A function to be called with the work done so far and its total."""
        return lambda done, total: None

    def cell_listener(self, cells: Sequence[Cell]) -> Callable[[int, CellState], None]:
        """A function to be called with a cell's index and state whenever that changes."""
        return lambda index, state: None

    @contextmanager
    def downloading(self) -> Iterator[None]:
        """Surrounds the download of a data set."""
        yield

    @contextmanager
    def computing(self, log_path: Path, cluster: Cluster) -> Iterator[None]:
        """Surrounds all work on `cluster`. Here it is left running for the caller to close."""
        yield
