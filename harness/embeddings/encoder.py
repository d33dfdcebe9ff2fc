"""Running a loaded backbone, whichever library loaded it."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor
from torch.nn.functional import normalize

from harness.embeddings.cache import Shard
from harness.embeddings.decoding import UnreadableError, decode
from harness.errors import InputError
from harness.schema.cell import Compute

# On a CPU, small batches keep the activations in cache.
BATCH_SIZE = {"cpu": 4, "cuda": 64}
Files = Mapping[str, NDArray[np.uint8]]  # a model's, as bytes, since a worker may share no disk


@contextmanager
def unpacked(files: Files, library: str) -> Iterator[Path]:
    """A folder of `files`, for `library` to load from."""
    with tempfile.TemporaryDirectory(prefix="landa-model", ignore_cleanup_errors=True) as folder:
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            content.tofile(Path(folder, name))
        try:
            yield Path(folder)
        except Exception as error:
            raise InputError(f"{library} cannot load it: {str(error)[:400]}") from None


class BaseEncoder(ABC):
    def __init__(
        self, model: torch.nn.Module, transform: Callable[[Image], Tensor], compute: Compute
    ) -> None:
        # One thread a batch: an embedding's last bits then do not depend on the core count.
        torch.set_num_threads(1)
        model.eval().to(compute.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.transform, self._compute = transform, compute

    @abstractmethod
    def encode_image(self, batch: Tensor) -> Tensor: ...

    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        raise InputError("it embeds images only")

    def __call__(self, batch: Mapping[str, bytes] | Mapping[str, str]) -> Shard:
        """Embed image files, or texts, each given under its key in the cache."""
        texts = {key: content for key, content in batch.items() if isinstance(content, str)}
        if texts:
            return Shard(list(texts), self.embed_texts(list(texts.values())))
        pixels, unreadable = {}, {}
        for key, content in batch.items():
            assert isinstance(content, bytes)
            try:
                pixels[key] = self.transform(decode(content))
            except UnreadableError as error:
                unreadable[key] = str(error)
        return Shard(list(pixels), self.embed_pixels(list(pixels.values())), unreadable)

    @torch.inference_mode()
    def embed_pixels(self, pixels: Sequence[Tensor]) -> NDArray[np.float32]:
        if not pixels:
            return np.empty((0, 0), np.float32)

        def encode(batch: Tensor) -> Tensor:
            return self.encode_image(batch.contiguous(memory_format=torch.channels_last))

        device = self._compute.device
        stacked = torch.stack(list(pixels)).to(device)
        with torch.autocast(device, torch.bfloat16, enabled=self._compute.precision == "bfloat16"):
            return in_batches(encode, stacked, BATCH_SIZE[device])


def in_batches(
    encode: Callable[[Tensor], Tensor], inputs: Tensor, size: int
) -> NDArray[np.float32]:
    """The last batch is filled up: kernels round by shape, and a resumed run cuts other batches."""
    filler = inputs[:1].expand(-len(inputs) % size, *inputs.shape[1:])
    batches = [encode(batch) for batch in torch.cat([inputs, filler]).split(size)]
    vectors = normalize(torch.cat(batches)[: len(inputs)].float(), dim=-1)
    if not vectors.isfinite().all():
        raise InputError("its embeddings are not finite; check its weights")
    return vectors.cpu().numpy()
