"""Write and check the artifacts that MLflow keeps on this machine."""

import shutil
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from harness.store.files import hard_link
from landa.model import WEIGHTS


def local_path(uri: str) -> Path | None:
    """Return the path that an artifact's URI names, or None if it is not a local file."""
    if (location := urlsplit(uri)).scheme == "file":
        return Path(url2pathname(location.path))
    return Path(uri) if Path(uri).is_absolute() else None


def is_intact(copy: Path, model: Path) -> bool:
    """Whether `copy` has each of the model's files, with the same content."""
    pairs = ((file, copy / file.name) for file in model.iterdir() if file.is_file())
    try:
        return all(a.samefile(b) or a.read_bytes() == b.read_bytes() for a, b in pairs)
    except OSError:
        return False


def write(copy: Path, folder: Path) -> None:
    """Replace `copy` by a folder's files. Weights are linked, so that they are stored once.

    MLflow's `log_artifacts` is not used. It overwrites a file in place, and so every file linked
    to it.
    """
    remove(copy)
    shutil.copytree(folder, copy, copy_function=shutil.copyfile)
    for weights in folder.rglob(WEIGHTS):
        hard_link(weights, copy / weights.relative_to(folder))


def remove(copy: Path | None) -> None:
    if copy and copy.exists():
        shutil.rmtree(copy)
