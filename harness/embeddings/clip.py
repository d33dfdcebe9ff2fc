"""The harness's interface to open_clip: looking up pretrained weights and running a model."""

import json
import logging
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from torch import Tensor

from harness.embeddings.encoder import CPU_FLOAT32, BaseEncoder, Files, in_batches, unpacked
from harness.embeddings.fusing import simplify
from harness.errors import InputError, suggest
from harness.spec.cell import Compute

TEXT_BATCH_SIZE = 16
TOKENIZER_PATTERNS = ["config.json", "*token*.json", "vocab.*", "merges.txt", "*.model"]
LENGTH_STEP = 4  # texts are padded to a multiple of this many tokens


def parse_name(model: str, other_names: Iterable[str]) -> tuple[str, str]:
    """Split MODEL/TAG into an open_clip architecture and the tag of its pretrained weights."""
    architecture, _, tag = model.rpartition("/")
    architecture = architecture.replace("/", "-")
    if open_clip.is_pretrained_cfg(architecture, tag):
        return architecture, tag
    known = [*other_names, *("/".join(pair) for pair in open_clip.list_pretrained())]
    # OpenAI's own names, such as ViT-B/32, have no tag.
    openai = model.replace("/", "-").replace("@336px", "-336")
    is_openai = open_clip.is_pretrained_cfg(openai, "openai")
    raise InputError(
        f"{model} is not MODEL/TAG of open_clip, hf-hub:REPOSITORY, local-dir:FOLDER or timm:NAME; "
        + (f"for OpenAI's weights, write {openai}/openai" if is_openai else suggest(model, known))
    )


def download(architecture: str, tag: str) -> Path:
    return Path(open_clip.download_pretrained(open_clip.get_pretrained_cfg(architecture, tag)))


def options(architecture: str, tag: str) -> dict[str, Any]:
    """Return a tag's preprocessing and activation, which open_clip omits when loading by path.

    OpenAI's weights need QuickGELU. Without it they load with no error but are less accurate.
    """
    config = open_clip.get_pretrained_cfg(architecture, tag)
    preprocessing = ("mean", "std", "interpolation", "resize_mode")
    found = {f"image_{name}": config[name] for name in preprocessing if name in config}
    return found | {"force_quick_gelu": config.get("quick_gelu", False)}


def imagenet_templates() -> list[str]:
    """Return the 80 prompt templates that CLIP's authors wrote for ImageNet."""
    return [template("{}") for template in open_clip.OPENAI_IMAGENET_TEMPLATES]


def download_tokenizer(architecture: str) -> dict[str, Path]:
    """Return the files of an architecture's tokenizer by name, unless open_clip has it built in."""
    text_config = (open_clip.get_model_config(architecture) or {}).get("text_cfg", {})
    if not (repository := text_config.get("hf_tokenizer_name")):
        return {}
    folder = Path(snapshot_download(repository, allow_patterns=TOKENIZER_PATTERNS))
    return {p.name: p for pattern in TOKENIZER_PATTERNS for p in sorted(folder.glob(pattern))}


def stored_logit_scale(weights: Path) -> float | None:
    """Return the factor that turns a model's cosines into logits, if its weights have one."""
    logarithm = open_clip.factory.load_state_dict(str(weights)).get("logit_scale")
    # Rounding makes OpenAI's 100.00001 exactly the default.
    return None if logarithm is None else round(logarithm.float().exp().item(), 2)


def load_tokenizer(folder: Path, architecture: str | None) -> Any:
    """Load the tokenizer of a model whose files are unpacked in `folder`."""
    if architecture and not any(folder.glob("tokenizer*")):
        return open_clip.get_tokenizer(architecture)
    if architecture:  # Given the architecture's name, open_clip would fetch these files again.
        config = {"model_cfg": open_clip.get_model_config(architecture)}
        (folder / "open_clip_config.json").write_text(json.dumps(config))
    return open_clip.get_tokenizer(f"local-dir:{folder}")


