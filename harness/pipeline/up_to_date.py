"""Whether a finished sweep's report, models and mlflow.db are still as it left them.

If they are, running the sweep again need not draw the figures or import MLflow.
"""

import os
from pathlib import Path

from harness.schema.manifest import Manifest
from harness.store.digests import digest
from harness.store.files import write_atomically
from harness.store.workdir import Workdir


def mark_up_to_date(manifest: Manifest, workdir: Workdir) -> None:
    write_atomically(_path(manifest, workdir), _hash_of_outputs(manifest, workdir))


def is_up_to_date(manifest: Manifest, workdir: Workdir) -> bool:
    """Always False with an MLflow server, whose contents cannot be checked so cheaply."""
    path = _path(manifest, workdir)
    if os.environ.get("MLFLOW_TRACKING_URI") or not path.exists():
        return False
    return path.read_bytes() == _hash_of_outputs(manifest, workdir).encode()


def _path(manifest: Manifest, workdir: Workdir) -> Path:
    return workdir.run(manifest.name) / "receipt"


def _hash_of_outputs(manifest: Manifest, workdir: Workdir) -> str:
    folders = (workdir.report(manifest.name), workdir.models(manifest.name))
    paths = [workdir.ledger, workdir.mlflow, *(p for own in folders for p in own.rglob("*"))]
    files = {str(path): path.stat() for path in paths if path.is_file()}
    stamps = {name: (status.st_size, status.st_mtime_ns) for name, status in files.items()}
    return digest(manifest.model_dump_json(), os.environ.get("MLFLOW_TRACKING_URI"), stamps)
