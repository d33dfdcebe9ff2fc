"""Text-guided image-to-image diffusion: add noise to the original, and denoise towards a prompt."""

from copy import deepcopy

import torch
from diffusers import AutoPipelineForImage2Image
from PIL.Image import Image

from harness.embeddings.encoder import Files, unpacked
from harness.generation.restyler import Restyler
from harness.spec.cell import Compute
from harness.spec.sweep_file import Generated


class Diffusion(Restyler):
    """Restyles images with a diffusers image-to-image pipeline."""

    def __init__(self, files: Files, spec: Generated, compute: Compute) -> None:
        super().__init__(spec, compute)
        with unpacked(files, "diffusers") as folder:
            # The safety checker replaces flagged images with black ones, which would then be
            # trained on as examples of the class.
            loaded = AutoPipelineForImage2Image.from_pretrained(folder, safety_checker=None)
        self._pipeline = loaded.to(self.device)
        self._pipeline.set_progress_bar_config(disable=True)

    def restyle(self, image: Image, prompt: str, generator: torch.Generator) -> Image:
        # A pipeline and its scheduler hold per-run state, so copy everything except the networks.
        parts = self._pipeline.components.values()
        networks = {id(part): part for part in parts if isinstance(part, torch.nn.Module)}
        return deepcopy(self._pipeline, networks)(
            prompt=prompt,
            image=image,
            strength=self.spec.strength,
            guidance_scale=self.spec.guidance,
            num_inference_steps=self.steps,
            generator=generator,
        ).images[0]
