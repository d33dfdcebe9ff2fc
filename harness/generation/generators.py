"""Each generator's default settings, and finding its files and loading it on a worker."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness.embeddings.checkpoints import read_files
from harness.embeddings.encoder import BaseEncoder, Files
from harness.embeddings.model_downloads import unavailable
from harness.embeddings.resolving import resolve
from harness.errors import InputError
from harness.generation.restyler import Restyler
from harness.spec.cell import Compute
from harness.spec.fields import HUB
from harness.spec.sweep_file import Backbone, Generated

DEFAULTS = {
    "diffusion": {"model": "stable-diffusion-v1-5/stable-diffusion-v1-5", "size": 512, "steps": 50},
    "vqgan": {"model": "CompVis/ldm-super-resolution-4x-openimages", "size": 256, "steps": 100},
}


def loader(spec: Generated, compute: Compute) -> Callable[[], Restyler]:
    """Return a function that loads the generator on any machine. It holds the files' bytes."""
    unset = {k: v for k, v in DEFAULTS[str(spec.generator)].items() if getattr(spec, k) is None}
    spec, guide = spec.model_copy(update=unset), None
    if spec.generator == "vqgan":
        if not spec.clip.has_text:
            raise InputError(
                f"generated.clip: {spec.clip.label} has no text encoder to guide VQGAN"
            )
        guide = resolve(spec.clip).loader(compute)
    elif int(spec.strength * (spec.steps or 0)) < 1:
        raise InputError("generated: strength × steps is below 1, so no denoising step would run")
    folder = Backbone(model=str(spec.model)).folder or _download(spec)
    if spec.generator == "vqgan" and (folder / "vqvae").is_dir():
        folder /= "vqvae"
    index = "config.json" if guide else "model_index.json"
    if not (folder / index).is_file():
        raise InputError(f"generated.model: {folder} is not a diffusers folder: it has no {index}")
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    files = {name: path for name, path in paths.items() if path.is_file() and name[0] != "."}
    return partial(_load, read_files(files), spec, compute, guide)


def _download(spec: Generated) -> Path:
    from diffusers import DiffusionPipeline
    from huggingface_hub import snapshot_download

    repository = str(spec.model).removeprefix(HUB)
    try:
        if spec.generator == "diffusion":
            return Path(DiffusionPipeline.download(repository, safety_checker=None))
        patterns = ["vqvae/*", "config.json", "diffusion_pytorch_model.*"]
        return Path(snapshot_download(repository, allow_patterns=patterns))
    except Exception as error:  # huggingface_hub raises its own, httpx and OS errors
        raise unavailable(repository, error) from error


def _load(
    files: Files, spec: Generated, compute: Compute, guide: Callable[[], BaseEncoder] | None
) -> Restyler:
    from harness.generation.diffusion import Diffusion
    from harness.generation.vqgan import Vqgan

    return Vqgan(files, spec, compute, guide()) if guide else Diffusion(files, spec, compute)
