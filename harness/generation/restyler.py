"""The generators' base class, which decodes the original image and encodes the result as PNG."""

import io
import threading
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import torch
from PIL import Image, ImageOps

from harness.data.image_files import UnreadableError
from harness.embeddings.decoding import decoded
from harness.spec.cell import Compute
from harness.spec.dataset import PixelRange
from harness.spec.sweep_file import Generated


class RestyleRequest(NamedTuple):
    """One image to restyle. `key` identifies it, and is returned with the result."""

    key: str
    original: bytes
    prompt: str
    seed: int
    pixel_range: PixelRange | None = None  # for an original of over 8 bits


class Restyler(ABC):
    """Base class for image generators. An instance is called from one thread per core."""

    def __init__(self, spec: Generated, compute: Compute) -> None:
        assert spec.size
        assert spec.steps
        torch.set_num_threads(1)
        self.spec, self.size, self.steps, self.device = spec, spec.size, spec.steps, compute.device
        # Generate one image at a time on a GPU, because one fills its memory.
        self._gpu_lock: AbstractContextManager[object] = (
            threading.Lock() if self.device == "cuda" else nullcontext()
        )

    @abstractmethod
    def restyle(
        self, image: Image.Image, prompt: str, generator: torch.Generator
    ) -> Image.Image: ...

    def __call__(self, request: RestyleRequest) -> tuple[str, bytes | None]:
        """Return the request's key and the restyled PNG.

        The PNG is None if the original cannot be decoded. The sweep skips such images too.
        """
        try:
            with decoded(request.original, request.pixel_range) as original:
                image = ImageOps.fit(original, (self.size, self.size))
        except UnreadableError:
            return request.key, None
        with self._gpu_lock:
            made = self.restyle(image, request.prompt, torch.Generator().manual_seed(request.seed))
        made.save(png := io.BytesIO(), "PNG")
        return request.key, png.getvalue()
