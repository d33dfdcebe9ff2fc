"""Content hashes: the names under which results, arrays and embeddings are stored."""

import hashlib
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness.store.checksums import read_checked, with_checksum
from harness.store.files import cache_folder, write_atomically


def digest(*values: Any) -> str:
    """Hash JSON values. The result is the same in every process and for any order of keys."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def file_digests(paths: Sequence[Path], folder: Path) -> dict[Path, str]:
    """Return the SHA-256 of each readable file.

    Hashes are cached per `folder`, and recomputed when a file's size or timestamps change.
    """
    memo_path = cache_folder() / "digests" / f"{digest(str(folder))}.json"
    try:
        memo, checked = read_checked(memo_path.read_bytes())
    except (OSError, ValueError):
        memo, checked = {}, False
    memo = memo if checked else {}

    stamps = {path: stamp for path in paths if (stamp := _stamp(path))}
    stale = [path for path, stamp in stamps.items() if memo.get(str(path), [])[:-1] != stamp]
    with ThreadPoolExecutor() as threads:
        for path, content in zip(stale, threads.map(_hash, stale), strict=True):
            if content:
                memo[str(path)] = [*stamps[path], content]
            else:
                del stamps[path]
    if stale and memo:
        with suppress(OSError):  # A model can be served with a read-only cache.
            write_atomically(memo_path, with_checksum(json.dumps(memo)))
    return {path: memo[str(path)][-1] for path in stamps}


def sha256_of(path: Path) -> str:
    """Return the SHA-256 of one of our own outputs. Unlike `file_digests`, this writes no file."""
    return _remembered(path, (path.stat().st_ino, *(_stamp(path) or ())))


@lru_cache(100_000)
def _remembered(path: Path, stamp: tuple[int, ...]) -> str:
    return _read_sha256(path)


def _read_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _stamp(path: Path) -> list[int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    # Include ctime, because unzip and `cp -p` can give new content an old modification time.
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _hash(path: Path) -> str | None:
    try:
        return _read_sha256(path)
    except OSError:
        return None
