"""Copy results to MLflow on a background thread, so that a slow or dead server delays no trial."""

import logging
import math
import os
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from harness.export.models import saved_model
from harness.export.tracking import database
from harness.export.tracking.address import experiment_name, without_password
from harness.export.tracking.owner import workdir_id
from harness.search.progress import CellState
from harness.spec.manifest import Manifest
from harness.store.workdir import Workdir

if TYPE_CHECKING:
    from harness.export.tracking.store import Experiment

PAUSE = 2.0  # seconds between copies
PAUSE_AFTER_FAILURE = 30.0
GRACE = 3.0  # seconds allowed for copying after the sweep is interrupted
log = logging.getLogger(__name__)


class Tracker:
    """A context manager that copies to MLflow the cell states passed to `update`.

    On exit, either MLflow has all of them or `failure` gives the reason.
    """

    def __init__(self, manifest: Manifest, workdir: Workdir) -> None:
        self._manifest, self._workdir = manifest, workdir
        configured_uri = os.environ.get("MLFLOW_TRACKING_URI")
        self._uses_workdir = not configured_uri
        self._uri = configured_uri or database.database_uri(workdir.mlflow)
        self.uri = without_password(self._uri, self._uri)
        self.failure: str | None = None
        self.old_database: Path | None = None  # where a damaged mlflow.db was moved to
        self._saw_damage = False
        self._latest: dict[int, CellState] = {}
        self._copied: dict[int, CellState] = {}
        self._experiment: Experiment | None = None
        self._closing, self._ended = threading.Event(), threading.Event()
        self._deadline = math.inf

    def update(self, index: int, state: CellState) -> None:
        self._latest[index] = state

    def finish(self, states: Iterable[CellState]) -> None:
        """Copy the final states of a sweep, with the models that have been saved since its jobs."""
        self._latest, self._copied = dict(enumerate(states)), {}
        with self:
            pass

    def __enter__(self) -> Self:
        from harness.export.tracking import store  # MLflow is slow to import

        self._store = store
        self._closing.clear()
        self._ended.clear()
        threading.Thread(target=self._copy_until_closed, name="mlflow", daemon=True).start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error:
            self._deadline = time.monotonic() + GRACE
        self._closing.set()
        try:
            self._ended.wait()
        except KeyboardInterrupt:
            self._deadline = 0
            self._ended.wait()  # let the open runs be closed; a second Ctrl-C skips this
            raise

    def _copy_until_closed(self) -> None:
        self._copy(last=False)
        while not self._closing.wait(PAUSE_AFTER_FAILURE if self.failure else PAUSE):
            self._copy(last=False)
        self._copy(last=True)
        if self.failure:  # retry, so that one dropped connection does not leave MLflow incomplete
            self._copy(last=True)
        self._ended.set()

    def _open(self) -> "Experiment":
        artifacts = None
        if self._uses_workdir:
            saw_damage, self._saw_damage = self._saw_damage, False
            if kept := database.prepare(self._workdir, self._store.create_schema, saw_damage):
                self.old_database = kept
                log.warning("mlflow.db was damaged, and is being rebuilt. The old file is %s", kept)
            artifacts = database.artifact_uri(self._workdir)
        name = experiment_name(self._manifest.name, self._uri)
        return self._store.Experiment(self._uri, name, workdir_id(self._workdir), artifacts)

    def _copy(self, last: bool) -> None:
        try:
            self._experiment = self._experiment or self._open()
            for index, state in self._latest.copy().items():
                if self._copied.get(index) is not state and time.monotonic() < self._deadline:
                    model = saved_model(state, self._manifest.name, self._workdir)
                    self._experiment.copy(state, model)
                    self._copied[index] = state
            if last:
                self._experiment.stop()
            self.failure = None
        except Exception as error:  # databases and servers raise many different types
            self.failure = without_password(str(error), self._uri).partition("\n")[0][:300]
            log.warning("MLflow: %s", self.failure)
            # Some damage passes SQLite's integrity check, and shows only when MLflow reads it.
            self._saw_damage = not self.old_database and database.shows_damage(error)
            # A failed call may still have reached the server, so reread the runs before writing.
            self._experiment, self._copied = None, {}
