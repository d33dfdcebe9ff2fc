"""Embedding the images and texts that are missing from a cache, on a pool of Ray actors."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from harness.data.keys import sha256_in
from harness.data.splits import Image
from harness.embeddings.cache import EmbeddingCache, Vectors, text_key
from harness.embeddings.checkpoints import Checkpoint
from harness.errors import InputError
from harness.execution.ray import Cluster
from harness.spec.cell import Compute

# Images per unit of work, and so the most that a worker thread loses when a run is stopped.
SHARD_SIZE = 64
SHARD_BYTES = 250_000_000
TEXT_SHARD_SIZE = 256

T = TypeVar("T")


def missing(
    cache: Vectors, images: Iterable[Image], texts: Iterable[str]
) -> tuple[dict[str, Path], dict[str, str]]:
    """Return the image files and the texts that are not in the cache, by their keys."""
    files = {image.digest: image.path for image in images if image.digest not in cache}
    return files, {text_key(text): text for text in texts if text_key(text) not in cache}


def embed_missing(
    cache: EmbeddingCache,
    checkpoint: Checkpoint,
    images: Sequence[Image],
    texts: Sequence[str],
    compute: Compute,
    cluster: Cluster,
    progress: Callable[[int, int], None],
) -> None:
    """Embed and cache whatever is missing. If nothing is, load no model and do not start Ray."""
    if not any(missing(cache, images, texts)):
        return
    with cache.writing(lambda: cluster.notify("Waiting for another sweep that is embedding.")):
        files, prompts = missing(cache, images, texts)
        if not files and not prompts:
            return
        finished = counting(prompts, files, progress)

        from harness.execution.ray.pool import pool_map

        build = checkpoint.loader(compute)
        shards = pool_map(cluster, build, batches(prompts, files), gpu=compute.device == "cuda")
        with closing(shards):
            for shard in shards:
                cache.add(shard)
                finished([*shard.keys, *shard.unreadable])


def counting(
    prompts: Mapping[str, str], files: Mapping[str, Path], progress: Callable[[int, int], None]
) -> Callable[[Iterable[str]], None]:
    """Return a callback that takes the keys of a finished batch, and reports the progress.

    Prompts are counted only if there are no images. They come first and take far less time, so
    they would distort the estimate of the time left.
    """
    total, waiting = len(files or prompts), set(files or prompts)

    def finished(keys: Iterable[str]) -> None:
        waiting.difference_update(keys)
        progress(total - len(waiting), total)

    finished([])
    return finished


def batches(prompts: Mapping[str, str], files: Mapping[str, Path]) -> Iterator[Mapping[str, Any]]:
    texts = list(prompts.items())
    for start in range(0, len(texts), TEXT_SHARD_SIZE):
        yield dict(texts[start : start + TEXT_SHARD_SIZE])
    contents = ((key, _read(path, key)) for key, path in files.items())
    yield from map(dict, in_shards(contents, SHARD_SIZE, lambda item: len(item[1])))


def in_shards(items: Iterable[T], count: int, size: Callable[[T], int]) -> Iterator[list[T]]:
    """Group image files by `count`, or by fewer once their sizes add up to `SHARD_BYTES`."""
    shard, total = list[T](), 0
    for item in items:
        shard.append(item)
        total += size(item)
        if len(shard) == count or total >= SHARD_BYTES:
            yield shard
            shard, total = [], 0
    if shard:
        yield shard


def _read(path: Path, key: str) -> bytes:
    """Read a file and verify its hash, since a wrong cache entry would affect every later sweep."""
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != sha256_in(key):
        raise InputError(
            f"{path}: changed while the sweep ran; run it again once the files stop changing"
        )
    return content
