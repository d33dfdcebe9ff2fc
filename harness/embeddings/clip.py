"""All that the harness asks of open_clip: its table of weights, and running a model."""

import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from harness.embeddings.cache import Shard
from harness.embeddings.decoding import UnreadableError, decode
from harness.errors import InputError, suggest
from harness.schema.manifest import Compute

# On a CPU, small batches keep the activations in cache.
BATCH_SIZE = {"cpu": 4, "cuda": 64}
TEXT_BATCH_SIZE = 16


def parse_name(model: str, other_names: Iterable[str]) -> tuple[str, str]:
    """Split MODEL/TAG into one of open_clip's architectures and one of its sets of weights."""
    architecture, _, tag = model.rpartition("/")
    architecture = architecture.replace("/", "-")
    if open_clip.is_pretrained_cfg(architecture, tag):
        return architecture, tag
    known = [*other_names, *("/".join(pair) for pair in open_clip.list_pretrained())]
    raise InputError(
        f"{model} is not MODEL/TAG of open_clip, hf-hub:REPOSITORY or local-dir:FOLDER; "
        + suggest(model, known)
    )


def download(architecture: str, tag: str) -> Path:
    return Path(open_clip.download_pretrained(open_clip.get_pretrained_cfg(architecture, tag)))


def options(architecture: str, tag: str) -> dict[str, Any]:
    """What a tag's weights were trained with, and open_clip forgets when given them by path.

    OpenAI's weights need QuickGELU. Without it they still load, and merely score worse.
    """
    config = open_clip.get_pretrained_cfg(architecture, tag)
    preprocessing = ("mean", "std", "interpolation", "resize_mode")
    found = {f"image_{name}": config[name] for name in preprocessing if name in config}
    return found | {"force_quick_gelu": config.get("quick_gelu", False)}


class Encoder:
    """A loaded backbone. It is given its files' bytes, since a worker may share no disk."""

    def __init__(
        self,
        files: Mapping[str, NDArray[np.uint8]],
        architecture: str | None,
        options: Mapping[str, Any],
        compute: Compute,
    ) -> None:
        # One thread a batch: an embedding's last bits then do not depend on the core count.
        torch.set_num_threads(1)
        with tempfile.TemporaryDirectory(
            prefix="landa-model", ignore_cleanup_errors=True
        ) as folder:
            for name, content in files.items():
                content.tofile(Path(folder, name))
            model_name = architecture or f"local-dir:{folder}"
            weights = str(Path(folder, *files)) if architecture else None
            try:
                # Unlike create_model, this never falls back on random weights.
                model, self.transform = open_clip.create_model_from_pretrained(
                    model_name, weights, **options
                )
                self.tokenizer = open_clip.get_tokenizer(model_name)
            except Exception as error:
                raise InputError(f"open_clip cannot load it: {str(error)[:400]}") from None
        self.model = model.eval().to(compute.device, memory_format=torch.channels_last)
        self._compute = compute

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
    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Always in float32: methods take small differences between these."""
        tokens = self.tokenizer(list(texts)).to(self._compute.device)
        return _embed(self.model.encode_text, tokens, TEXT_BATCH_SIZE)

    @torch.inference_mode()
    def embed_pixels(self, pixels: Sequence[Tensor]) -> NDArray[np.float32]:
        if not pixels:
            return np.empty((0, 0), np.float32)
        device = self._compute.device
        stacked = torch.stack(list(pixels)).to(device)
        with torch.autocast(device, torch.bfloat16, enabled=self._compute.precision == "bfloat16"):
            return _embed(self._encode_image, stacked, BATCH_SIZE[device])

    def _encode_image(self, batch: Tensor) -> Tensor:
        return self.model.encode_image(batch.contiguous(memory_format=torch.channels_last))


def _embed(encode: Callable[[Tensor], Tensor], inputs: Tensor, size: int) -> NDArray[np.float32]:
    """The last batch is filled up: kernels round by shape, and a resumed run cuts other batches."""
    filler = inputs[:1].expand(-len(inputs) % size, *inputs.shape[1:])
    batches = [encode(batch) for batch in torch.cat([inputs, filler]).split(size)]
    vectors = normalize(torch.cat(batches)[: len(inputs)].float(), dim=-1)
    if not vectors.isfinite().all():
        raise InputError("its embeddings are not finite; check its weights")
    return vectors.cpu().numpy()
