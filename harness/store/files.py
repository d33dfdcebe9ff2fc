"""File handling: the cache and data folders, locks and atomic writes."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from harness.errors import InputError


def cache_folder() -> Path:
    """Return the folder of cached embeddings and file digests, all of which can be recomputed."""
    return _folder("LANDA_CACHE", platformdirs.user_cache_path("landa"))


def data_folder() -> Path:
    """Return the folder that holds built-in data sets when the sweep file gives no root."""
    return _folder("LANDA_DATA", platformdirs.user_data_path("landa"))


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


@contextmanager
def errors_with_path(path: Path) -> Iterator[None]:
    """Add `path` to an OSError raised in the block.

    The error of a failed write does not name its file, so the user could not tell which disk
    failed.
    """
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def explain(error: OSError) -> str:
    """Say which file failed and why, and name the variable that moves its folder, if one does."""
    if not error.filename:
        return str(error)
    path = Path(str(error.filename))
    folders = {"LANDA_CACHE": cache_folder(), "LANDA_DATA": data_folder()}
    # A folder that cannot be made may fail at one of its parents.
    names = [name for name, own in folders.items() if path.is_relative_to(own)] or [
        name for name, own in folders.items() if own.is_relative_to(path)
    ]
    advice = f" (set {' and '.join(names)} to use another folder)" * bool(names)
    return f"{path}: {error.strerror}{advice}"


@contextmanager
def file_lock(lock_path: Path, on_busy: Callable[[], None]) -> Iterator[None]:
    """Hold an inter-process lock.

    If another process holds it, `on_busy` is called before waiting, and may raise.
    """
    lock = FileLock(lock_path)
    with errors_with_path(lock_path), suppress(Timeout):
        lock_path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    if not lock.is_locked:
        on_busy()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write `path` atomically, so that it is never seen half-written, even after a crash."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    with errors_with_path(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.write_bytes(
                content.encode(errors="backslashreplace") if isinstance(content, str) else content
            )
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def hard_link(original: Path, copy: Path) -> None:
    """Replace `copy` by a hard link to `original`, so that their content is stored once.

    If the file system cannot link them, both files are left unchanged.
    """
    temporary = copy.with_name(f".{uuid.uuid4().hex}.tmp")
    with suppress(OSError):
        temporary.hardlink_to(original)
        temporary.replace(copy)
    temporary.unlink(missing_ok=True)


def require_format(found: int, known: int, path: Path) -> None:
    """Raise an InputError if a file's format version is newer than the `known` one."""
    if found > known:
        raise InputError(f"{path}: has format {found}, from a newer landa; upgrade to read it")
