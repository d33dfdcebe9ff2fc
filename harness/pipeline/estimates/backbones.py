"""Time a backbone on a few images and prompts."""

import io
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from harness.embeddings.checkpoints import ALIASES, Checkpoint
from harness.embeddings.encoder import BATCH_SIZE, BaseEncoder
from harness.spec.cell import Compute
from harness.spec.fields import HUB
from harness.spec.sweep_file import TIMM, Backbone

PROMPTS = 16


@dataclass(frozen=True)
class Speed:
    """A backbone's seconds for each image and each prompt on one core, and its sizes."""

    image: float
    prompt: float
    loading: float  # seconds
    d: int
    weights: int  # bytes


def time_backbone(
    backbone: Backbone,
    checkpoint: Checkpoint | None,
    compute: Compute,
    paths: Sequence[Path],
    has_text: bool,
) -> Speed | None:
    """Time a backbone on some of `paths`. Return None if its architecture is not known yet.

    Without a checkpoint it is timed with random weights, and without paths on a made-up photo.
    """
    start, encoder = time.perf_counter(), None
    if checkpoint:
        weights = sum(path.stat().st_size for path in checkpoint.files.values())
        encoder = checkpoint.loader(compute)()
    elif not backbone.model.startswith((HUB, TIMM)):
        from harness.embeddings import clip  # open_clip is slow to import.

        encoder = untrained = clip.untrained(ALIASES.get(backbone.model, backbone.model), compute)
        weights = sum(weight.nbytes for weight in untrained.model.parameters()) if untrained else 0
    if not encoder:
        return None
    loading, count = time.perf_counter() - start, BATCH_SIZE[compute.device]
    files = [paths[n * len(paths) // count].read_bytes() for n in range(count * bool(paths))]
    shard = encoder(dict.fromkeys(map(str, range(count)), photo := _photo()))  # a warm-up
    image = _seconds_each(encoder, dict(zip(shard.keys, files or [photo] * count, strict=True)))
    texts = {str(n): "a realistic photo of a dog" for n in range(PROMPTS)}
    prompt = _seconds_each(encoder, texts) if has_text else 0
    return Speed(image, prompt, loading, shard.vectors.shape[1], weights)


def _seconds_each(encoder: BaseEncoder, batch: Mapping[str, Any]) -> float:
    start = time.perf_counter()
    encoder(batch)
    return (time.perf_counter() - start) / len(batch)


def _photo() -> bytes:
    Image.effect_noise((500, 375), 20).convert("RGB").save(content := io.BytesIO(), "JPEG")
    return content.getvalue()
