"""Resolving a backbone's name to local model files, downloading them if necessary."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from harness import demo, paper
from harness.embeddings import pixels
from harness.embeddings.encoder import BaseEncoder, Files
from harness.errors import InputError
from harness.extras import require_extra
from harness.spec.cell import Compute
from harness.spec.fields import HUB
from harness.spec.sweep_file import LOCAL, PIXELS, TIMM, Backbone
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
# For each library, the name of a model's config file and the usual names of its weight files.
LAYOUTS = {
    "open_clip": (
        "open_clip_config.json",
        ("open_clip_model.safetensors", "open_clip_pytorch_model.bin"),
    ),
    "timm": ("config.json", ("model.safetensors", "pytorch_model.bin")),
}
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pth")
_PT_ADVICE = (
    ".pt files are not read. For one of OpenAI's, name the model instead, such as RN50 or "
    "ViT-B-32/openai, which fetches the same weights. For your own, save its state dict as "
    "open_clip_model.safetensors in a folder, and write local-dir:FOLDER"
)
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


def resolve(backbone: Backbone) -> Checkpoint:
    """Return a backbone's checkpoint, downloading it if necessary."""
    if backbone.model == DEMO:
        checkpoint = _from_folder(demo.MODEL_FOLDER, "open_clip")
    elif backbone.model == PIXELS:
        checkpoint = Checkpoint(files={}, architecture=PIXELS)
    elif backbone.copy_of and (weights := _bare_weights(backbone)):
        checkpoint = _from_tag(ALIASES[backbone.copy_of], weights)
    elif backbone.folder:
        checkpoint = _from_folder(backbone.folder, _library(backbone.model))
    else:
        checkpoint = _download(ALIASES.get(backbone.model, backbone.model))
    if backbone.copy_of and backbone.model.startswith((LOCAL, HUB)):
        checkpoint = _with_quick_gelu(checkpoint)
    return _with_resize_mode(checkpoint, backbone)


def check_name(backbone: Backbone) -> None:
    """Raise if a backbone that is yet to be downloaded has a name that cannot be loaded.

    This uses no network, so it cannot tell whether a hub repository exists.
    """
    model = backbone.model.removeprefix(TIMM)
    if backbone.model in (*ALIASES, DEMO, PIXELS) or backbone.folder:
        return
    if model.startswith(HUB):
        if not re.fullmatch(r"([\w.-]+/)?[\w.-]+", model.removeprefix(HUB)):
            raise InputError(f"{model} is not a repository's name; write {HUB}OWNER/NAME")
    elif backbone.model.startswith(TIMM):
        from harness.embeddings import image_only

        image_only.repository(model)
    else:
        _parse_tag(model)


def candidates(original: Backbone, now: Backbone) -> Iterator[Checkpoint]:
    """Yield the checkpoints at the location `now` that might be the backbone `original`.

    If `original` is an open_clip tag, a folder needs to contain only its weights.
    """
    model = ALIASES.get(original.model, original.model)
    if now.folder and model != DEMO and not model.startswith((HUB, LOCAL, TIMM)):
        for path in sorted(now.folder.glob("*")):
            if path.suffix in (*WEIGHT_SUFFIXES, ".pt"):
                yield _with_resize_mode(_from_tag(model, path), original)
    else:
        yield resolve(now)
        if now.copy_of:  # models saved by the first release did not have QuickGELU forced
            yield resolve(now.model_copy(update={"copy_of": None}))


def _bare_weights(backbone: Backbone) -> Path | None:
    """Return the weights in a backbone's folder, if it has no configuration file."""
    folder = backbone.folder
    if not folder or backbone.model.startswith(TIMM):
        return None
    if any((folder / config).exists() for config, _ in LAYOUTS.values()):
        return None
    weights = _weights_in(folder, "open_clip")
    if len(weights) > 1:
        raise InputError(f"{folder} has several weight files; keep only that of {backbone.copy_of}")
    return weights[0]


def _with_quick_gelu(checkpoint: Checkpoint) -> Checkpoint:
    """Force the activation of OpenAI's models, which open_clip's plain configurations lack."""
    config = checkpoint.files.get(LAYOUTS["open_clip"][0])
    if not config or _model_config(config).get("quick_gelu"):
        return checkpoint  # with its fingerprint unchanged
    options = checkpoint.options | {"force_quick_gelu": True}
    return checkpoint.model_copy(update={"options": options})


def _model_config(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())["model_cfg"])
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f'{path} should be JSON with the architecture under "model_cfg"; '
            "copy it from the model's repository"
        ) from None


def _with_resize_mode(checkpoint: Checkpoint, backbone: Backbone) -> Checkpoint:
    if backbone.resize == "squash":
        options = checkpoint.options | {"image_resize_mode": "squash"}
        return checkpoint.model_copy(update={"options": options})
    return checkpoint


def is_downloaded(backbone: Backbone) -> bool:
    """Whether `resolve` is known to need no download."""
    local = backbone.model in (DEMO, PIXELS) or backbone.folder
    return bool(local or _cached_checkpoint(ALIASES.get(backbone.model, backbone.model)))


def _library(model: str) -> str:
    return "timm" if model.startswith(TIMM) else "open_clip"