def load(
    files: Files, architecture: str | None, options: Mapping[str, Any]
) -> tuple[Any, Any, Any]:
    """Load a model, its transform of images and its tokenizer. The weights are the first file."""
    with unpacked(files, "open_clip") as folder:
        name = architecture or f"local-dir:{folder}"
        weights = str(folder / next(iter(files))) if architecture else None
        # Unlike create_model, this never falls back on random weights.
        model, transform = open_clip.create_model_from_pretrained(name, weights, **options)
        return model, transform, load_tokenizer(folder, architecture)


def too_long(tokenizer: Any, texts: Sequence[str]) -> list[str]:
    """Return the texts that exceed a tokenizer's context length."""

    def tokens(length: int) -> Tensor:
        # Tokenizers pad and end a text in different ways, so count what differs from an empty one.
        found = tokenizer(["", *texts], context_length=length)
        return (found[1:] != found[0]).sum(dim=1)

    is_cut = tokens(2 * tokenizer.context_length) > tokens(tokenizer.context_length)
    return [text for text, cut in zip(texts, is_cut.tolist(), strict=True) if cut]


def ignores_padding(model: Any) -> bool:
    """Whether the text tower is like OpenAI's: causal, and read at the end token."""
    return (
        type(model) is open_clip.CLIP
        and model.attn_mask is not None
        and model.text_pool_type == "argmax"
        and isinstance(model.text_projection, Tensor)
    )


class Encoder(BaseEncoder):
    """An open_clip model that embeds images and texts."""

    def __init__(self, model: Any, transform: Any, tokenizer: Any, compute: Compute) -> None:
        self.model, self.tokenizer = model, tokenizer
        self._tokenizing = threading.Lock()  # tokenizers are not thread-safe
        if compute == CPU_FLOAT32:
            simplify(model.visual)
        super().__init__(model, transform, compute)

    def encode_image(self, batch: Tensor) -> Tensor:
        return self.model.encode_image(batch)

    @torch.inference_mode()
    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Embed texts, always in float32, because methods use small differences between them."""
        with self._tokenizing:
            tokens = self.tokenizer(list(texts)).to(self._compute.device)
        if not ignores_padding(self.model):
            return in_batches(self.model.encode_text, tokens, TEXT_BATCH_SIZE)
        # Rounding depends on the length, so a text's length must not depend on the other texts.
        lengths = (tokens.argmax(dim=1) // LENGTH_STEP + 1) * LENGTH_STEP
        vectors: dict[int, NDArray[np.float32]] = {}
        for length in lengths.unique().tolist():
            rows = (lengths == length).nonzero().flatten()
            own = in_batches(self._encode_unpadded, tokens[rows, :length], TEXT_BATCH_SIZE)
            vectors.update(zip(rows.tolist(), own, strict=True))
        return np.stack([vectors[row] for row in range(len(tokens))])

    def _encode_unpadded(self, tokens: Tensor) -> Tensor:
        """Do what `encode_text` does, which accepts only the full length of 77 tokens."""
        model, length = self.model, tokens.shape[1]
        x = model.token_embedding(tokens) + model.positional_embedding[:length]
        x = model.transformer(x, attn_mask=model.attn_mask[:length, :length])
        ends = x[torch.arange(len(x), device=x.device), tokens.argmax(dim=1)]
        return model.ln_final(ends) @ model.text_projection

    @property
    def preprocessing(self) -> Mapping[str, Any]:
        """The image size and the normalisation mean and std that `encode_image` expects."""
        return open_clip.get_model_preprocess_cfg(self.model)


def untrained(model: str, compute: Compute) -> Encoder | None:
    """Build MODEL/TAG with random weights, only to time it. None if that would need a download."""
    architecture, tag = parse_name(model, ())
    text_config = (open_clip.get_model_config(architecture) or {}).get("text_cfg", {})
    if {"hf_model_name", "hf_tokenizer_name"} & text_config.keys():
        return None
    logging.disable(logging.WARNING)  # open_clip warns about the random weights.
    try:
        built, _, transform = open_clip.create_model_and_transforms(
            architecture, **options(architecture, tag)
        )
    finally:
        logging.disable(logging.NOTSET)
    return Encoder(built, transform, open_clip.get_tokenizer(architecture), compute)
