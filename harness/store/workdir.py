"""The paths in a work directory."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from harness.store.digests import digest
from harness.store.files import write_atomically
from harness.store.records import FrozenModel


class NamedCell(Protocol):
    """What the paths of a cell's models are made from."""

    @property
    def label(self) -> str: ...
    @property
    def target(self) -> str: ...
    @property
    def backbone(self) -> str: ...
    @property
    def identity(self) -> tuple[str, str]: ...


class LatestModel(FrozenModel):
    """The record of which saved model is a cell's latest."""

    folder: str  # its name
    content: str  # a hash of the model


@dataclass(frozen=True)
class Workdir:
    """The layout of a work directory."""

    root: Path

    @property
    def ledger(self) -> Path:
        return self.root / "runs" / "ledger.jsonl"

    @property
    def mlflow(self) -> Path:
        return self.root / "mlflow.db"

    @property
    def thumbnails(self) -> Path:
        return self.root / "runs" / ".thumbnails"  # no sweep's name starts with a dot

    @property
    def fits(self) -> Path:
        return self.root / "runs" / ".fits"

    @property
    def artifacts(self) -> Path:
        """The folder of MLflow's artifacts for mlflow.db."""
        return self.root / "runs" / ".artifacts"

    @property
    def id_file(self) -> Path:
        """The file that tells this work directory from the others on an MLflow server."""
        return self.root / "runs" / ".id"

    @property
    def sweeps(self) -> list[str]:
        """The names of the sweeps that have run here."""
        return [path.parent.name for path in self.root.glob("runs/*/manifest.json")]

    def models(self, name: str) -> Path:
        return self.run(name) / "models"

    def model(self, name: str, cell: NamedCell) -> Path:
        """Return the folder of a cell's latest saved model."""
        latest = self.latest_model(name, cell)
        return self.models(name) / latest.folder if latest else self.model_version(name, cell)

    def model_version(self, name: str, cell: NamedCell, *content: str) -> Path:
        """Return the folder for a cell's model, given hashes of its content.

        Releases before manifest format 3 kept one model for each cell, in the folder without any.
        """
        words = re.findall(r"[^\W_]+", f"{cell.label} {cell.target} {cell.backbone}")
        return self.models(name) / f"{'-'.join(words)[:50]}-{digest(*cell.identity, *content)[:6]}"

    def latest_model(self, name: str, cell: NamedCell) -> LatestModel | None:
        try:
            return LatestModel.model_validate_json(self._latest_file(name, cell).read_bytes())
        except (OSError, ValueError):
            return None

    def set_latest_model(self, name: str, cell: NamedCell, latest: LatestModel) -> None:
        if latest != self.latest_model(name, cell):
            write_atomically(self._latest_file(name, cell), latest.model_dump_json())

    def _latest_file(self, name: str, cell: NamedCell) -> Path:
        return self.run(name) / ".latest" / f"{digest(*cell.identity)}.json"

    def run(self, name: str) -> Path:
        """Return the folder of a sweep's manifest, splits, models and log."""
        return self.root / "runs" / name

    def manifest(self, name: str) -> Path:
        return self.run(name) / "manifest.json"

    def splits(self, name: str, dataset: str, repetition: int = 0) -> Path:
        folder = self.run(name) / "splits" / (f"repetition-{repetition}" if repetition else "")
        return folder / f"{dataset}.csv"

    def embeddings(self, name: str, dataset: str, backbone: str) -> Path:
        """Return the file that `harness.embed` writes for a data set and a backbone."""
        words = re.findall(r"[^\W_]+", f"{dataset} {backbone}")
        stem = f"{'-'.join(words)[:50]}-{digest(dataset, backbone)[:6]}"
        return self.root / "embeddings" / name / f"{stem}.npz"

    def optuna(self, name: str) -> Path:
        return self.run(name) / "optuna.db"

    def status(self, name: str) -> Path:
        """Return the file in which a running sweep describes its progress."""
        return self.run(name) / "status"

    def log(self, name: str) -> Path:
        return self.run(name) / "sweep.log"

    def report(self, name: str) -> Path:
        return self.root / "reports" / name

    def table(self, name: str) -> Path:
        """Return the folder of a table that `harness.table` writes."""
        return self.root / "tables" / name
