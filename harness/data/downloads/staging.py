"""Scratch folders that keep a partly downloaded data set hidden, even after a crash."""

import filecmp
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.data.downloads import Counter
from harness.errors import InputError
from harness.store.files import file_lock
from harness.store.outputs import EARLIER, RECORD, record_files, recorded_files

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
        cause = error.strerror or error
        raise InputError(f"{where}: {cause}; fix that, or {OTHER_FOLDER_HINT}") from None


@contextmanager
def replace_folder(scratch: Path, target: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `target` if the `with` block succeeds.

    Files that the user added to `target` stay. See `_clear_away` for the others.
    """
    target = target.resolve()  # Replace what a symbolic link leads to, and not the link.
    draft, old = scratch / "draft", target.with_name(f".{target.name}.replaced")
    if draft.exists():  # left by a killed process
        shutil.rmtree(draft)
    draft.mkdir()
    try:
        yield draft
        record_files(draft, _files_in(draft))
        _clear_away(old, target)  # left by a killed process
        if target.exists():
            target.rename(old)
        draft.rename(target)
        _clear_away(old, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _clear_away(old: Path, target: Path) -> None:
    """Delete the files in `old` that landa recorded writing, and move the others to `target`.

    A file is set aside in a hidden folder there if its name is taken, or if `old` has no record
    and so the file may be an outdated image.
    """
    if not old.exists():
        return
    own, has_record = recorded_files(old)[0], (old / RECORD).exists()
    aside = target / f".{EARLIER}-{time.strftime('%Y-%m-%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    for name in set(_files_in(old)) - own - {RECORD}:
        path, new = old / name, target / name
        if new.is_file() and path.is_file() and filecmp.cmp(path, new, shallow=False):
            continue
        is_free = not os.path.lexists(new) and not any(map(Path.is_file, new.parents))
        new = new if has_record and is_free else aside / name
        new.parent.mkdir(parents=True, exist_ok=True)
        path.rename(new)
    shutil.rmtree(old)


def _files_in(folder: Path) -> list[str]:
    """List the files and the symbolic links at any depth, by their paths from `folder`."""
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return [path.relative_to(folder).as_posix() for path in paths]


def require_space(folder: Path, needed: int, what: str) -> None:
    """Raise if the disk that holds `folder` has fewer than `needed` bytes free."""
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{folder}: {what} needs {needed / 1e6:,.0f} MB and {free / 1e6:,.0f} MB are free; "
            f"free some space, or {OTHER_FOLDER_HINT}"
        )
