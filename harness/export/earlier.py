"""Read what earlier releases kept in the folders of saved models."""

from contextlib import suppress
from pathlib import Path

from harness.spec.cell import CellPlan
from harness.store.fits import WeightStore
from harness.store.workdir import Workdir
from landa.model import read_card


def adopt_checksums(workdir: Workdir, name: str) -> None:
    """Copy each model's checksum to its stored fit, if an earlier release gave the fit none."""
    for folder in workdir.models(name).glob("*"):
        with suppress(OSError, ValueError, LookupError):
            card = read_card(folder)
            key, sha256 = card["about"]["ledger_key"], card["weights_sha256"]
            WeightStore(workdir.fits).adopt_checksum(key, sha256)


def unversioned_folder(workdir: Workdir, name: str, cell: CellPlan) -> Path:
    """Return the one folder that a cell's model had before manifest format 3."""
    return workdir.model_version(name, cell)


def versions_in_folder(folder: Path, key: str) -> dict[str, str]:
    """Return the libraries that fitted the result `key`, if `folder` has its model.

    The ledger did not record them then, but the model's requirements pinned them.
    """
    with suppress(OSError, ValueError, LookupError):
        if read_card(folder)["about"]["ledger_key"] == key:
            lines = (folder / "requirements.txt").read_text(encoding="utf-8").splitlines()
            return dict(line.split("==", 1) for line in lines if "==" in line)
    return {}