def _from_folder(folder: Path, library: str) -> Checkpoint:
    config, is_timm = LAYOUTS[library][0], library == "timm"
    if folder.is_file():
        raise InputError(_file_advice(folder))
    if not is_timm and not (folder / config).is_file():
        _refuse_transformers(folder)
    if not (folder / config).is_file():
        kind = "a timm" if is_timm else "an open_clip"
        suffixes = set() if is_timm else {path.suffix for path in _files_in(folder)}
        advice = f". {_PT_ADVICE}" if ".pt" in suffixes else ""
        if suffixes.intersection(WEIGHT_SUFFIXES):
            advice = f". Weights of {', '.join(ALIASES)} need none if `copy_of` names the model"
        raise InputError(f"{folder} is not {kind} folder: there is no {config} in it{advice}")
    weights = _weights_in(folder, library)
    if not is_timm and {"hf_model_name", "hf_tokenizer_name"} & {
        *_model_config(folder / config).get("text_cfg", ())
    }:
        require_extra("transformers", "this backbone's text encoder or tokenizer")
    small = [path for path in _files_in(folder) if path.suffix in SMALL_SUFFIXES]
    named = {path.name: path for path in weights + small}
    return Checkpoint(files=named, architecture="timm" if is_timm else None)


def _refuse_transformers(folder: Path) -> None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        kind = json.loads((folder / "config.json").read_bytes())["model_type"]
        raise InputError(
            f"{folder} has a model of the transformers library ({kind}), whose tensors have other "
            "names than open_clip's, and is not read. For a published model, give its open_clip "
            "name instead, such as ViT-B/16 or ViT-B-32/laion2b_s34b_b79k"
        )


def _files_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("*")) if path.is_file() and path.name[0] != "."]


def _weights_in(folder: Path, library: str) -> list[Path]:
    if folder.is_file():
        raise InputError(_file_advice(folder))
    files, usual = _files_in(folder), LAYOUTS[library][1]
    weights = [path for path in files if path.name in usual][:1]
    weights = weights or [path for path in files if path.suffix in WEIGHT_SUFFIXES]
    if not weights and (unread := [path for path in files if path.suffix == ".pt"]):
        raise InputError(_file_advice(unread[0]))
    if not weights:
        raise InputError(f"{folder} has no weights; it needs a file such as {usual[0]}")
    return weights


def _file_advice(path: Path) -> str:
    """Explain what to write in place of the path of a weights file."""
    if path.suffix == ".pt":
        return f"{path}: {_PT_ADVICE}"
    return f"{path} is a file; name its folder, as in {LOCAL}{path.parent}"


def _download(model: str) -> Checkpoint:
    """Download a model, and record its paths so that later runs need no network or open_clip."""
    if not (checkpoint := _cached_checkpoint(model)):
        checkpoint = _from_hub(model) if model.startswith((HUB, TIMM)) else _from_tag(model)
        with suppress(OSError):  # A model can be served with a read-only cache.
            write_atomically(_record_path(model), with_checksum(checkpoint.model_dump_json()))
    return checkpoint


def _cached_checkpoint(model: str) -> Checkpoint | None:
    try:
        checkpoint = Checkpoint.model_validate(read_checked(_record_path(model).read_bytes())[0])
    except (OSError, ValueError):
        return None
    paths = (checkpoint.files | checkpoint.tokenizer).values()
    return checkpoint if all(path.is_file() for path in paths) else None


def _record_path(model: str) -> Path:
    return cache_folder() / "checkpoints" / f"{digest(model)}.json"


def _from_hub(model: str) -> Checkpoint:
    from huggingface_hub import snapshot_download

    library, repository = _library(model), model.removeprefix(TIMM).removeprefix(HUB)
    if not model.removeprefix(TIMM).startswith(HUB):
        from harness.embeddings import image_only

        repository = image_only.repository(repository)
    for weights in LAYOUTS[library][1]:
        patterns = [weights, *(f"*{suffix}" for suffix in SMALL_SUFFIXES)]
        try:
            folder = Path(snapshot_download(repository, allow_patterns=patterns))
        except Exception as error:  # huggingface_hub raises its own, httpx and OS errors
            raise unavailable(model, error) from error
        if (folder / weights).is_file():
            break
    return _from_folder(folder, library)


def _parse_tag(model: str) -> tuple[str, str]:
    if Path(model).suffix in (*WEIGHT_SUFFIXES, ".pt"):
        raise InputError(_file_advice(Path(model)))
    from harness.embeddings import clip

    return clip.parse_name(model, [*ALIASES, DEMO, PIXELS])


def _from_tag(model: str, path: Path | None = None) -> Checkpoint:
    from harness.embeddings import clip

    architecture, tag = _parse_tag(model)
    try:
        path = path or clip.download(architecture, tag)
        tokenizer = clip.download_tokenizer(architecture)
    except Exception as error:  # huggingface_hub, httpx, urllib and OS errors
        raise unavailable(model, error) from error
    if tokenizer:
        require_extra("transformers", f"the tokenizer of {model}")
    files = {f"weights{path.suffix}": path}
    options = clip.options(architecture, tag)
    return Checkpoint(files=files, architecture=architecture, options=options, tokenizer=tokenizer)


def unavailable(model: str, error: Exception) -> InputError:
    """Build the one-line error for a failed model download."""
    cause = str(error).rpartition("Last error: ")[2].strip().partition("\n")[0].partition(". ")[0]
    is_local = re.search("Permission|Read-only|No space|quota|Not a directory", str(error))
    advice = (
        "Set HF_HOME to another folder" if is_local else "Check the connection to huggingface.co"
    )
    return InputError(
        f"the weights of {model} could not be downloaded ({cause or type(error).__name__}). "
        f"{advice}, or copy the model's repository into a folder "
        f"and use {TIMM * model.startswith(TIMM)}local-dir:FOLDER in its place"
    )
