"""Copying to MLflow on a thread of its own, so that a slow or dead server holds up no trial."""

import logging
import os
import re
import threading
from types import TracebackType
from typing import Self

from harness.schema.manifest import Manifest
from harness.storage import Workdir
from harness.tracking.store import Experiment
from harness.trials.standing import Standing

PAUSE = 2.0  # seconds between rounds
PAUSE_AFTER_FAILURE = 30.0
log = logging.getLogger(__name__)


class Tracker:
    """On exit MLflow holds all that it was shown, or `failure` says why not."""

    def __init__(self, manifest: Manifest, workdir: Workdir) -> None:
        self._manifest = manifest
        self._uri = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{workdir.mlflow}"
        self.uri = _without_password(self._uri)
        self.failure: str | None = None
        self._latest: dict[int, Standing] = {}
        self._copied: dict[int, Standing] = {}
        self._experiment: Experiment | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="mlflow", daemon=True)

    def show(self, index: int, standing: Standing) -> None:
        self._latest[index] = standing

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._closing.set()
        self._thread.join()

    def _follow(self) -> None:
        self._copy(last=False)
        while not self._closing.wait(PAUSE_AFTER_FAILURE if self.failure else PAUSE):
            self._copy(last=False)
        self._copy(last=True)

    def _copy(self, last: bool) -> None:
        try:
            if self._experiment is None:
                self._experiment = Experiment(
                    self._uri, self._manifest.name, self._manifest.versions
                )
            for index, standing in self._latest.copy().items():
                if self._copied.get(index) is not standing or (last and not standing.finished):
                    self._experiment.copy(standing, last)
                    self._copied[index] = standing
            self.failure = None
        except Exception as error:  # whatever a database or a server may raise
            self.failure = _without_password(str(error)).partition("\n")[0][:300]
            log.warning("MLflow: %s", self.failure)
            # A call that failed may still have arrived: look again before writing again.
            self._experiment, self._copied = None, {}


def _without_password(text: str) -> str:
    return re.sub(r"(://[^:/\s]*):\S*@", r"\1:***@", text)
