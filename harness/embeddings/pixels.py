"""The backbone `pixels`, which has no weights: it resizes an image and passes its pixels on."""

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from harness.embeddings.encoder import BaseEncoder
from harness.spec.cell import Compute
from landa import pixels

SIZE = pixels.SHAPE[1:]


class Encoder(BaseEncoder):
    """Returns each image at 32 by 32 pixels, as the vector that `landa.pixels` describes."""

    def __init__(self, squash: bool, compute: Compute) -> None:
        def transform(image: Image.Image) -> Tensor:
            resize = Image.Image.resize if squash else ImageOps.fit
            small = resize(image.convert("RGB"), SIZE, Image.Resampling.BILINEAR)
            return torch.from_numpy(np.array(small)).permute(2, 0, 1) / 127.5 - 1

        super().__init__(torch.nn.Identity(), transform, compute)

    def encode_image(self, batch: Tensor) -> Tensor:
        return pixels.to_vectors(batch)
