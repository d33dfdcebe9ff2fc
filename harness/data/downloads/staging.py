"""Where unfinished work is kept, so that no reader and no crash sees half a data set."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.data.downloads import Counter
from harness.errors import InputError
from harness.store.files import holding

ELSEWHERE = "set LANDA_DATA to another folder"


class DamagedError(InputError):
    """A file that is not worth keeping for the next attempt."""

    def __init__(self, problem: str, path: Path | None = None) -> None:
        super().__init__(problem)
        self.path = path


@contextmanager
def workspace(scratch: Path, counter: Counter) -> Iterator[Path]:
    """A folder for one process at a time. It outlives a failure, for the next attempt."""
    bars = []  # none, unless it has to wait

    def wait() -> None:
        bars.append(counter("Waiting for another sweep's download"))
        bars[0](0, 1)

    try:
        with holding(scratch.with_name(f"{scratch.name}.lock"), wait):
            for bar in bars:
                bar(1, 1)
            scratch.mkdir(exist_ok=True)
            yield scratch
            shutil.rmtree(scratch)
    except OSError as error:
        where = error.filename or scratch.parent
        raise InputError(f"{where}: {error.strerror or error}; mend that, or {ELSEWHERE}") from None


@contextmanager
def drafting(scratch: Path, target: Path) -> Iterator[Path]:
    """An empty folder that takes the place of `target` if the block ends well."""
    draft, old = scratch / "draft", scratch / "old"
    for leftover in (draft, old):  # of a killed process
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
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{folder}: {what} needs {needed / 1e6:,.0f} MB and {free / 1e6:,.0f} MB are free; "
            f"make room, or {ELSEWHERE}"
        )
