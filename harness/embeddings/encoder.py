"""Running a loaded backbone. This code is shared by open_clip and timm models."""

import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor
from torch.nn.functional import normalize

from harness.data.image_files import UnreadableError
from harness.data.keys import pixel_range_in
from harness.embeddings.cache import Shard
from harness.embeddings.decoding import decoded
from harness.embeddings.fusing import OneDnnLayers
from harness.errors import InputError
from harness.spec.cell import Compute
from landa.matmul import onednn_works

CPU_FLOAT32 = Compute(device="cpu", precision="float32")
# On a CPU, small batches keep the activations in cache.
BATCH_SIZE = {"cpu": 4, "cuda": 64}
# A model's files as bytes, because a worker may not share a disk with the driver.
Files = Mapping[str, NDArray[np.uint8]]


@contextmanager
def unpacked(files: Files, library: str) -> Iterator[Path]:
    """Write `files` to a temporary folder for `library` to load, and report errors as bad input."""
    with tempfile.TemporaryDirectory(prefix="landa-model", ignore_cleanup_errors=True) as folder:
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            content.tofile(Path(folder, name))
        try:
            yield Path(folder)
        except Exception as error:
            raise InputError(f"{library} cannot load it: {str(error)[:400]}") from None


def use_full_float32() -> None:
    """Turn off TF32, with which a GPU's float32 convolutions keep only 10 bits of mantissa."""
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False


class BaseEncoder(ABC):
    """Base class for backbones that embed images, and possibly texts, as unit-length vectors."""

    def __init__(
        self, model: torch.nn.Module, transform: Callable[[Image], Tensor], compute: Compute
    ) -> None:
        # Use one thread per batch, so that embeddings are bit-identical for any number of cores.
        torch.set_num_threads(1)
        if compute.device == "cuda":
            use_full_float32()
        for layer in model.eval().to(compute.device).modules():
            if isinstance(layer, torch.nn.Conv2d):
                layer.to(memory_format=torch.channels_last)
        self.transform, self._compute = transform, compute
        self._packed: dict[torch.nn.Parameter, Tensor] = {}
        # Threads decode side by side, but a GPU has the memory for only so many batches.
        self._device_turn = threading.Lock() if compute.device == "cuda" else nullcontext()

    @abstractmethod
    def encode_image(self, batch: Tensor) -> Tensor: ...

    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        raise InputError("it embeds images only")

    def __call__(self, batch: Mapping[str, bytes] | Mapping[str, str]) -> Shard:
        """Embed a batch of image files or of texts, given as a map from cache key to content."""
        texts = {key: content for key, content in batch.items() if isinstance(content, str)}
        if texts:
            with self._device_turn:
                return Shard(list(texts), self.embed_texts(list(texts.values())))
        pixels, unreadable = {}, {}
        for key, content in batch.items():
            assert isinstance(content, bytes)
            try:
                with decoded(content, pixel_range_in(key)) as image:
                    pixels[key] = self.transform(image)
            except UnreadableError as error:
                unreadable[key] = str(error)
        return Shard(list(pixels), self.embed_pixels(list(pixels.values())), unreadable)

    @torch.inference_mode()
    def embed_pixels(self, pixels: Sequence[Tensor]) -> NDArray[np.float32]:
        if not pixels:
            return np.empty((0, 0), np.float32)

        def encode(batch: Tensor) -> Tensor:
            is_fused = self._compute == CPU_FLOAT32 and onednn_works()
            with OneDnnLayers(self._packed) if is_fused else nullcontext():
                return self.encode_image(batch.contiguous(memory_format=torch.channels_last))

        device, is_reduced = self._compute.device, self._compute.precision == "bfloat16"
        stacked = torch.stack(list(pixels))
        with self._device_turn, torch.autocast(device, torch.bfloat16, enabled=is_reduced):
            return in_batches(encode, stacked.to(device), BATCH_SIZE[device])


def in_batches(
    encode: Callable[[Tensor], Tensor], inputs: Tensor, size: int
) -> NDArray[np.float32]:
    """Encode `inputs` in batches of exactly `size`, and normalise the results to unit length.

    The last batch is padded, because a kernel's rounding depends on the batch shape and a resumed
    run groups its inputs differently.
    """
    padding = inputs[:1].expand(-len(inputs) % size, *inputs.shape[1:])
    batches = [encode(batch) for batch in torch.cat([inputs, padding]).split(size)]
    vectors = normalize(torch.cat(batches)[: len(inputs)].float(), dim=-1)
    if not ((vectors.norm(dim=-1) - 1).abs() < 1e-4).all():
        raise InputError("its embeddings are zero, huge or not finite; check its weights")
    return vectors.cpu().numpy()
