"""Terminal output: text, tables and progress bars."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

from rich import box, progress, table
from rich.text import Text

from harness.cli.console import Console
from harness.cli.heartbeat import Heartbeat, StatusDisplay
from harness.cli.redirection import redirect_output
from harness.execution.backend import Backend
from harness.reports.blocks import (
    Block,
    Bold,
    Command,
    Divider,
    Heading,
    Paragraph,
    Table,
    Underlined,
)
from harness.reports.tables import SETTING_TITLES
from harness.search.progress import STAGES, CellState, Stage
from harness.search.tally import count_planned
from harness.spec.cell import Cell, CellPlan

T = TypeVar("T")
STYLES: dict[type, str] = {Bold: "bold", Divider: "bold italic", Underlined: "underline"}
STAGE_TITLES = dict(
    [
        *SETTING_TITLES.items(),
        ("default", "Untuned fits"),
        ("search", "Search"),
        ("calibration", "Calibration"),
        ("final", "Final fits"),
        ("view", "Figures"),
    ]
)
JOB_KINDS: dict[str, tuple[Stage, ...]] = {
    "search trial": ("search",),
    "refit": ("default", "tuned", "oracle"),
    "calibration": ("calibration",),
    "final fit": ("final",),
    "figure panel": ("view",),
}


def say(*lines: str | Table, style: str | None = None) -> None:
    """Print lines of text and tables."""
    # Disable markup and emoji codes, because the lines contain names chosen by the user.
    console = Console(markup=False, emoji=False, highlight=False)
    for line in lines:
        if isinstance(line, str):
            console.print(line, style=style, soft_wrap=True)
            continue
        rich_table = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        pairs = zip(line.group_row, line.header, strict=False)
        for column, title in enumerate(["\n".join(pair) for pair in pairs] or line.header):
            rich_table.add_column(
                Text(title), justify="right" if column else "left", overflow="fold"
            )
        for row in line.rows:
            rich_table.add_row(*(Text(text, STYLES.get(type(text), "")) for text in row))
        if not console.is_terminal:  # Do not wrap tables that are written to a file or a pipe.
            console.width = max(console.width, Console(width=10_000).measure(rich_table).maximum)
        console.print(rich_table)


def show(blocks: Iterable[Block]) -> None:
    """Print a report's headings, paragraphs, commands and tables, and skip its other blocks."""
    for block in blocks:
        match block:
            case Heading(_, text):
                say("", text, style="bold")
            case Paragraph(text):
                say(text)
            case Command(text):
                say("", f"    {text}")
            case Table():
                say(block)


def warn(*lines: str) -> None:
    say(*lines, style="yellow")


def show_plan(name: str, cells: Sequence[CellPlan]) -> None:
    """Print the numbers of cells and jobs. The progress bars have the same totals."""
    counts = {"cell": len(cells)} | {k: count_planned(cells, own) for k, own in JOB_KINDS.items()}
    *kinds, jobs = (
        f"{n:,} {kind}{'s' * (n != 1)}"
        for kind, n in (counts | {"job": count_planned(cells)}).items()
        if n or kind == "job"
    )
    say(f"{name}: {', '.join(kinds)}: {jobs} in all", style="bold")


class ProgressBars:
    """A set of progress bars. Nothing is shown until one of them is updated."""

    def __init__(self, console: Console | None = None) -> None:
        self._display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=console or Console(),
            refresh_per_second=2,
            speed_estimate_period=math.inf,  # One trial can take hours.
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._display.tasks:
            self._display.stop()

    def say(self, line: str, style: str = "") -> None:
        self._display.console.print(Text(line, style), soft_wrap=True)

    def counter(self, title: str) -> Callable[[int, int], None]:
        """Return a callback `update(done, total)`. Its bar appears at the first call."""
        task: progress.TaskID | None = None

        def update(done: int, total: int) -> None:
            nonlocal task
            if task is None:
                task = self._display.add_task(title, total=total, completed=done)
                # Without this empty step, rich measures the rate from the first finished batch.
                self._display.advance(task, 0)
                self._display.start()
            self._display.update(task, completed=done, total=total)

        return update

    def stages(self, cells: Sequence[Cell]) -> Callable[[int, CellState], None]:
        """Return a callback `update(cell_index, state)` that advances one bar per stage."""
        counters = {s: self.counter(STAGE_TITLES[s]) for s in STAGES if count_planned(cells, [s])}
        done: dict[Stage, dict[int, int]] = {stage: {} for stage in STAGES}
        totals: dict[Stage, dict[int, int]] = {stage: {} for stage in STAGES}

        def update(index: int, state: CellState) -> None:
            for stage, counter in counters.items():
                done[stage][index] = state.done(stage)
                totals[stage][index] = state.planned(stage)  # A time budget lowers it.
                # Wait until every cell has reported, or results from earlier runs would inflate
                # the estimated speed.
                if len(done[stage]) == len(cells):
                    counter(sum(done[stage].values()), sum(totals[stage].values()))

        return update


class Terminal(StatusDisplay):
    """A display that shows progress bars, and sends other output to the log while Ray runs.

    If the output is redirected, it prints a plain line of progress now and then.
    """

    def __init__(self, has_budget: bool = False) -> None:
        super().__init__(has_budget)
        self._bars, self._heartbeat = ProgressBars(), Heartbeat()

    def say(self, *lines: str) -> None:
        for line in lines:
            self._bars.say(line)

    def warn(self, line: str) -> None:
        self._bars.say(line, "yellow")

    def planned(self, name: str, cells: Sequence[CellPlan]) -> None:
        show_plan(name, cells)

    def counter(self, title: str) -> Callable[[int, int], None]:
        return each(
            self._bars.counter(title), self._heartbeat.counter(title), super().counter(title)
        )

    def cell_listener(self, cells: Sequence[Cell]) -> Callable[[int, CellState], None]:
        plain = self._heartbeat.cell_listener(len(cells), self._has_budget)
        return each(self._bars.stages(cells), plain, super().cell_listener(cells))

    @contextmanager
    def downloading(self) -> Iterator[None]:
        with self._progress(Console()):
            yield

    @contextmanager
    def computing(self, log_path: Path, backend: Backend) -> Iterator[None]:
        """Redirect output to the log, and close `backend` on exit.

        The backend is closed here so that Ray's shutdown messages also go to the log.
        """
        log_path.parent.mkdir(parents=True, exist_ok=True)
        with redirect_output(log_path) as console, self._progress(console), backend:
            backend.notify = self.warn
            yield

    @contextmanager
    def _progress(self, console: Console) -> Iterator[None]:
        show = None if console.is_interactive else partial(console.out, highlight=False)
        with ProgressBars(console) as self._bars, Heartbeat(show=show) as self._heartbeat:
            yield
        self._bars = ProgressBars()  # That console may now be closed.


def each(*callbacks: Callable[[int, T], None]) -> Callable[[int, T], None]:
    """Return a callback that calls each of `callbacks`."""

    def call(first: int, second: T) -> None:
        for callback in callbacks:
            callback(first, second)

    return call
