"""The keys under which the embedding cache stores images.

A key is the SHA-256 of the file. If the decoding of the file's format has changed since the first
release, the key also carries a revision. The cache then cannot serve an embedding, or a verdict of
"unreadable", that came from the earlier decoding, and every other image keeps its entry. The key of
an image of over 8 bits ends in the pixel range with which it is decoded.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path

from harness.data.pixel_range import common_range, measure, own_range
from harness.spec.dataset import PixelRange
from harness.store.checksums import read_checked, with_checksum
from harness.store.digests import digest, file_digests
from harness.store.files import cache_folder, write_atomically

REVISION = "-2"
HEADER_BYTES = 32
_TIFF_AND_PFM = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"Pf")
_SUFFIX = re.compile(rf"{REVISION}(@(?P<low>[^:]+):(?P<high>[^:]+))?$")


def is_revised(header: bytes) -> bool:
    """Whether a file with these first bytes may decode differently than in the first release.

    That is true of HEIF, which was unreadable, and of formats with over 8 bits per sample.
    """
    heif = header[4:8] == b"ftyp" and header[8:12] not in (b"avif", b"avis")
    deep_png = header.startswith(b"\x89PNG") and header[24:25] == b"\x10"
    return heif or deep_png or header.startswith(_TIFF_AND_PFM)


def image_key(content: bytes, pixel_range: PixelRange | None = None) -> str:
    """Return the key of an image file's bytes. Without a range, it gets one of its own."""
    sha256 = hashlib.sha256(content).hexdigest()
    if not is_revised(content[:HEADER_BYTES]):
        return sha256
    own = measure(content)
    return _revised_key(sha256, own and (pixel_range or own_range(own)))


def image_keys(
    paths: Sequence[Path], folder: Path, pixel_range: PixelRange | None = None
) -> tuple[dict[Path, str], dict[Path, PixelRange]]:
    """Return the key of each readable file in `folder`, and the extremes of those of over 8 bits.

    Without `pixel_range`, the keys have the files' common range. No file is opened if all are
    unchanged since the last call for this folder.
    """
    digests = file_digests(paths, folder)
    revised = _measured(digests, cache_folder() / "digests" / f"{digest(str(folder), 'deep')}.json")
    deep = {path: own for path, sha256 in digests.items() if (own := revised.get(sha256))}
    pixel_range = pixel_range or common_range(deep.values())
    keys = {
        path: _revised_key(sha256, revised[sha256] and pixel_range) if sha256 in revised else sha256
        for path, sha256 in digests.items()
    }
    return keys, deep


def sha256_in(key: str) -> str:
    """Return the hash of the file that a key stands for."""
    return _SUFFIX.sub("", key)


def pixel_range_in(key: str) -> PixelRange | None:
    """Return the range with which the image that has this key is decoded, if it needs one."""
    found = _SUFFIX.search(key)
    return (float(found["low"]), float(found["high"])) if found and found["low"] else None


def _revised_key(sha256: str, pixel_range: PixelRange | None) -> str:
    ends = "@" + ":".join(repr(float(end)) for end in pixel_range) if pixel_range else ""
    return sha256 + REVISION + ends


def _measured(digests: dict[Path, str], memo_path: Path) -> dict[str, PixelRange | None]:
    """Return the extremes of each revised file by its hash, or None for a file of 8 bits."""
    contents = digest(list(digests.values()))
    try:
        memo, checked = read_checked(memo_path.read_bytes())
    except (FileNotFoundError, ValueError):
        memo, checked = {}, False
    known = (
        {sha256: own and tuple(own) for sha256, own in memo["revised"].items()} if checked else {}
    )
    if checked and memo["contents"] == contents:
        return known
    revised = {
        sha256: known[sha256] if sha256 in known else measure(path.read_bytes())
        for path, sha256 in digests.items()
        if is_revised(_header(path))
    }
    write_atomically(
        memo_path, with_checksum(json.dumps({"contents": contents, "revised": revised}))
    )
    return revised


def _header(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(HEADER_BYTES)
