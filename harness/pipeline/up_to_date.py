"""Checks whether a finished sweep's outputs, and the code that wrote them, are unchanged.

If they are, running the sweep again can skip drawing the figures and importing MLflow.
"""

import os
from pathlib import Path

from harness.spec.manifest import Manifest
from harness.store.digests import digest, sha256_of
from harness.store.files import write_atomically
from harness.store.source_code import whole_source_hash
from harness.store.workdir import Workdir
from landa.model import WEIGHTS


def mark_up_to_date(manifest: Manifest, workdir: Workdir, link: str | None) -> None:
    """Record a hash of the current outputs for `is_up_to_date`, and the link to MLflow's UI."""
    receipt = f"{_hash_of_outputs(manifest, workdir)} {link or ''}"
    write_atomically(_path(manifest, workdir), receipt)


def recorded_link(manifest: Manifest, workdir: Workdir) -> str:
    return _path(manifest, workdir).read_text("utf-8", "replace").partition(" ")[2]


def is_up_to_date(manifest: Manifest, workdir: Workdir) -> bool:
    """Return whether the outputs are unchanged since `mark_up_to_date` was called.

    This is always False with an MLflow server, whose contents cannot be checked cheaply.
    """
    path = _path(manifest, workdir)
    if os.environ.get("MLFLOW_TRACKING_URI") or not path.exists():
        return False
    return path.read_bytes().startswith(f"{_hash_of_outputs(manifest, workdir)} ".encode())


def _path(manifest: Manifest, workdir: Workdir) -> Path:
    return workdir.run(manifest.name) / "receipt"


def _hash_of_outputs(manifest: Manifest, workdir: Workdir) -> str:
    folders = (workdir.report(manifest.name), workdir.models(manifest.name), workdir.artifacts)
    paths = [workdir.ledger, workdir.mlflow, *(p for folder in folders for p in folder.rglob("*"))]
    stamps = {str(path): _stamp(path) for path in paths if path.is_file()}
    server = os.environ.get("MLFLOW_TRACKING_URI")
    return digest(manifest.model_dump_json(), server, stamps, whole_source_hash())


def _stamp(path: Path) -> str:
    """Hash a file, since damage need not change its time. The exporter has checked the weights."""
    if path.name != WEIGHTS:
        return sha256_of(path)
    return f"{path.stat().st_size} {path.stat().st_mtime_ns}"
