"""Running a sweep from Python, without Ray."""

import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.api.results import SweepResults, collect_results
from harness.cli.console import Console
from harness.cli.heartbeat import StatusDisplay
from harness.cli.terminal import ProgressBars, each
from harness.errors import InputError
from harness.execution.local import LocalBackend
from harness.pipeline import run
from harness.pipeline.plan import make_plan
from harness.search.progress import CellState
from harness.spec.cell import Cell
from harness.spec.filters import choose_cells, require_overlap
from harness.spec.loading import load_sweep
from harness.store.workdir import Workdir


def run_sweep(
    sweep: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    workdir: str | Path = ".",
    only: str | Sequence[str] = (),
    rerun: str | Sequence[str] = (),
    time_budget: float | None = None,
    mlflow: bool = True,
    progress: bool = True,
) -> SweepResults:
    """Run or resume a sweep, one job at a time, and write the outputs that the command writes.

    `sweep` is a sweep file or the name of a shipped sweep. `overrides` maps dotted keys to values,
    like `--set`. `workdir`, `only`, `rerun` and `time_budget`, in seconds, are the command's
    options. `mlflow` logs the results to MLflow, and `progress` shows progress bars.
    """
    assignments = [
        f"{key}={json.dumps(value, ensure_ascii=False, default=_plain)}"
        for key, value in (overrides or {}).items()
    ]
    plan = make_plan(load_sweep(str(Path(sweep).expanduser()), assignments))
    again = choose_cells(plan.cells, [rerun] if isinstance(rerun, str) else rerun, "rerun")
    if terms := [only] if isinstance(only, str) else only:
        plan = plan.narrowed(choose_cells(plan.cells, terms, "only"))
        require_overlap(again, plan.chosen)
    if time_budget is not None and not time_budget > 0:
        raise InputError("time_budget: should be a number of seconds above zero, or None")
    where = Workdir(Path(workdir).expanduser().absolute())
    with ProgressBars(Console(quiet=not progress)) as bars:
        display, backend = _Progress(bars, bool(time_budget)), LocalBackend(where.log(plan.name))
        backend.notify = display.warn
        done = run.run_sweep(plan, where, backend, display, mlflow, again, time_budget)
    results = collect_results(done, where)
    for line in results.warnings:
        display.warn(line)
    return results


def _plain(value: Any) -> Any:
    """Convert a value that JSON lacks, such as a NumPy array, a range or a path."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, range) else str(value)


class _Progress(StatusDisplay):
    """A display that shows progress bars, and issues each warning once, as a Python warning."""

    def __init__(self, bars: ProgressBars, has_budget: bool) -> None:
        super().__init__(has_budget)
        self._bars, self._issued = bars, set[str]()

    def say(self, *lines: str) -> None:
        for line in lines:
            self._bars.say(line)

    def warn(self, line: str) -> None:
        if line not in self._issued:
            self._issued.add(line)
            warnings.warn(line, stacklevel=2)

    def counter(self, title: str) -> Callable[[int, int], None]:
        return each(self._bars.counter(title), super().counter(title))

    def cell_listener(self, cells: Sequence[Cell]) -> Callable[[int, CellState], None]:
        return each(self._bars.stages(cells), super().cell_listener(cells))
