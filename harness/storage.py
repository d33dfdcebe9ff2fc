"""Where things are kept, and how a file is written whole or not at all."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout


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
        """Those of mlflow.db."""
        return self.root / "runs" / ".artifacts"

    def model(self, name: str, slug: str) -> Path:
        return self.run(name) / "models" / slug

    def run(self, name: str) -> Path:
        """The folder of a sweep's manifest, splits, models and log."""
        return self.root / "runs" / name

    def manifest(self, name: str) -> Path:
        return self.run(name) / "manifest.json"

    def splits(self, name: str, dataset: str) -> Path:
        return self.run(name) / "splits" / f"{dataset}.csv"

    def log(self, name: str) -> Path:
        return self.run(name) / "sweep.log"

    def report(self, name: str) -> Path:
        return self.root / "reports" / name


def cache_folder() -> Path:
    """Embeddings and file digests: all of it can be made again."""
    return _folder("LANDA_CACHE", platformdirs.user_cache_path("landa"))


def data_folder() -> Path:
    """Where a built-in data set is when the sweep file gives no root."""
    return _folder("LANDA_DATA", platformdirs.user_data_path("landa"))


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failed write does not say which file, and so which disk, it was on."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def holding(lock_path: Path, if_taken: Callable[[], None]) -> Iterator[None]:
    """Hold a lock between processes. `if_taken` is called before waiting for it, and may raise."""
    lock_path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if_taken()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that no reader and no crash sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with naming(path):
            draft.write_bytes(
                content.encode(errors="backslashreplace") if isinstance(content, str) else content
            )
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
