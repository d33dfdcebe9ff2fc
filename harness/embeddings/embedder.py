"""Embedding images and texts on demand, through the cache that sweeps use."""

import logging
import os
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from harness.data.image_files import UnreadableError
from harness.data.keys import image_key
from harness.embeddings.cache import EmbeddingCache, Vectors, text_key
from harness.embeddings.checkpoints import Checkpoint
from harness.embeddings.embed_missing import Contents, embed_missing, in_shards
from harness.embeddings.image_inputs import ImageInput, Images, as_list, file_content
from harness.embeddings.local_encoder import LocalEncoder
from harness.embeddings.text_length import cut_texts
from harness.errors import InputError
from harness.spec.cell import Compute
from harness.spec.dataset import PixelRange
from landa import TextEncoder

# The images that are held in memory at once and stored as one shard, by device.
CHUNK_SIZE = {"cpu": 64, "cuda": 512}
log = logging.getLogger(__name__)


class Embedder:
    """A backbone that embeds images and texts exactly as a sweep does.

    Its weights are loaded when an embedding is first missing from the cache. With `cache=False`,
    no embedding is read from the cache or kept, on disk or in memory. `pixel_range` gives black
    and white for images of over 8 bits.
    """

    def __init__(
        self,
        name: str,
        checkpoint: Checkpoint,
        compute: Compute,
        cache: bool,
        pixel_range: PixelRange | None = None,
        gpu: int | None = None,
    ) -> None:
        self.name, self.compute, self.pixel_range = name, compute, pixel_range
        self._checkpoint, self._device = (
            checkpoint,
            compute.device if gpu is None else f"cuda:{gpu}",
        )
        self._encoder = LocalEncoder(checkpoint, compute, gpu)
        self._cache, self._has_warned = None, False
        if cache:
            fingerprint = checkpoint.fingerprint()
            self._cache = EmbeddingCache(fingerprint, compute.precision, compute.device)

    @property
    def logit_scale(self) -> float:
        """The factor by which this backbone turns cosines into zero-shot logits."""
        return self._checkpoint.logit_scale()

    @cached_property
    def text_encoder(self) -> TextEncoder:
        """The differentiable text encoder, for a method that learns its prompts."""
        if not self._checkpoint.has_text:
            raise InputError(f"backbone {self.name}: it embeds images only")
        with torch.inference_mode(False):  # The caller may be in it, after embedding images.
            return self._checkpoint.text_loader()().to(self._device)

    def embed_images(self, images: Images) -> NDArray[np.float32]:
        """Return unit-length embeddings, (images, d). Raise ValueError for an unreadable image."""
        images, rows = as_list(images), list[NDArray[np.float32]]()
        with closing(self.embed_each(images)) as results:
            for index, (image, result) in enumerate(zip(images, results, strict=True)):
                if isinstance(result, str):
                    path = f" ({str(image)[:300]})" if isinstance(image, str | os.PathLike) else ""
                    raise ValueError(f"image {index} cannot be read: {result}{path}")
                rows.append(result)
        return np.stack(rows) if rows else np.empty((0, 0), np.float32)

    def embed_texts(self, texts: str | Iterable[str]) -> NDArray[np.float32]:
        """Return unit-length embeddings, (texts, d). Raise ValueError if a text is too long."""
        texts = [texts] if isinstance(texts, str) else list(texts)
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                raise ValueError(f"text {index} should be a string, not {type(text).__name__}")
        if problem := cut_texts(self._checkpoint, texts):
            raise ValueError(problem)
        keys = list(map(text_key, texts))
        vectors = self._embed(dict(zip(keys, texts, strict=True)))
        return vectors.gather(keys) if keys else np.empty((0, 0), np.float32)

    def embed_each(self, images: Sequence[ImageInput]) -> Generator[NDArray[np.float32] | str]:
        """For each image in order, yield its embedding or the reason that it cannot be read."""
        files, size = map(self._read, images), CHUNK_SIZE[self.compute.device]
        for chunk in in_shards(files, size, lambda file: len(file[1])):
            vectors = self._embed({key: content for key, content in chunk if key})
            for key, content in chunk:
                if isinstance(content, str):
                    yield content
                else:
                    yield vectors.unreadable.get(key) or vectors.gather([key])[0]

    def _read(self, image: ImageInput) -> tuple[str, bytes | str]:
        """Return an image's key and content, or no key and the reason that it cannot be read."""
        try:
            content = file_content(image)
        except UnreadableError as error:
            return "", str(error)
        return image_key(content, self.pixel_range), content

    def _embed(self, contents: Contents) -> Vectors:
        """Return vectors that include the embeddings of `contents`.

        If the cache is read-only, full or locked by another writer, the new ones are not stored.
        """
        if self._cache is None:
            return self._complete(Vectors(), contents)
        try:
            return self._complete(self._cache, contents)
        except OSError as error:
            if not self._has_warned:
                log.warning("New embeddings are not being cached: %s", error)
            self._has_warned = True
            return self._complete(self._cache.subset(contents), contents)

    def _complete(self, vectors: Vectors, contents: Contents) -> Vectors:
        size = CHUNK_SIZE[self.compute.device]
        try:
            embed_missing(vectors, contents, self._encoder.embed, _refuse_to_wait, shard_size=size)
        except InputError as error:
            raise InputError(f"backbone {self.name}: {error}") from None
        return vectors


def _refuse_to_wait() -> None:
    raise BlockingIOError("another program is writing to the cache")
