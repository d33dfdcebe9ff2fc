"""The keys under which the embedding cache stores images.

A key is the SHA-256 of the file. If the decoding of the file's format has changed since the first
release, the key also carries a revision. The cache then cannot serve an embedding, or a verdict of
"unreadable", that came from the earlier decoding, and every other image keeps its entry.
"""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from harness.store.checksums import read_checked, with_checksum
from harness.store.digests import digest, file_digests
from harness.store.files import cache_folder, write_atomically

REVISION = "-2"
HEADER_BYTES = 32
_TIFF_AND_PFM = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"Pf")


def is_revised(header: bytes) -> bool:
    """Whether a file with these first bytes may decode differently than in the first release.

    That is true of HEIF, which was unreadable, and of formats with over 8 bits per sample.
    """
    heif = header[4:8] == b"ftyp" and header[8:12] not in (b"avif", b"avis")
    deep_png = header.startswith(b"\x89PNG") and header[24:25] == b"\x10"
    return heif or deep_png or header.startswith(_TIFF_AND_PFM)


def image_key(content: bytes) -> str:
    """Return the cache key of an image file's bytes."""
    return hashlib.sha256(content).hexdigest() + REVISION * is_revised(content[:HEADER_BYTES])


def image_keys(paths: Sequence[Path], folder: Path) -> dict[Path, str]:
    """Return the `image_key` of each readable file in `folder`.

    No file is opened if all are unchanged since the last call for this folder.
    """
    digests = file_digests(paths, folder)
    memo_path = cache_folder() / "digests" / f"{digest(str(folder), REVISION)}.json"
    contents = digest(list(digests.values()))
    try:
        memo, checked = read_checked(memo_path.read_bytes())
    except (FileNotFoundError, ValueError):
        memo, checked = {}, False
    if not checked or memo["contents"] != contents:
        found = [content for path, content in digests.items() if is_revised(_header(path))]
        memo = {"contents": contents, "revised": found}
        write_atomically(memo_path, with_checksum(json.dumps(memo)))
    revised = set(memo["revised"])
    return {path: sha + REVISION * (sha in revised) for path, sha in digests.items()}


def _header(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(HEADER_BYTES)
