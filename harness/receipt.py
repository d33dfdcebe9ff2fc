"""Whether a finished sweep's report, models and mlflow.db are still as it left them.

Then running it again need not draw the figures, nor even import MLflow.
"""

import os

from harness.digests import digest
from harness.schema.manifest import Manifest
from harness.storage import Workdir, write_atomically


class Receipt:
    def __init__(self, manifest: Manifest, workdir: Workdir) -> None:
        self._manifest, self._workdir = manifest, workdir
        self._path = workdir.run(manifest.name) / "receipt"

    def write(self) -> None:
        write_atomically(self._path, self._state())

    def holds(self) -> bool:
        """Never for an MLflow server, which cannot be looked at so cheaply."""
        local = not os.environ.get("MLFLOW_TRACKING_URI")
        return local and self._path.exists() and self._path.read_bytes() == self._state().encode()

    def _state(self) -> str:
        workdir = self._workdir
        folders = (workdir.report(self._manifest.name), workdir.model(self._manifest.name, ""))
        paths = [workdir.ledger, workdir.mlflow, *(p for own in folders for p in own.rglob("*"))]
        files = {str(path): path.stat() for path in paths if path.is_file()}
        stamps = {name: (status.st_size, status.st_mtime_ns) for name, status in files.items()}
        return digest(
            self._manifest.model_dump_json(), os.environ.get("MLFLOW_TRACKING_URI"), stamps
        )
