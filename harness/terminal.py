"""What the user sees. Whatever else is printed meanwhile, by Ray above all, goes to the log."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self, TextIO

from rich import box, progress, table
from rich.console import Console
from rich.text import Text

from harness.cluster import Cluster
from harness.plan import Part, all_cells, idle_searches, left_out
from harness.reports.blocks import Block, Bold, Command, Heading, Paragraph, Table
from harness.reports.comparisons import all_gains
from harness.reports.decision import decisions, recommendations
from harness.reports.document import describe_gaps
from harness.reports.summary import summary_heading, summary_legend, summary_table
from harness.reports.tables import SETTING_TITLES
from harness.reports.training import training_warnings
from harness.reports.verdict import verdict, verdict_caveats
from harness.schema.manifest import Cell, Manifest
from harness.storage import Workdir
from harness.trials.standing import STAGES, Stage, Standing, planned

STAGE_TITLES = dict(
    [
        *SETTING_TITLES.items(),
        ("default", "Untuned fits"),
        ("search", "Search"),
        ("view", "Figures"),
    ]
)


def say(*lines: str | Table, style: str | None = None) -> None:
    # No markup or emoji codes: the lines hold the user's names.
    console = Console(markup=False, emoji=False, highlight=False)
    for line in lines:
        if isinstance(line, str):
            console.print(line, style=style, soft_wrap=True)
            continue
        drawn = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for place, title in enumerate(line.header):
            drawn.add_column(Text(title), justify="right" if place else "left", overflow="fold")
        for row in line.rows:
            drawn.add_row(*(Text(text, "bold" if isinstance(text, Bold) else "") for text in row))
        if not console.is_terminal:  # a file has no edge to wrap at
            console.width = max(console.width, Console(width=10_000).measure(drawn).maximum)
        console.print(drawn)


def show(blocks: Iterable[Block]) -> None:
    """Those parts of a report that a terminal has a form for."""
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


class Bars:
    """Progress bars. Nothing is shown until one of them moves."""

    def __init__(self, console: Console | None = None) -> None:
        self._display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=console or Console(),
            refresh_per_second=2,
            speed_estimate_period=900,  # a trial can take minutes
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._display.tasks:
            self._display.stop()

    def warn(self, line: str) -> None:
        self._display.console.print(Text(line, "yellow"), soft_wrap=True)

    def counter(self, title: str) -> Callable[[int, int], None]:
        """A function that takes the work done and its total. The bar appears at its first call."""
        task: progress.TaskID | None = None

        def update(done: int, total: int) -> None:
            nonlocal task
            if task is None:
                task = self._display.add_task(title, total=total, completed=done)
                self._display.start()
            self._display.update(task, completed=done, total=total)

        return update

    def stages(self, cells: Sequence[Cell]) -> Callable[[int, Standing], None]:
        """A function that takes each cell's news, and moves one bar per stage."""
        totals = {stage: sum(planned(cell, stage) for cell in cells) for stage in STAGES}
        counters = {stage: self.counter(STAGE_TITLES[stage]) for stage in STAGES if totals[stage]}
        done: dict[Stage, dict[int, int]] = {stage: {} for stage in STAGES}

        def update(index: int, standing: Standing) -> None:
            for stage, counter in counters.items():
                done[stage][index] = standing.done(stage)
                if len(done[stage]) == len(cells):  # or work found done would count as speed
                    counter(sum(done[stage].values()), totals[stage])

        return update


@contextmanager
def diverted(log_path: Path) -> Iterator[Console]:
    """Send all output to `log_path`, that of C++ code too, but for what the console is given."""
    sys.stdout.flush()
    sys.stderr.flush()
    with (
        log_path.open("ab", buffering=0) as log,
        os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace") as out,
        os.fdopen(os.dup(2), "w") as err,
    ):
        handler = logging.StreamHandler(sys.stderr)
        logging.getLogger("harness").addHandler(handler)
        logging.getLogger("harness").setLevel(logging.INFO)
        # Told its width: rich would ask the descriptors that are about to be redirected.
        console = Console(file=out, width=Console().width)
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        try:
            yield console
        finally:
            for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
                _drain(descriptor, stream)
            os.dup2(out.fileno(), 1)
            os.dup2(err.fileno(), 2)
            logging.getLogger("harness").removeHandler(handler)


@contextmanager
def attending(log_path: Path, cluster: Cluster) -> Iterator[tuple[Cluster, Bars]]:
    """Work on a cluster, with bars and its notices on the terminal, and all else in the log."""
    log_path.parent.mkdir(parents=True, exist_ok=True)
    with diverted(log_path) as console, Bars(console) as bars, cluster:
        cluster.tell = bars.warn
        yield cluster, bars


def _drain(descriptor: int, stream: TextIO) -> None:
    """Flush into the log or, if its disk is full, into nothing: the terminal comes next."""
    try:
        stream.flush()
    except OSError:
        with Path(os.devnull).open("wb") as nothing:
            os.dup2(nothing.fileno(), descriptor)
        stream.flush()


def show_plan(name: str, parts: Sequence[Part]) -> None:
    cells = all_cells(parts)
    trials = sum(cell.own_trials for cell in cells)
    refits = sum(len(cell.seeds) * len(cell.settings) for cell in cells)
    say(f"{name}: {len(cells):,} cells, {trials:,} search trials, {refits:,} refits", style="bold")
    warn(*idle_searches(cells), *left_out(parts))


def show_results(manifest: Manifest, standings: Sequence[Standing], workdir: Workdir) -> None:
    """The report's opening, in an order that leaves its table on the screen."""
    gains = all_gains(manifest, standings)
    warn(*manifest.notes, *verdict_caveats(gains), *training_warnings(standings))
    say(*describe_gaps(standings), style="red")
    if sentences := verdict(standings, gains):
        show([Heading(2, "Verdict"), Paragraph(" ".join(sentences))])
    show(recommendations(manifest, standings, workdir))
    show(decisions(manifest, standings, workdir))
    if opening := summary_table(standings):
        show([summary_heading(standings), summary_legend(standings, opening), opening])
