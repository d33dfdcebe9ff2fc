"""Saved views of MLflow's UI, and the links that open them.

A view is an experiment's tag that holds the state of the runs page, as its Share button writes it.
MLflow does not document that state, so tests/export/test_browser.py opens each kind in a browser.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from harness.export.tracking.client import MlflowException
from harness.export.tracking.index import PARENT
from harness.export.tracking.runs import ACCURACY, MAIN
from harness.export.tracking.writer import Writer
from harness.spec.cell import Cell
from harness.store.digests import digest

TAG = "mlflow.sharedViewState."
FOR_TRAINING = "workflowType=machine_learning"  # without it, the UI opens on GenAI traces
RESULTS = "results"  # the key of the view that the printed link opens
LONGEST_NOTE = 8000  # MLflow's limit for a run's tag
SCORE = "best_selection_score"  # what ranks the methods for a target without images


class View(NamedTuple):
    key: str
    title: str
    state: dict[str, Any]

    @property
    def tag(self) -> tuple[str, str]:
        """The tag that stores it, and lists it in the UI's menu of views."""
        value = {"name": self.title, "createdAt": 0, "state": json.dumps(self.state)}
        return TAG + self.key, json.dumps(value)


def address(experiment: str, key: str = RESULTS, charts: bool = False) -> str:
    """Return the part of a view's URL that follows the server's."""
    query = f"{FOR_TRAINING}&viewStateShareKey={key}{'&compareRunsMode=CHART' * charts}"
    return f"#/experiments/{experiment}/runs?{query}"


def artifact_address(experiment: str, run: str, path: str) -> str:
    return f"#/experiments/{experiment}/runs/{run}/artifacts/{path}?{FOR_TRAINING}"


def results_view(cells: Sequence[Cell]) -> View:
    """The table of the methods' runs, best first."""
    blind = {cell.blind for cell in cells}
    metrics = [ACCURACY] * (blind != {True}) + [SCORE] * (True in blind)
    return View(RESULTS, "Results", _table(f"tags.{MAIN} = 'true'", metrics))


def target_views(cells: Sequence[Cell]) -> Iterator[View]:
    """A bar chart of the methods for each target."""
    several = len({cell.dataset for cell in cells}) > 1
    for (dataset, target), cell in {(cell.dataset, cell.target): cell for cell in cells}.items():
        metric = SCORE if cell.blind else ACCURACY
        chosen = f"tags.{MAIN} = 'true' and {_is('target', target)} and {_is('dataset', dataset)}"
        title = target + f" ({dataset})" * several
        chart = _chart(f"Methods on {title}", {"type": "BAR", "metricKey": metric})
        yield View(f"target-{digest(dataset, target)[:8]}", title, _table(chosen, [metric]) | chart)


def save_trials_view(writer: Writer, parent: str, searched: Sequence[str]) -> str:
    """Save the parallel coordinates of a cell's trials, and return the address that shows them."""
    plot = {"type": "PARALLEL", "selectedParams": searched, "selectedMetrics": ["selection_score"]}
    state = _sorted(f"tags.`{PARENT}` = '{parent}' and tags.stage = 'search'", "selection_score")
    state |= _chart("Trials", plot) | {"runListHidden": True}
    # Unlike a `View`, it has no name, so that the menu does not list one for each cell.
    writer.client.set_experiment_tag(writer.experiment, f"{TAG}trials-{parent}", json.dumps(state))
    return address(writer.experiment, f"trials-{parent}", charts=True)


def remove_trials_view(writer: Writer, parent: str) -> None:
    with suppress(MlflowException):  # The cell had no search.
        writer.client.delete_experiment_tag(writer.experiment, f"{TAG}trials-{parent}")


def joined_notes(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))[:LONGEST_NOTE]


def _is(tag: str, value: str) -> str:
    """Filter by a tag. The filter language cannot escape a quote, so match any character there."""
    plain = re.sub(r"['\"`\\]", "_", value)
    return f"tags.{tag} {'=' if plain == value else 'LIKE'} '{plain}'"


def _sorted(chosen: str, metric: str) -> dict[str, Any]:
    return {"searchFilter": chosen, "orderByKey": f"metrics.`{metric}`", "orderByAsc": False}


def _table(chosen: str, metrics: Sequence[str]) -> dict[str, Any]:
    """Put the four columns that matter first, so that they are in view on a laptop."""
    # The column of start times cannot be moved or hidden. This width leaves its icon of the status.
    fixed = {"attributes.`Run Name`": 205, "runDateAndNestInfo": 40}
    widths = {f"metrics.`{metrics[0]}`": 155, "tags.`method`": 140, "tags.`target`": 105}
    widths |= {"tags.`backbone`": 110, "attributes.`Dataset`": 200, "tags.`setting`": 90}
    widths |= {f"metrics.`{name}`": 130 for name in (*metrics[1:], "fit_seconds")}
    columns = {"selectedColumns": list(widths), "columnOrder": [*fixed, *widths]}
    return _sorted(chosen, metrics[0]) | columns | {"columnWidths": fixed | widths}


def _chart(title: str, chart: dict[str, Any]) -> dict[str, Any]:
    """Show one chart of all the runs, above the sections that the UI adds for every metric."""
    section = {"uuid": "landa", "name": title, "display": True, "isReordered": True, "columns": 1}
    own = {
        "uuid": "landa-chart",
        "metricSectionId": "landa",
        "deleted": False,
        "isGenerated": False,
    }
    return {
        "compareRunSections": [section | {"cardHeight": 400}],
        "compareRunCharts": [chart | own],
        "isAccordionReordered": True,
        "runsHiddenMode": "SHOW_ALL",
    }
