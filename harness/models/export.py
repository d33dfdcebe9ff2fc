"""Export a cell's weights to a folder that landa.load, harness.predict and MLflow can read."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from harness.models.card import About, Origin
from harness.models.mlflow_files import mlflow_files
from harness.schema.manifest import Manifest
from harness.store.files import errors_with_path, hard_link, write_atomically
from harness.store.fits import WeightStore, sha256_of
from harness.store.workdir import Workdir
from harness.trials.progress import CellState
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
        classes = self.manifest.classes[cell.dataset]
        folder = self.workdir.model(self.manifest.name, cell)
        files, stored = mlflow_files(about), about.model_dump(mode="json")
        with suppress(OSError, ValueError, LookupError):
            card = read_card(folder)
            copies = (folder / WEIGHTS, fits.path(entry.key))
            if (
                (card["about"], card["classes"]) == (stored, list(classes))
                and card.get("temperature") == temperature
                and all(sha256_of(copy) == card["weights_sha256"] for copy in copies)
                and all((folder / name).read_bytes() == files[name].encode() for name in files)
            ):
                return
        for name, text in files.items():
            write_atomically(folder / name, text)
        with errors_with_path(folder):
            write(folder, fits.path(entry.key).read_bytes(), classes, d, stored, temperature)
        hard_link(fits.path(entry.key), folder / WEIGHTS)

    def stale_folders(self, states: Iterable[CellState]) -> list[str]:
        """List the model folders of cells that have since failed or left the sweep.

        These folders are not deleted.
        """
        fits, name = WeightStore(self.workdir.fits), self.manifest.name
        current = {
            self.workdir.model(name, s.cell) for s in states if s.model and s.model.key in fits
        }
        return sorted(path.name for path in set(self.workdir.models(name).glob("*")) - current)


def adopt_checksums(workdir: Workdir, name: str) -> None:
    """Copy each model's checksum to its stored fit, if an earlier release gave the fit none."""
    for folder in workdir.models(name).glob("*"):
        with suppress(OSError, ValueError, LookupError):
            card = read_card(folder)
            key, sha256 = card["about"]["ledger_key"], card["weights_sha256"]
            WeightStore(workdir.fits).adopt_checksum(key, sha256)
