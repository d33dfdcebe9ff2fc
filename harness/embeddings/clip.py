"""All that the harness asks of open_clip: its table of weights, and running a model."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from numpy.typing import NDArray
from torch import Tensor

from harness.embeddings.encoder import BaseEncoder, Files, in_batches, unpacked
from harness.errors import InputError, suggest
from harness.schema.cell import Compute

TEXT_BATCH_SIZE = 16


def parse_name(model: str, other_names: Iterable[str]) -> tuple[str, str]:
    """Split MODEL/TAG into one of open_clip's architectures and one of its sets of weights."""
    architecture, _, tag = model.rpartition("/")
    architecture = architecture.replace("/", "-")
    if open_clip.is_pretrained_cfg(architecture, tag):
        return architecture, tag
    known = [*other_names, *("/".join(pair) for pair in open_clip.list_pretrained())]
    raise InputError(
        f"{model} is not MODEL/TAG of open_clip, hf-hub:REPOSITORY, local-dir:FOLDER or timm:NAME; "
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


class Encoder(BaseEncoder):
    def __init__(
        self, files: Files, architecture: str | None, options: Mapping[str, Any], compute: Compute
    ) -> None:
        with unpacked(files, "open_clip") as folder:
            model_name = architecture or f"local-dir:{folder}"
            weights = str(Path(folder, *files)) if architecture else None
            # Unlike create_model, this never falls back on random weights.
            self.model, transform = open_clip.create_model_from_pretrained(
                model_name, weights, **options
            )
            self.tokenizer = open_clip.get_tokenizer(model_name)
        self._tokenizing = threading.Lock()  # tokenizers are not made for two threads
        super().__init__(self.model, transform, compute)

    def encode_image(self, batch: Tensor) -> Tensor:
        return self.model.encode_image(batch)

    @torch.inference_mode()
    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Always in float32: methods take small differences between these."""
        with self._tokenizing:
            tokens = self.tokenizer(list(texts)).to(self._compute.device)
        return in_batches(self.model.encode_text, tokens, TEXT_BATCH_SIZE)

    @property
    def preprocessing(self) -> Mapping[str, Any]:
        """The size, mean and std of the pixels that `encode_image` takes."""
        return open_clip.get_model_preprocess_cfg(self.model)
