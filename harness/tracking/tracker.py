"""Copying to MLflow on a thread of its own, so that a slow or dead server holds up no trial."""

import logging
import math
import os
import re
import threading
import time
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self
from urllib.parse import quote, unquote

from harness.schema.manifest import Manifest
from harness.store.fits import Fits
from harness.store.workdir import Workdir
from harness.trials.progress import CellState

if TYPE_CHECKING:
    from harness.tracking.store import Experiment

PAUSE = 2.0  # seconds between rounds
PAUSE_AFTER_FAILURE = 30.0
GRACE = 3.0  # for copying, once the sweep has been stopped
log = logging.getLogger(__name__)


class Tracker:
    """On exit MLflow holds all that it was shown, or `failure` says why not."""

    def __init__(self, manifest: Manifest, workdir: Workdir) -> None:
        self._manifest, self._workdir = manifest, workdir
        elsewhere = os.environ.get("MLFLOW_TRACKING_URI")
        self._database = None if elsewhere else workdir.mlflow
        self._uri = elsewhere or f"sqlite:///{quote(str(workdir.mlflow))}"
        self.uri = _without_password(self._uri, self._uri)
        self.failure: str | None = None
        self._latest: dict[int, CellState] = {}
        self._copied: dict[int, CellState] = {}
        self._experiment: Experiment | None = None
        self._closing, self._ended = threading.Event(), threading.Event()
        self._deadline = math.inf

    def show(self, index: int, state: CellState) -> None:
        self._latest[index] = state

    def __enter__(self) -> Self:
        from harness.tracking import store  # MLflow is slow to import

        self._store = store
        threading.Thread(target=self._follow, name="mlflow", daemon=True).start()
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
            self._ended.wait()  # for the open runs to be closed; a second Ctrl-C does not
            raise

    def _follow(self) -> None:
        self._copy(last=False)
        while not self._closing.wait(PAUSE_AFTER_FAILURE if self.failure else PAUSE):
            self._copy(last=False)
        self._copy(last=True)
        if self.failure:  # one dropped connection should not leave MLflow behind
            self._copy(last=True)
        self._ended.set()

    def _model(self, state: CellState) -> Path | None:
        """Its folder, if this run's model is in it, and not that of an earlier winner."""
        folder = self._workdir.model(self._manifest.name, state.cell)
        kept = state.model and state.model.key in Fits(self._workdir.fits)
        return folder if kept and folder.is_dir() else None

    def _copy(self, last: bool) -> None:
        try:
            if self._experiment is None:
                if self._database:
                    self._store.create_database(self._database)
                self._experiment = self._store.Experiment(
                    self._uri,
                    self._manifest.name,
                    self._manifest.versions,
                    self._database and self._workdir.artifacts,
                )
            for index, state in self._latest.copy().items():
                if self._copied.get(index) is not state and time.monotonic() < self._deadline:
                    self._experiment.copy(state, self._model(state))
                    self._copied[index] = state
            if last:
                self._experiment.stop()
            self.failure = None
        except Exception as error:  # whatever a database or a server may raise
            self.failure = _without_password(str(error), self._uri).partition("\n")[0][:300]
            log.warning("MLflow: %s", self.failure)
            # A call that failed may still have arrived: look again before writing again.
            self._experiment, self._copied = None, {}


def _without_password(text: str, uri: str) -> str:
    """`text` without whatever in `uri` may be a secret, however ill-formed that is."""
    login = uri.split("://", 1)[-1].rpartition("@")[0] if not uri.startswith("sqlite") else ""
    secrets = re.findall(r"(?i)\b(?:password|passwd|pwd|token)=([^&;]+)", uri)
    for secret in filter(None, [login.split(":", 1)[-1], *secrets]):
        for spelling in (secret, quote(secret), unquote(secret)):
            text = text.replace(spelling, "***")
    return text
