"""What both generators do around their own work: an image file in, a PNG out."""

import io
import threading
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import torch
from PIL import Image, ImageOps

from harness.embeddings.decoding import UnreadableError, decode
from harness.schema.cell import Compute
from harness.schema.sweep_file import Generated


class Order(NamedTuple):
    key: str
    original: bytes
    prompt: str
    seed: int


class Restyler(ABC):
    """Called from several threads, one a core."""

    def __init__(self, spec: Generated, compute: Compute) -> None:
        assert spec.size
        assert spec.steps
        torch.set_num_threads(1)
        self.spec, self.size, self.steps, self.device = spec, spec.size, spec.steps, compute.device
        # One image fills a GPU's memory.
        self._turn: AbstractContextManager[object] = (
            threading.Lock() if self.device == "cuda" else nullcontext()
        )

    @abstractmethod
    def restyle(
        self, image: Image.Image, prompt: str, generator: torch.Generator
    ) -> Image.Image: ...

    def __call__(self, order: Order) -> tuple[str, bytes | None]:
        """None for an original that does not decode, which the sweep skips too."""
        try:
            image = ImageOps.fit(decode(order.original), (self.size, self.size))
        except UnreadableError:
            return order.key, None
        with self._turn:
            made = self.restyle(image, order.prompt, torch.Generator().manual_seed(order.seed))
        made.save(png := io.BytesIO(), "PNG")
        return order.key, png.getvalue()
