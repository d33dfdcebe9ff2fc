"""A backbone's files on this machine, their fingerprint, and loading its encoders from them."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from harness import paper
from harness.embeddings import pixels
from harness.embeddings.encoder import BaseEncoder, Files
from harness.errors import InputError
from harness.spec.cell import Compute
from harness.spec.sweep_file import PIXELS
from harness.store import source_code
from harness.store.checksums import read_checked, with_checksum
from harness.store.digests import digest, file_digests
from harness.store.files import cache_folder, write_atomically
from harness.store.records import FrozenModel
from landa.task import CLIP_SCALE

if TYPE_CHECKING:  # open_clip is slow to import.
    from harness.embeddings.text_encoder import OpenClipTextEncoder

TextLoader = Callable[[], "OpenClipTextEncoder"]
ALIASES = {name: f"{architecture}/openai" for name, (architecture, _) in paper.BACKBONES.items()}
DEMO = "tiny-digits"
SMALL_SUFFIXES = (".json", ".txt", ".model", ".tiktoken")  # configs and tokenizers


class Checkpoint(FrozenModel):
    """A model's files: an open_clip or timm folder, or weights for an open_clip architecture."""

    files: dict[str, Path]
    architecture: str | None = None  # "timm" for a timm folder, "pixels" for no model
    options: dict[str, Any] = {}  # for open_clip.create_model_from_pretrained
    # For an architecture, the files of its tokenizer, which a worker may be unable to download.
    tokenizer: dict[str, Path] = {}

    @property
    def has_text(self) -> bool:
        return self.architecture not in ("timm", PIXELS)

    @property
    def small_files(self) -> dict[str, Path]:
        """The configuration and the tokenizer, without the weights."""
        every = self.files | self.tokenizer
        return {name: path for name, path in every.items() if Path(name).suffix in SMALL_SUFFIXES}

    def logit_scale(self) -> float:
        """Return the factor that turns cosines into logits. The weights are read only once."""
        if not self.has_text:
            return CLIP_SCALE
        path = cache_folder() / "checkpoints" / f"{self.fingerprint()}-scale.json"
        with suppress(OSError, ValueError):
            stored, checked = read_checked(path.read_bytes())
            if checked:
                return float(stored["logit_scale"])
        from harness.embeddings import clip

        scale = clip.stored_logit_scale(next(iter(self.files.values()))) or CLIP_SCALE
        with suppress(OSError):  # The cache may be read-only.
            write_atomically(path, with_checksum(json.dumps({"logit_scale": scale})))
        return scale

    def fingerprint(self) -> str:
        """Hash the weights, the architecture and the preprocessing, but not the files' location."""
        paths = list(self.files.values())
        contents = file_digests(paths, paths[0].parent) if paths else {}
        if unreadable := [path for path in paths if path not in contents]:
            raise InputError(f"{unreadable[0]}: cannot be read")
        named = {name: contents[path] for name, path in self.files.items()}
        return digest(named, self.architecture, self.options)

    def loader(self, compute: Compute) -> Callable[[], BaseEncoder]:
        """Return a function that loads the model on any machine. It holds the files' bytes."""
        files = read_files(self.files | self.tokenizer)
        return partial(_load, files, self.architecture, self.options, compute)

    def text_key(self) -> str:
        """Name the text encoder in jobs, by its weights and any edits to the code that runs it."""
        return digest(self.fingerprint(), source_code.edits(source_code.TEXT_ENCODER))

    def text_loader(self) -> TextLoader:
        """Return such a function for the differentiable text encoder, which it loads on the CPU."""
        files = read_files(self.files | self.tokenizer)
        return partial(_load_text, files, self.architecture, self.options)


def read_files(paths: Mapping[str, Path]) -> Files:
    return {name: np.fromfile(path, np.uint8) for name, path in paths.items()}


def _load(
    files: Files, architecture: str | None, options: Mapping[str, Any], compute: Compute
) -> BaseEncoder:
    # Import on the worker only, because these libraries would take the driver seconds to load.
    if architecture == "timm":
        from harness.embeddings import image_only

        return image_only.Encoder(files, options, compute)
    if architecture == PIXELS:
        return pixels.Encoder(options.get("image_resize_mode") == "squash", compute)
    from harness.embeddings import clip

    return clip.Encoder(*clip.load(files, architecture, options), compute)


def _load_text(
    files: Files, architecture: str | None, options: Mapping[str, Any]
) -> "OpenClipTextEncoder":
    from harness.embeddings import clip, text_encoder

    # A model is built with random weights, which its checkpoint then replaces.
    with torch.random.fork_rng(devices=[]):
        model, _, tokenizer = clip.load(files, architecture, options)
    return text_encoder.OpenClipTextEncoder(model, tokenizer)
