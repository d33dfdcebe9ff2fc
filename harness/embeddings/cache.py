"""The embedding cache: a backbone's vectors, keyed by content, in write-once safetensors files."""

import hashlib
import json
import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from harness.store import migrate, source_code
from harness.store.digests import digest
from harness.store.files import cache_folder, file_lock, write_atomically

FORMAT = 2  # the version of the shard format and of the image decoding
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shard:
    """A batch of embeddings, stored as one file."""

    keys: list[str]
    vectors: NDArray[np.float32]  # (keys, d)
    unreadable: dict[str, str] = field(default_factory=dict)  # why a key has no vector


class Vectors:
    """An in-memory map from keys to embeddings."""

    def __init__(self) -> None:
        self.unreadable: dict[str, str] = {}
        self._vectors: dict[str, NDArray[np.float32]] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._vectors or key in self.unreadable

    def gather(self, keys: list[str]) -> NDArray[np.float32]:
        """Stack the embeddings of `keys` into one array."""
        return np.stack([self._vectors[key] for key in keys])

    def subset(self, keys: Collection[str]) -> "Vectors":
        """Return a new in-memory map with those of `keys` that this one has."""
        found = Vectors()
        found._vectors = {key: self._vectors[key] for key in keys if key in self._vectors}
        found.unreadable = {key: self.unreadable[key] for key in keys if key in self.unreadable}
        return found

    @contextmanager
    def writing(self, waiting: Callable[[], None]) -> Iterator[None]:
        """Wrap the calls of `add`. A map in memory needs no lock."""
        yield

    def add(self, shard: Shard) -> None:
        self._vectors.update(zip(shard.keys, shard.vectors, strict=True))
        self.unreadable |= shard.unreadable


class EmbeddingCache(Vectors):
    """The embeddings of one backbone at one precision, persisted on disk.

    Each kind of device writes to its own folder. In float32 they differ only by rounding, so a
    device reads the other's too, for whatever it has not embedded itself.
    """

    def __init__(self, fingerprint: str, precision: str, device: str = "cpu") -> None:
        super().__init__()
        edits = source_code.edits(source_code.EMBEDDING)
        parent = cache_folder() / f"embeddings-{FORMAT}"
        folders = {
            own: parent / "-".join(filter(None, [fingerprint, precision, own, edits]))
            for own in (("cpu", "cuda") if precision == "float32" else (device,))
        }
        self._lock = parent / f"{next(iter(folders.values())).name}.lock"
        self.folder = folders.pop(device)
        self._others, self._seen = list(folders.values()), set[Path]()
        if not edits:
            self._load_new_shards(migrate.earlier_cache(fingerprint, precision), is_checked=False)
        self._load_new_shards(self.folder)
        self._load_others()

    @contextmanager
    def writing(self, waiting: Callable[[], None]) -> Iterator[None]:
        """Lock the cache for writing, and load the shards that other sweeps have added.

        With one writer at a time, nothing is embedded twice and all sweeps read the same vectors.
        """
        with file_lock(self._lock, waiting):
            self._load_new_shards(self.folder)
            self._load_others()
            yield

    def _load_others(self) -> None:
        own = dict(self._vectors) if any(folder.is_dir() for folder in self._others) else {}
        for folder in self._others:
            self._load_new_shards(folder)
        self._vectors |= own

    def _load_new_shards(self, folder: Path, is_checked: bool = True) -> None:
        for path in sorted(set(folder.glob("*.safetensors")) - self._seen):
            try:
                super().add(_read_shard(path, named_by_content=is_checked))
                self._seen.add(path)
            except (safetensors.SafetensorError, FileNotFoundError, ValueError, LookupError):
                log.info("%s is damaged; its embeddings will be recomputed", path)
                with suppress(OSError):  # The cache may be read-only.
                    path.unlink()

    def add(self, shard: Shard) -> None:
        index = json.dumps({"keys": shard.keys, "unreadable": shard.unreadable})
        content = safetensors.numpy.save({"vectors": shard.vectors}, {"index": index})
        write_atomically(path := self.folder / _shard_name(content), content)
        self._seen.add(path)
        super().add(shard)


def _shard_name(content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()[:32]}.safetensors"


def _read_shard(path: Path, named_by_content: bool) -> Shard:
    """Read a shard, and raise ValueError if it is damaged."""
    if named_by_content and path.name != _shard_name(path.read_bytes()):
        raise ValueError("its name is not the hash of its content")
    with safetensors.safe_open(path, "numpy") as file:
        index, vectors = json.loads(file.metadata()["index"]), file.get_tensor("vectors")
    if not named_by_content:
        migrate.check_earlier_shard(vectors)
    return Shard(index["keys"], vectors, index["unreadable"])


def text_key(text: str) -> str:
    """Return a prompt's cache key. `harness.data.keys` makes those of images."""
    return f"text:{digest(text)}"
