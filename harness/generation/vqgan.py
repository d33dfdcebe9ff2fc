"""VQGAN+CLIP: optimise an image's latent so that the decoded image matches a prompt under CLIP."""

import numpy as np
import torch
from diffusers import VQModel
from PIL import Image
from torch import Tensor
from torch.nn.functional import cosine_similarity, interpolate

from harness.embeddings import clip
from harness.embeddings.encoder import BaseEncoder, Files, unpacked
from harness.generation.restyler import Restyler
from harness.spec.cell import Compute
from harness.spec.sweep_file import Generated

CROPS = 8  # random crops per step; with one full view, invisible changes would fool CLIP
SMALLEST_CROP = 0.6  # as a fraction of the image's side


class Vqgan(Restyler):
    """Restyles images with a VQGAN, guided by the CLIP model `guide`."""

    def __init__(self, files: Files, spec: Generated, compute: Compute, guide: BaseEncoder) -> None:
        super().__init__(spec, compute)
        assert isinstance(guide, clip.Encoder)
        with unpacked(files, "diffusers") as folder:
            self._vq = VQModel.from_pretrained(folder).to(self.device).requires_grad_(False)
        guide.model.requires_grad_(False)
        self._guide = guide

    def restyle(self, image: Image.Image, prompt: str, generator: torch.Generator) -> Image.Image:
        text = torch.tensor(self._guide.embed_texts([prompt]), device=self.device)
        pixels = torch.tensor(np.asarray(image), device=self.device).permute(2, 0, 1) / 127.5 - 1
        latent = self._vq.encode(pixels[None]).latents.requires_grad_()
        optimiser = torch.optim.Adam([latent], self.spec.lr)
        for _ in range(self.steps):
            embeddings = self._guide.encode_image(self._crops(self._decode(latent), generator))
            optimiser.zero_grad()
            (1 - cosine_similarity(embeddings, text)).mean().backward()
            optimiser.step()
        made = self._decode(latent.detach())[0].permute(1, 2, 0)
        return Image.fromarray((255 * made).round().byte().cpu().numpy())

    def _decode(self, latent: Tensor) -> Tensor:
        """Decode a latent to pixels in [0, 1], with shape (1, 3, size, size).

        Gradients pass straight through the codebook lookup and the clamp.
        """
        pixels = (self._vq.decode(latent).sample + 1) / 2
        return pixels + (pixels.clamp(0, 1) - pixels).detach()

    def _crops(self, pixels: Tensor, generator: torch.Generator) -> Tensor:
        """Return random crops, resized and normalised for CLIP."""
        wanted, crops = self._guide.preprocessing, []
        for share, down, across in torch.rand(CROPS, 3, generator=generator).tolist():
            side = round(pixels.shape[-1] * (SMALLEST_CROP + share * (1 - SMALLEST_CROP)))
            top, left = (round(place * (pixels.shape[-1] - side)) for place in (down, across))
            crop = pixels[..., top : top + side, left : left + side]
            crops.append(interpolate(crop, wanted["size"], mode="bilinear", antialias=True))
        mean, std = (pixels.new_tensor(wanted[name])[:, None, None] for name in ("mean", "std"))
        return (torch.cat(crops) - mean) / std
