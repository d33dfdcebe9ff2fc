"""Storage for what saved models are made from: weights, and probabilities on held-out images."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import ConfigDict
from safetensors import SafetensorError

from harness.store.digests import sha256_of
from harness.store.files import write_atomically
from harness.store.ledger import Result
from harness.store.migrate import opens_without_checksum


class Outcome(Result):
    """A worker's reply: the result for the ledger, and the weights if the job asked for them."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    weights: bytes | None = None  # for a trial, its probabilities on the held-out images
    pretrained: bytes | None = None  # the result of `Method.pretrain`, if this job computed it
    others: tuple["Outcome", ...] = ()  # one for each of the job's `others`

    @property
    def result(self) -> Result:
        return Result(**{name: getattr(self, name) for name in Result.model_fields})


@dataclass(frozen=True)
class WeightStore:
    """A folder of fitted weights, with one file per job key, and its SHA-256 in a second file."""

    folder: Path

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def __contains__(self, key: str) -> bool:
        """Return whether the weights exist and are undamaged."""
        try:
            if self._checksum_path(key).exists():
                return self._checksum_path(key).read_bytes() == sha256_of(self.path(key)).encode()
            return opens_without_checksum(self.path(key))
        except (OSError, SafetensorError):
            return False

    def add(self, key: str, weights: bytes) -> None:
        # Write the checksum first, so that a crash cannot leave weights without one.
        write_atomically(self._checksum_path(key), hashlib.sha256(weights).hexdigest())
        write_atomically(self.path(key), weights)

    def adopt_checksums(self, checksums: Iterable[tuple[str, str]]) -> None:
        """Add checksums, given by key, to weights that were stored without one."""
        for key, sha256 in checksums:
            if self.path(key).exists() and not self._checksum_path(key).exists():
                write_atomically(self._checksum_path(key), sha256)

    def _checksum_path(self, key: str) -> Path:
        return self.folder / f"{key}.sha256"
