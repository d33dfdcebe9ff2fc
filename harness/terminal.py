"""What the user sees. Whatever else is printed meanwhile, by Ray above all, goes to the log."""

import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.reports.document import describe_gaps
from harness.reports.tables import SETTING_TITLES, Setting, overview_table, sections
from harness.schema.manifest import Cell, CellPlan, Manifest
from harness.trials.standing import STAGES, Stage, Standing

STAGE_TITLES = {**SETTING_TITLES, "search": "Search"}


def say(*lines: str | Table, style: str | None = None) -> None:
    # No markup or emoji codes: the lines hold the user's names.
    console = Console(markup=False, emoji=False, highlight=False)
    for line in lines:
        wide = Console(width=10_000).measure(line).maximum if isinstance(line, Table) else 0
        if not console.is_terminal:  # a file has no edge to wrap at
            console.width = max(console.width, wide)
        console.print(line, style=style, soft_wrap=isinstance(line, str))


class Bars:
    def __init__(self, display: progress.Progress) -> None:
        self._display = display

    def counter(self, title: str) -> Callable[[int, int], None]:
        """A function that takes the work done and its total. The bar appears at its first call."""
        task: progress.TaskID | None = None

        def update(done: int, total: int) -> None:
            nonlocal task
            if task is None:
                task = self._display.add_task(title, total=total, completed=done)
            self._display.update(task, completed=done, total=total)

        return update

    def stages(self, cells: Sequence[Cell]) -> Callable[[int, Standing], None]:
        """A function that takes each cell's news, and moves one bar per stage."""
        totals = {stage: sum(planned(cell, stage) for cell in cells) for stage in STAGES}
        counters = {stage: self.counter(STAGE_TITLES[stage]) for stage in STAGES if totals[stage]}
        done: dict[Stage, dict[int, int]] = {stage: {} for stage in STAGES}

        def update(index: int, standing: Standing) -> None:
            for stage, counter in counters.items():
                done[stage][index] = sum(1 for entry in standing.stage(stage) if entry.result)
                if len(done[stage]) == len(cells):  # or work found done would count as speed
                    counter(sum(done[stage].values()), totals[stage])

        return update


@contextmanager
def bars(log_path: Path) -> Iterator[Bars]:
    """Show progress bars, and send all other output to `log_path`, that of C++ code too."""
    sys.stdout.flush()
    sys.stderr.flush()
    with (
        log_path.open("a", encoding="utf-8") as log,
        os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace") as out,
        os.fdopen(os.dup(2), "w") as err,
    ):
        handler = logging.StreamHandler(log)
        logging.getLogger("harness").addHandler(handler)
        logging.getLogger("harness").setLevel(logging.INFO)
        # Told its width: rich would ask the descriptors that are about to be redirected.
        console = Console(file=out, width=Console().width)
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        try:
            with progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeRemainingColumn(elapsed_when_finished=True),
                console=console,
                refresh_per_second=2,
                speed_estimate_period=900,  # a trial can take minutes
                redirect_stdout=False,
                redirect_stderr=False,
            ) as display:
                yield Bars(display)
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            os.dup2(out.fileno(), 1)
            os.dup2(err.fileno(), 2)
            logging.getLogger("harness").removeHandler(handler)


def planned(cell: CellPlan, stage: Stage) -> int:
    if stage == "search":
        return cell.searched_trials
    return len(cell.seeds) if stage in cell.settings else 0


def show_plan(name: str, cells: Sequence[CellPlan], each_cell: bool) -> None:
    trials = sum(cell.searched_trials for cell in cells)
    refits = sum(len(cell.seeds) * len(cell.settings) for cell in cells)
    say(f"{name}: {len(cells):,} cells, {trials:,} search trials, {refits:,} refits", style="bold")
    if each_cell:
        table = Table("Scenario", "Backbone", "Method", "Trials", "Searched", box=box.SIMPLE_HEAD)
        for cell in cells:
            texts = (
                cell.scenario,
                cell.backbone,
                cell.label,
                cell.searched_trials,
                " ".join(cell.space),
            )
            table.add_row(*(Text(str(text)) for text in texts))
        say(table)


def show_results(manifest: Manifest, standings: Sequence[Standing]) -> None:
    settings: tuple[Setting, ...] = ("default", "tuned")
    for setting in settings:
        for title, cells in sections(standings, setting).items():
            overview = overview_table(cells, setting)
            table = Table("Method", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
            for column in overview.columns:
                table.add_column(Text(column), justify="right", overflow="fold")
            for method, figures in overview.rows:
                styles = [
                    "bold" if overview.is_best(*place) else "" for place in enumerate(figures)
                ]
                table.add_row(Text(method), *map(Text, (f.text for f in figures), styles))
            say("", f"{SETTING_TITLES[setting]}: accuracy on the target (%). {title}", style="bold")
            say(table)
    say(*manifest.notes, style="yellow")
    say(*describe_gaps(standings), style="red")
