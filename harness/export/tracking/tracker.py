"""Copy results to MLflow on a background thread, so that a slow or dead server delays no trial."""

import logging
import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from harness.export.models import saved_model, saved_recommendation
from harness.export.tracking import database
from harness.export.tracking.address import experiment_name, ui_link, without_password
from harness.export.tracking.names import Names
from harness.export.tracking.owner import workdir_id
from harness.export.tracking.settings import mlflow_settings
from harness.search.progress import CellState
from harness.search.recommendation import Recommendation
from harness.spec.cell import Identity
from harness.spec.manifest import Manifest
from harness.store.workdir import Workdir

if TYPE_CHECKING:
    from harness.export.tracking.store import Experiment

PAUSE = 2.0  # seconds between copies
PAUSE_AFTER_FAILURE = 30.0
GRACE = 3.0  # seconds allowed for copying after the sweep is interrupted
log = logging.getLogger(__name__)


class Tracker:
    """Copies cell states to MLflow.

    As a context manager, it copies those passed to `update` while the jobs run. After it, and after
    `finish`, either MLflow has all of them or `failure` gives the reason.
    """

    def __init__(self, manifest: Manifest, workdir: Workdir) -> None:
        self._manifest, self._workdir = manifest, workdir
        configured_uri = os.environ.get("MLFLOW_TRACKING_URI")
        self._uses_workdir = not configured_uri
        self._uri = configured_uri or database.database_uri(workdir.mlflow)
        self.uri = without_password(self._uri, self._uri)
        self.failure: str | None = None
        self.old_database: Path | None = None  # the earlier mlflow.db, if it was rebuilt
        self.link: str | None = None  # to the results in MLflow's UI
        self._recommendations: list[Recommendation] | None = None  # None until the jobs have ended
        self._report: tuple[Path, str, str] | None = None
        self._saw_damage = False
        self._exit = ExitStack()
        self._latest: dict[int, CellState] = {}
        self._copied: dict[int, CellState] = {}
        self._experiment: Experiment | None = None
        self._deadline = math.inf

    def update(self, index: int, state: CellState) -> None:
        self._latest[index] = state

    def finish(
        self, states: Iterable[CellState], recommendations: Iterable[Recommendation] = ()
    ) -> None:
        """Copy the final states of a sweep, with the models that have been saved since its jobs."""
        self._latest, self._copied = dict(enumerate(states)), {}
        self._recommendations = [one for one in recommendations if one.is_new]
        self._catch_up()

    def add_report(self, folder: Path, opening: str, finding: str) -> None:
        """Copy the report to the summary run, whose description is the Markdown text `opening`.

        `finding` is a few words for the experiment's description.
        """
        self._report = folder, opening, finding
        self._catch_up()

    def _catch_up(self) -> None:
        for _ in range(2):  # so that one dropped connection does not leave MLflow incomplete
            with self._copying():
                pass
            if not self.failure:
                return

    def __enter__(self) -> Self:
        self._exit.enter_context(self._copying())
        return self

    def __exit__(self, *error: Any) -> None:
        self._exit.__exit__(*error)

    @contextmanager
    def _copying(self) -> Iterator[None]:
        """Copy new states every few seconds, and once more when the block ends."""
        import_module("harness.export.tracking.client")  # This is slow, and would delay Tune.
        closing, ended = threading.Event(), threading.Event()

        def copy_until_closed() -> None:
            while not closing.wait(PAUSE_AFTER_FAILURE if self.failure else PAUSE):
                self._copy(last=False)
            self._copy(last=True)
            ended.set()

        with mlflow_settings():
            threading.Thread(target=copy_until_closed, name="mlflow", daemon=True).start()
            try:
                yield
            except BaseException:
                self._deadline = time.monotonic() + GRACE
                raise
            finally:
                closing.set()
                try:
                    ended.wait()
                except KeyboardInterrupt:
                    self._deadline = 0
                    ended.wait()  # Let the open runs be closed. A second Ctrl-C skips this.
                    raise

    def _check_deadline(self) -> None:
        if time.monotonic() >= self._deadline:
            raise TimeoutError("the sweep was stopped while mlflow.db was being rebuilt")

    def _open(self) -> "Experiment":
        from harness.export.tracking import summary, views
        from harness.export.tracking.store import Experiment
        from harness.export.tracking.writer import Writer

        artifacts = None
        if self._uses_workdir:
            saw_damage, self._saw_damage = self._saw_damage, False
            if kept := database.prepare(self._workdir, saw_damage, self._check_deadline):
                self.old_database = kept
                log.warning("mlflow.db has been rebuilt. The old file is %s", kept)
            artifacts = database.artifact_uri(self._workdir)
        name = experiment_name(self._manifest.name, self._uri)
        writer = Writer(self._uri, name, workdir_id(self._workdir), artifacts)
        summary.describe_experiment(writer, self._manifest.cells)
        self.link = ui_link(self._uri, views.address(writer.experiment))
        return Experiment(writer, Names(self._manifest.cells))

    def _copy_cells(self, experiment: "Experiment") -> None:
        latest, repetitions = self._latest.copy(), defaultdict[Identity, list[CellState]](list)
        for state in latest.values():
            repetitions[state.cell.reported_as].append(state)
        for index, state in latest.items():
            if self._copied.get(index) is not state and time.monotonic() < self._deadline:
                model = saved_model(state, self._manifest.name, self._workdir)
                experiment.copy(state, repetitions[state.cell.identity], model)
                self._copied[index] = state

    def _copy_conclusions(self, experiment: "Experiment") -> None:
        from harness.export.tracking import summary

        if self._recommendations is not None:
            for one in self._recommendations:
                model = saved_recommendation(one, self._manifest.name, self._workdir)
                experiment.copy_recommendation(one, model)
            cells = [*self._manifest.cells, *(one.cell for one in self._recommendations)]
            experiment.keep_in_main_table({cell.identity for cell in cells})
        if self._report:
            folder, opening, finding = self._report
            summary.copy_report(experiment.writer, folder, opening)
            summary.describe_experiment(experiment.writer, self._manifest.cells, finding)

    def _copy(self, last: bool) -> None:
        try:
            self._experiment = self._experiment or self._open()
            self._copy_cells(self._experiment)
            if last:
                self._copy_conclusions(self._experiment)
                self._experiment.stop()
            self.failure = None
        except Exception as error:  # databases and servers raise many different types
            self.failure = without_password(str(error), self._uri).partition("\n")[0][:300]
            log.warning("MLflow: %s", self.failure)
            # Some damage passes SQLite's integrity check, and shows only when MLflow reads it.
            self._saw_damage = not self.old_database and database.shows_damage(error)
            # A failed call may still have reached the server, so reread the runs before writing.
            self._experiment, self._copied = None, {}
