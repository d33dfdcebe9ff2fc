"""The one embedding loop: embed the images and texts that a cache lacks, and store them."""

import hashlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from harness.data.keys import sha256_in
from harness.data.splits import Image
from harness.embeddings.cache import Shard, Vectors, text_key
from harness.errors import InputError

# Images per unit of work, and so the most that a worker thread loses when a run is stopped.
SHARD_SIZE = 64
SHARD_BYTES = 250_000_000
TEXT_SHARD_SIZE = 256

T = TypeVar("T")
Contents = Mapping[str, Path | bytes | str]  # image files, their bytes, and texts, by cache key
Batch = Mapping[str, Any]  # the bytes of image files, or else texts, by cache key
Encode = Callable[[Iterable[Batch]], Generator[Shard]]


def contents_of(images: Iterable[Image], texts: Iterable[str]) -> Contents:
    return {**{i.digest: i.path for i in images}, **{text_key(text): text for text in texts}}


def missing(cache: Vectors, contents: Contents) -> tuple[dict[str, Path | bytes], dict[str, str]]:
    """Return the images and the texts that are not in the cache, by their keys."""
    absent = [(key, content) for key, content in contents.items() if key not in cache]
    images = {key: content for key, content in absent if not isinstance(content, str)}
    return images, {key: content for key, content in absent if isinstance(content, str)}


def embed_missing(
    cache: Vectors,
    contents: Contents,
    encode: Encode,
    on_busy: Callable[[], None] = lambda: None,
    progress: Callable[[int, int], None] = lambda done, total: None,
    shard_size: int = SHARD_SIZE,
) -> None:
    """Add to `cache` whatever it lacks of `contents`. If nothing, `encode` is not called.

    `on_busy` is called before waiting for another process that is writing to the cache.
    """
    if not any(missing(cache, contents)):
        return
    with cache.writing(on_busy):
        images, texts = missing(cache, contents)  # The other process may have embedded some.
        # Texts are counted only if there are no images. They come first and take far less time, so
        # they would distort the estimate of the time left.
        if not (waiting := set(images or texts)):
            return
        progress(0, total := len(waiting))
        with closing(encode(_batches(images, texts, shard_size))) as shards:
            for shard in shards:
                cache.add(shard)
                waiting.difference_update(shard.keys, shard.unreadable)
                progress(total - len(waiting), total)


def _batches(
    images: Mapping[str, Path | bytes], texts: Mapping[str, str], size: int
) -> Iterator[Batch]:
    yield from map(dict, in_shards(texts.items(), TEXT_SHARD_SIZE, lambda item: 0))
    files = ((key, _read(f, key) if isinstance(f, Path) else f) for key, f in images.items())
    yield from map(dict, in_shards(files, size, lambda item: len(item[1])))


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
