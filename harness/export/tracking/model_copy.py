"""Write and check the copy of a saved model that MLflow keeps on this machine."""

import shutil
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

ARTIFACT = "model"  # the name of a run's first model among its artifacts


def local_copy(artifact_uri: str, name: str) -> Path | None:
    """The folder of a run's artifact `name`, or None if the run's artifacts are not local files."""
    location = urlsplit(artifact_uri)
    return Path(url2pathname(location.path), name) if location.scheme == "file" else None


def is_intact(copy: Path, model: Path) -> bool:
    """Whether `copy` has each of the model's files, with the same content."""
    pairs = ((file, copy / file.name) for file in model.iterdir() if file.is_file())
    try:
        return all(a.samefile(b) or a.read_bytes() == b.read_bytes() for a, b in pairs)
    except OSError:
        return False


def write(copy: Path, model: Path) -> None:
    """Replace `copy` by the model's files.

    MLflow's `log_artifacts` is not used. It overwrites a file in place, and so every file linked
    to it, and it caches a run's folder, which may since have moved.
    """
    remove(copy)
    shutil.copytree(model, copy, copy_function=shutil.copyfile)


def remove(copy: Path | None) -> None:
    if copy and copy.exists():
        shutil.rmtree(copy)
