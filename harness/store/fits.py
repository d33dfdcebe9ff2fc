"""Storage for the weights of refits that may become a cell's saved model."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import ConfigDict
from safetensors import SafetensorError, safe_open

from harness.store.files import write_atomically
from harness.store.ledger import Result


class Outcome(Result):
    """A worker's reply: the result for the ledger, and the weights if the job asked for them."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    weights: bytes | None = None

    @property
    def result(self) -> Result:
        return Result(**{name: getattr(self, name) for name in Result.model_fields})


@dataclass(frozen=True)
class WeightStore:
    """A folder of fitted weights, with one file per job key."""

    folder: Path

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def __contains__(self, key: str) -> bool:
        """Return whether a valid file exists. A power cut can leave an empty one."""
        try:
            with safe_open(self.path(key), "numpy"):
                return True
        except (OSError, SafetensorError):
            return False

    def add(self, key: str, weights: bytes) -> None:
        write_atomically(self.path(key), weights)
