"""One backbone's embeddings, by content, in safetensors shards that are written once."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from harness.store.digests import digest
from harness.store.files import cache_folder, holding, write_atomically

FORMAT = 1  # of the shards, and of the decoding that made them
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shard:
    keys: list[str]
    vectors: NDArray[np.float32]  # (keys, d)
    unreadable: dict[str, str] = field(default_factory=dict)  # keys that have no vector, and why


class Vectors:
    """Embeddings by their keys."""

    def __init__(self) -> None:
        self.unreadable: dict[str, str] = {}
        self._vectors: dict[str, NDArray[np.float32]] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._vectors or key in self.unreadable

    def gather(self, keys: list[str]) -> NDArray[np.float32]:
        return np.stack([self._vectors[key] for key in keys])

    def add(self, shard: Shard) -> None:
        self._vectors.update(zip(shard.keys, shard.vectors, strict=True))
        self.unreadable |= shard.unreadable


class EmbeddingCache(Vectors):
    def __init__(self, fingerprint: str, precision: str) -> None:
        super().__init__()
        self.folder = cache_folder() / f"embeddings-{FORMAT}" / f"{fingerprint}-{precision}"
        self._seen: set[Path] = set()
        self._catch_up()

    @contextmanager
    def writing(self, waiting: Callable[[], None]) -> Iterator[None]:
        """One sweep at a time, so that nothing is embedded twice and all read the same vectors."""
        with holding(self.folder.with_name(f"{self.folder.name}.lock"), waiting):
            self._catch_up()
            yield

    def _catch_up(self) -> None:
        for path in sorted(set(self.folder.glob("*.safetensors")) - self._seen):
            try:
                with safetensors.safe_open(path, "numpy") as file:
                    index = json.loads(file.metadata()["index"])
                    super().add(
                        Shard(index["keys"], file.get_tensor("vectors"), index["unreadable"])
                    )
                self._seen.add(path)
            except (safetensors.SafetensorError, FileNotFoundError):
                log.info("%s is damaged; its embeddings are made again", path)
                path.unlink(missing_ok=True)

    def add(self, shard: Shard) -> None:
        index = json.dumps({"keys": shard.keys, "unreadable": shard.unreadable})
        content = safetensors.numpy.save({"vectors": shard.vectors}, {"index": index})
        write_atomically(self.folder / f"{digest(index)}.safetensors", content)
        super().add(shard)


def text_key(text: str) -> str:
    """A prompt's key. An image's is the SHA-256 of its file."""
    return f"text:{digest(text)}"
