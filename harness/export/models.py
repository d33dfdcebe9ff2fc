"""Export a cell's weights to a folder that landa.load, harness.predict and MLflow can read.

A folder is named after its model's content, and never gets another model.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from harness.export.mlflow_files import add_mlflow_files, pinned_versions
from harness.models.card import About, Origin
from harness.search.progress import CellState
from harness.spec.cell import Cell
from harness.spec.manifest import Manifest
from harness.store.digests import digest
from harness.store.files import errors_with_path, hard_link
from harness.store.fits import WeightStore, sha256_of
from harness.store.ledger import Result
from harness.store.workdir import LatestModel, Workdir
from landa.model import WEIGHTS, read_card, write


@dataclass(frozen=True)
class Exporter:
    manifest: Manifest
    workdir: Workdir
    # The origin and the embedding dimension, by data set and backbone.
    origins: Mapping[tuple[str, str], tuple[Origin, int]]

    def update(self, index: int, state: CellState) -> None:
        """Write the cell's model if its weights are available and its folder is not up to date."""
        cell, entry, fits = state.cell, state.model, WeightStore(self.workdir.fits)
        if not entry or not entry.succeeded or entry.key not in fits:
            return
        if state.calibration and not state.calibration.result:
            return
        temperature = state.calibrated.temperature if state.calibrated else None
        origin, d = self.origins[cell.dataset, cell.backbone]
        about = About(
            **dict(origin),
            **cell.model_dump(
                include={"compute", "method", "dataset", "sources", "target", "prompts"}
            ),
            params=cell.defaults | entry.changed,
            setting=entry.stage,
            seed=entry.number,
            shots=cell.shots,
            accuracy=entry.accuracy,
            ledger_key=entry.key,
        )
        weights, classes = fits.path(entry.key), self.manifest.classes[cell.dataset]
        content = _content(about, classes, temperature, sha256_of(weights))
        folder = self._folder(cell, content)
        assert entry.result
        add_mlflow_files(folder, self._versions(cell, entry.result))
        if _content_of(folder) != content or not _has_weights(folder, sha256_of(weights)):
            with errors_with_path(folder):
                stored = about.model_dump(mode="json")
                write(folder, weights.read_bytes(), classes, d, stored, temperature)
            hard_link(weights, folder / WEIGHTS)
        latest = LatestModel(folder=folder.name, content=content)
        self.workdir.set_latest_model(self.manifest.name, cell, latest)

    def _folder(self, cell: Cell, content: str) -> Path:
        """Return the folder that has this model or has lost it, or else a new one."""
        name = self.manifest.name
        latest = self.workdir.latest_model(name, cell)
        if _content_of(unversioned := self.workdir.model_version(name, cell)) == content:
            return unversioned
        earlier = [self.workdir.model(name, cell)] if latest and latest.content == content else []
        # Look further if the user has saved a model of their own over this one.
        new = (self.workdir.model_version(name, cell, content, str(n)) for n in count())
        return next(f for f in chain(earlier, new) if _content_of(f) in (content, None))

    def _versions(self, cell: Cell, result: Result) -> Mapping[str, str]:
        """Return the libraries of a result. An earlier release had them in the model's folder."""
        folder = self.workdir.model_version(self.manifest.name, cell)
        with suppress(OSError, ValueError, LookupError):
            if not result.versions and read_card(folder)["about"]["ledger_key"] == result.key:
                return pinned_versions(folder)
        return result.versions or self.manifest.versions

    def stale_folders(self, states: Iterable[CellState]) -> list[str]:
        """List the model folders that belong to no current result. They are never deleted."""
        fits, name = WeightStore(self.workdir.fits), self.manifest.name
        current = {
            self.workdir.model(name, s.cell) for s in states if s.model and s.model.key in fits
        }
        return sorted(path.name for path in set(self.workdir.models(name).glob("*")) - current)


def _content(about: Any, classes: Sequence[str], temperature: float | None, weights: str) -> str:
    """Hash all that makes up a model. Keys that an earlier release lacked count as defaults."""
    with suppress(ValidationError):
        about = About.model_validate(about).model_dump(mode="json")
    return digest(about, classes, temperature, weights)


def _content_of(folder: Path) -> str | None:
    """Hash the model that a folder's card describes. None if the card is missing or damaged."""
    with suppress(OSError, ValueError, LookupError):
        card = read_card(folder)
        temperature = card.get("temperature")
        return _content(card["about"], card["classes"], temperature, card["weights_sha256"])
    return None


def _has_weights(folder: Path, sha256: str) -> bool:
    return (folder / WEIGHTS).is_file() and sha256_of(folder / WEIGHTS) == sha256


def adopt_checksums(workdir: Workdir, name: str) -> None:
    """Copy each model's checksum to its stored fit, if an earlier release gave the fit none."""
    for folder in workdir.models(name).glob("*"):
        with suppress(OSError, ValueError, LookupError):
            card = read_card(folder)
            key, sha256 = card["about"]["ledger_key"], card["weights_sha256"]
            WeightStore(workdir.fits).adopt_checksum(key, sha256)
