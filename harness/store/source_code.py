"""Detect edits to the built-in code that computes results, so that they change the results' keys.

That code is divided into parts: each module of methods with all that it imports, the scoring, the
figures, the embedding, the text encoder, and the library as a whole. `fingerprints.json` has each
part's fingerprint as it was when `python -m scripts.pin_results` last checked its results. A part
that matches adds nothing to a key, so a release that changes no result keeps ledgers and caches.
"""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from harness.store.digests import digest
from harness.store.imports import follow_imports
from harness.store.syntax import canonical

ROOT = Path(__file__).parents[2]  # the folder that contains both packages
RECORD = Path(__file__).with_name("fingerprints.json")
SCORING, FIGURES, EMBEDDING, LIBRARY = "scoring", "figures", "embedding", "library"
TEXT_ENCODER = "text_encoder"
FILES = {
    SCORING: (
        "harness/execution/worker.py",
        "harness/execution/calibrating.py",
        "harness/search/selection.py",
        "landa/calibration.py",
        "landa/training/reference_probe.py",
    ),
    FIGURES: ("harness/execution/projections.py",),
    TEXT_ENCODER: ("harness/embeddings/text_encoder.py",),
    EMBEDDING: (
        "harness/embeddings/clip.py",
        "harness/embeddings/decoding.py",
        "harness/embeddings/encoder.py",
        "harness/embeddings/fusing.py",
        "harness/embeddings/image_only.py",
        "harness/embeddings/pixels.py",
        "harness/data/image_files.py",
        "harness/data/pixel_range.py",
        "landa/pixels.py",
    ),
}
FIGURES_VERSION = 1  # increase it when the figures' code would give other results


def method_edits(module: str | None) -> str | None:
    """Hash the edits that can change the results of the built-in method defined in `module`.

    None stands for a user's method. It may call any part of landa, so its results also change with
    the revision, which counts the releases that changed a pinned result.
    """
    if module:
        return edits(SCORING, module)
    return digest(edits(SCORING, LIBRARY), pinned()["revision"])


def figure_edits() -> str | None:
    """Hash the edits to the code that computes the figures of embeddings."""
    return digest(edits(FIGURES), FIGURES_VERSION) if FIGURES_VERSION > 1 else edits(FIGURES)


def edits(*parts: str) -> str | None:
    """Hash those of `parts` that differ from the pinned code. Return None if none does."""
    edited = {p: fingerprint(p) for p in parts if fingerprint(p) != pinned()["parts"].get(p)}
    return digest(edited) if edited else None


@cache
def pinned() -> dict[str, Any]:
    """Read the record of the pinned code: its `revision`, and the fingerprints of its `parts`."""
    return json.loads(RECORD.read_bytes())


@cache
def fingerprint(part: str) -> str:
    """Hash the code of a named part, or of a module of landa with all that it imports."""
    if part in FILES:
        paths = {ROOT / file for file in FILES[part]}
    else:
        paths = set(_library().values()) if part == LIBRARY else follow_imports(part, _defining)
    return digest({path.relative_to(ROOT).as_posix(): _code_hash(path) for path in paths})


def whole_source_hash() -> str:
    """Hash all the code and published figures of both packages, comments included."""
    patterns = ("landa/**/[!.]*.py", "harness/**/[!.]*.py", "harness/paper/*.csv")
    paths = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@cache
def _code_hash(path: Path) -> str:
    return digest(canonical(path.read_bytes()))


@cache
def _library() -> dict[str, Path]:
    """Return the files of landa, by the names of their modules."""
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in ROOT.glob("landa/**/[!.]*.py")
    }


def _defining(name: str) -> list[Path]:
    """Return the file of landa that is the module `name`, or that defines `name`, if any."""
    path = _library().get(name) or _library().get(name.rpartition(".")[0])
    return [path] if path else []
