"""Scratch folders that keep a partly downloaded data set hidden, even after a crash."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.data.downloads import Counter
from harness.errors import InputError
from harness.store.files import file_lock

OTHER_FOLDER_HINT = "set LANDA_DATA to another folder"


class DamagedError(InputError):
    """Raised for a corrupt file, which should not be kept for the next attempt."""

    def __init__(self, problem: str, path: Path | None = None) -> None:
        super().__init__(problem)
        self.path = path


@contextmanager
def workspace(scratch: Path, counter: Counter) -> Iterator[Path]:
    """Lock and yield a scratch folder. It is kept after a failure, so that a retry can resume."""
    bars = []  # stays empty unless this process has to wait for the lock

    def wait() -> None:
        bars.append(counter("Waiting for another sweep's download"))
        bars[0](0, 1)

    try:
        with file_lock(scratch.with_name(f"{scratch.name}.lock"), wait):
            for bar in bars:
                bar(1, 1)
            scratch.mkdir(exist_ok=True)
            yield scratch
            shutil.rmtree(scratch)
    except OSError as error:
        where = error.filename or scratch.parent
        raise InputError(
            f"{where}: {error.strerror or error}; fix that, or {OTHER_FOLDER_HINT}"
        ) from None


@contextmanager
def replace_folder(scratch: Path, target: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `target` if the `with` block succeeds."""
    draft, old = scratch / "draft", scratch / "old"
    for leftover in (draft, old):  # left by a killed process
        if leftover.exists():
            shutil.rmtree(leftover)
    draft.mkdir()
    try:
        yield draft
        if target.exists():
            target.rename(old)
        draft.rename(target)
    finally:
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)


def require_space(folder: Path, needed: int, what: str) -> None:
    """Raise if the disk that holds `folder` has fewer than `needed` bytes free."""
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{folder}: {what} needs {needed / 1e6:,.0f} MB and {free / 1e6:,.0f} MB are free; "
            f"free some space, or {OTHER_FOLDER_HINT}"
        )
