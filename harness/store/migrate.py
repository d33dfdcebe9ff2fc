"""Read what earlier releases stored. The rest of the harness knows only the current formats.

No stored file is rewritten: each is converted in memory as it is read.

    ledger     1  no checksums; the first record of a key counts; no model is calibrated
               2  a rerun withdraws results, which do not record their libraries
    manifest   1  no checksum, and cells without their methods' declarations
               2  the libraries' versions are recorded for the whole sweep
               3  a cell's role is spread over several keys, and it holds its trial limit
    cache      1  no device in a folder's name, and no checksum in a shard's name
    models     1  a fit's checksum is only in its model's card
               2  a cell has one folder, and the libraries are only in its requirements.txt
"""

from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from harness.store.checksums import read_checked
from harness.store.files import cache_folder, require_format

Document = dict[str, Any]


def read_document(content: bytes, newest_format: int, path: Path) -> Document:
    """Parse a manifest or a line of the ledger, and raise ValueError if it is damaged."""
    document, checked = read_checked(content)
    require_format(document["format"], newest_format, path)
    if not checked and document["format"] != 1:
        raise ValueError("it has lost its checksum")
    return document


class EarlierRecords:
    """Applies the rules of ledger formats 1 and 2 to the records, in the order they are read."""

    def __init__(self) -> None:
        self._withdrawn: set[tuple[str, float]] = set()  # results, by their key and start

    def cancelled_keys(self, record: Document) -> list[str] | None:
        """Return the keys whose records this one cancels, or None if it is an ordinary record."""
        if record["kind"] == "withdrawal":
            self._withdrawn.update(record["started"].items())
            return list(record["keys"])
        is_withdrawn = (record.get("key"), record.get("started")) in self._withdrawn
        return [record["key"]] if is_withdrawn else None

    def replaces(self, record: Document, known: Container[str]) -> bool:
        """Whether this record counts, given the keys that already have one."""
        return record["format"] > 1 or record["key"] not in known


def predates_calibration(result_format: int) -> bool:
    """Whether a refit's model stays uncalibrated, so that its finished sweep stays finished."""
    return result_format == 1


def upgrade_manifest(manifest: Document) -> Document:
    """Convert a manifest of any earlier format to the current one."""
    if manifest["format"] == 1:
        manifest["unrecorded"] = ["calibration_rule"]
    if manifest["format"] <= 3:
        limits = manifest["trial_limits"] = {}
        for number, cell in enumerate(manifest["cells"]):
            if cell.get("trial_limit"):
                limits[number] = cell["trial_limit"]
            if "entry" not in cell:
                _add_declarations(cell)
            cell["role"], cell["precomputed"] = _role(cell), cell["backbone"] == "precomputed"
    return manifest


def _role(cell: Document) -> Document:
    for kind in ("control", "point", "fewer_shots"):
        if cell.get(kind):
            return {"kind": kind, **cell[kind]}
    return {"kind": "oracle" if cell["rule"] == "oracle" else "regular"}


def _add_declarations(cell: Document) -> None:
    from landa import METHODS  # This imports torch, which reading a ledger does not need.

    control, point = cell["control"], cell.get("point")
    suffix = f", {point['parameter']} = {point['value']}" if point else ""
    cell["entry"] = control["of"] if control else cell["label"].removesuffix(suffix)
    if not (kind := METHODS.get(cell["method"])):
        return
    cell["description"] = kind.description if cell["entry"] == cell["method"] else ""
    cell["reads_images"], cell["reads_prompts"] = kind.reads_images, kind.reads_prompts
    cell["templates"] = kind.prompts
    for declared in kind.controls:
        if control and control["changed"] == declared.changed:
            control["ingredient"] = declared.ingredient
    for view in cell["views"]:
        for ablation in kind.ablations:
            if not view["raw"] and view["changed"] == ablation.changed:
                view["legend"] = ablation.legend


def earlier_cache(fingerprint: str, precision: str) -> Path:
    """Return a backbone's folder in the cache of format 1, whose shards serve any device."""
    return cache_folder() / "embeddings-1" / f"{fingerprint}-{precision}"


def check_earlier_shard(vectors: NDArray[np.float32]) -> None:
    """Raise ValueError if a shard of format 1, which has no checksum, is plainly damaged."""
    if not np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-4):
        raise ValueError("its embeddings are not of unit length")


def opens_without_checksum(weights: Path) -> bool:
    """Check a fit that format 1 stored without a checksum. Raises if it cannot be opened."""
    with safe_open(weights, "numpy"):
        return True


def checksums_in_cards(models: Path) -> Iterator[tuple[str, str]]:
    """Yield the ledger key and the SHA-256 of the weights of each model in a folder."""
    from landa.model import read_card

    for folder in models.glob("*"):
        with suppress(OSError, ValueError, LookupError):
            card = read_card(folder)
            yield card["about"]["ledger_key"], card["weights_sha256"]


def versions_in_folder(folder: Path, key: str) -> dict[str, str]:
    """Return the libraries that fitted the result `key`, if `folder` has its model."""
    from landa.model import read_card

    with suppress(OSError, ValueError, LookupError):
        if read_card(folder)["about"]["ledger_key"] == key:
            lines = (folder / "requirements.txt").read_text(encoding="utf-8").splitlines()
            return dict(line.split("==", 1) for line in lines if "==" in line)
    return {}
