"""The cache and data folders, locks, and writing a file completely or not at all."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from harness.errors import InputError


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


def share_storage(original: Path, copy: Path) -> None:
    """Replace `copy` by a hard link to `original`, so that their content is stored once.

    Where the file system cannot link them, both stay as they are.
    """
    draft = copy.with_name(f".{uuid.uuid4().hex}.tmp")
    with suppress(OSError):
        draft.hardlink_to(original)
        draft.replace(copy)
    draft.unlink(missing_ok=True)


def require_format(found: int, known: int, path: Path) -> None:
    """Refuse a file whose format is newer than the `known` one."""
    if found > known:
        raise InputError(f"{path}: has format {found}, from a newer landa; upgrade to read it")
