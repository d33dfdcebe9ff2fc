"""Export a cell's weights to a folder that landa.load, harness.predict and MLflow can read."""

import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import yaml

from harness.models.card import About, Origin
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
        if not entry or not entry.accuracy or entry.key not in fits:
            return
        origin, d = self.origins[cell.dataset, cell.backbone]
        about = About(
            **dict(origin),
            **cell.model_dump(
                include={"compute", "method", "dataset", "sources", "target", "prompts"}
            ),
            params=cell.defaults | entry.changed,
            setting=entry.stage,
            seed=entry.number,
            accuracy=entry.accuracy,
            ledger_key=entry.key,
        ).model_dump(mode="json")
        classes = self.manifest.classes[cell.dataset]
        folder = self.workdir.model(self.manifest.name, cell)
        flavour = {
            "loader_module": "harness.models.pyfunc",
            "python_version": platform.python_version(),
        }
        loader = yaml.safe_dump({"flavors": {"python_function": flavour}})
        with suppress(OSError, ValueError, LookupError):
            card = read_card(folder)
            hashes = {
                card["weights_sha256"],
                *map(sha256_of, (folder / WEIGHTS, fits.path(entry.key))),
            }
            intact = len(hashes) == 1 and (folder / "MLmodel").read_text() == loader
            if intact and (card["about"], card["classes"]) == (about, list(classes)):
                return
        write_atomically(folder / "MLmodel", loader)
        with errors_with_path(folder):
            write(folder, fits.path(entry.key).read_bytes(), classes, d, about)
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
