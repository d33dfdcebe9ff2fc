"""Replace files that were handed to the user, without losing theirs or an earlier run's.

A folder of outputs has a record of the files that landa wrote there. Only those are ever deleted.
"""

import hashlib
import json
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from harness.store.digests import digest, sha256_of
from harness.store.files import write_atomically

RECORD = ".landa-files.json"
EARLIER = "earlier"  # the subfolder for the files that a later run has replaced


def record_files(folder: Path, names: Iterable[str], origin: str | None = None) -> None:
    """Record that landa wrote the files `names` in `folder`, and a hash of what they came from."""
    files = {name: sha256_of(folder / name) for name in sorted(names)}
    write_atomically(folder / RECORD, json.dumps({"origin": origin, "files": files}, indent=1))


def recorded_files(folder: Path) -> tuple[set[str], str | None]:
    """Return the files in `folder` that are as landa wrote them, and their recorded origin."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        files, origin = record["files"].items(), record["origin"]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return set(), None
    return {
        n for n, sha in files if (folder / n).is_file() and sha256_of(folder / n) == sha
    }, origin


def files_that_differ(folder: Path, files: Mapping[str, bytes]) -> set[str]:
    """Return the names among `files` under which `folder` has other content."""
    return {
        name
        for name, content in files.items()
        if (folder / name).is_file()
        and sha256_of(folder / name) != hashlib.sha256(content).hexdigest()
    }


def keep_copies(folder: Path, names: Collection[str]) -> Path:
    """Copy files to a new subfolder, named by their date and content, and return that."""
    content = digest({name: sha256_of(folder / name) for name in names})[:8]
    written = time.localtime(max((folder / name).stat().st_mtime for name in names))
    new = folder / EARLIER / f"{time.strftime('%Y-%m-%d-%H%M%S', written)}-{content}"
    kept = next((folder / EARLIER).glob(f"*-{content}"), new)
    for name in names:
        write_atomically(kept / name, (folder / name).read_bytes())
    return kept


def write_files(
    folder: Path,
    files: Mapping[str, bytes],
    origin: str,
    is_final: bool = True,
    loses: bool = False,
) -> Path | None:
    """Replace landa's files in `folder`. If that loses anything, return the folder of their copies.

    That is a file which landa has no record of writing, the final output of another `origin`, or
    whatever the caller knows that it `loses`.
    """
    own, earlier_origin = recorded_files(folder)
    replaced = files_that_differ(folder, files) | (own - files.keys())
    is_loss = loses or earlier_origin not in (None, origin) or not replaced <= own
    present = own | {name for name in files if (folder / name).is_file()}
    kept = keep_copies(folder, present) if replaced and is_loss else None
    for name, content in files.items():
        write_atomically(folder / name, content)
    for name in own - files.keys():
        (folder / name).unlink(missing_ok=True)
    record_files(folder, files, origin if is_final else None)
    return kept


def replace_file(path: Path, content: bytes) -> Path | None:
    """Write a file. If it had other content, return the path of a copy of that."""
    names = files_that_differ(path.parent, {path.name: content})
    kept = keep_copies(path.parent, names) / path.name if names else None
    write_atomically(path, content)
    return kept
