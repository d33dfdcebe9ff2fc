"""From a backbone's name to its files on this machine, downloaded if need be."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from harness import demo, paper
from harness.embeddings.encoder import BaseEncoder, Files
from harness.errors import InputError
from harness.schema.cell import Compute, Frozen
from harness.schema.sweep_file import HUB, LOCAL, TIMM, Backbone
from harness.store.digests import digest, file_digests
from harness.store.files import cache_folder, write_atomically

ALIASES = {name: f"{architecture}/openai" for name, (architecture, _) in paper.BACKBONES.items()}
DEMO = "tiny-digits"
# By library: the configuration in a model's folder, and the usual names of its weights.
LAYOUTS = {
    "open_clip": (
        "open_clip_config.json",
        ("open_clip_model.safetensors", "open_clip_pytorch_model.bin"),
    ),
    "timm": ("config.json", ("model.safetensors", "pytorch_model.bin")),
}
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pth")
SMALL_SUFFIXES = (".json", ".txt", ".model", ".tiktoken")  # configs and tokenizers


class Checkpoint(Frozen):
    """An open_clip or timm folder, or the weights of one of open_clip's own architectures."""

    files: dict[str, Path]
    architecture: str | None = None  # "timm" for a folder of that library
    options: dict[str, Any] = {}  # for open_clip.create_model_from_pretrained

    def fingerprint(self) -> str:
        """Covers the weights, the architecture and the preprocessing, but not where they lie."""
        paths = list(self.files.values())
        contents = file_digests(paths, paths[0].parent)
        if unreadable := [path for path in paths if path not in contents]:
            raise InputError(f"{unreadable[0]}: cannot be read")
        named = {name: contents[path] for name, path in self.files.items()}
        return digest(named, self.architecture, self.options)

    def loader(self, compute: Compute) -> Callable[[], BaseEncoder]:
        """What loads the model on any machine. It carries the files' bytes."""
        return partial(_load, read_files(self.files), self.architecture, self.options, compute)


def read_files(paths: Mapping[str, Path]) -> Files:
    return {name: np.fromfile(path, np.uint8) for name, path in paths.items()}


def _load(
    files: Files, architecture: str | None, options: Mapping[str, Any], compute: Compute
) -> BaseEncoder:
    # Imported here, on the worker: the driver need not spend seconds on these libraries.
    if architecture == "timm":
        from harness.embeddings import image_only

        return image_only.Encoder(files, options, compute)
    from harness.embeddings import clip

    return clip.Encoder(files, architecture, options, compute)


def resolve(backbone: Backbone) -> Checkpoint:
    if folder := demo.MODEL_FOLDER if backbone.model == DEMO else backbone.folder:
        checkpoint = _from_folder(folder, _library(backbone.model))
    else:
        checkpoint = _downloaded(ALIASES.get(backbone.model, backbone.model))
    return _resized(checkpoint, backbone)


def candidates(original: Backbone, now: Backbone) -> Iterator[Checkpoint]:
    """What may be `original`, looked for at `now`. An open_clip tag needs only its weights."""
    model = ALIASES.get(original.model, original.model)
    if now.folder and model != DEMO and not model.startswith((HUB, LOCAL, TIMM)):
        for path in sorted(now.folder.glob("*")):
            if path.suffix in (*WEIGHT_SUFFIXES, ".pt"):
                yield _resized(_from_tag(model, path), original)
    else:
        yield resolve(now)


def _resized(checkpoint: Checkpoint, backbone: Backbone) -> Checkpoint:
    if backbone.resize == "squash":
        options = checkpoint.options | {"image_resize_mode": "squash"}
        return checkpoint.model_copy(update={"options": options})
    return checkpoint


def is_here(backbone: Backbone) -> bool:
    """Whether `resolve` is known to need no download."""
    local = backbone.model == DEMO or backbone.folder
    return bool(local or _remembered(ALIASES.get(backbone.model, backbone.model)))


def _library(model: str) -> str:
    return "timm" if model.startswith(TIMM) else "open_clip"


def _from_folder(folder: Path, library: str) -> Checkpoint:
    config, usual = LAYOUTS[library]
    if not (folder / config).is_file():
        kind = "a timm" if library == "timm" else "an open_clip"
        raise InputError(f"{folder} is not {kind} folder: there is no {config} in it")
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and path.name[0] != "."]
    weights = [path for path in files if path.name in usual][:1]
    weights = weights or [path for path in files if path.suffix in WEIGHT_SUFFIXES]
    if not weights:
        raise InputError(f"{folder} has no weights; it needs a file such as {usual[0]}")
    small = [path for path in files if path.suffix in SMALL_SUFFIXES]
    named = {path.name: path for path in weights + small}
    return Checkpoint(files=named, architecture="timm" if library == "timm" else None)


def _downloaded(model: str) -> Checkpoint:
    """Remembered, so that a warm run needs neither the network nor open_clip."""
    if not (checkpoint := _remembered(model)):
        checkpoint = _from_hub(model) if model.startswith((HUB, TIMM)) else _from_tag(model)
        write_atomically(_memo(model), checkpoint.model_dump_json())
    return checkpoint


def _remembered(model: str) -> Checkpoint | None:
    try:
        checkpoint = Checkpoint.model_validate_json(_memo(model).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    return checkpoint if all(path.is_file() for path in checkpoint.files.values()) else None


def _memo(model: str) -> Path:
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
        except Exception as error:  # the hub's client raises its own, httpx's and the system's
            raise unavailable(model, error) from error
        if (folder / weights).is_file():
            break
    return _from_folder(folder, library)


def _from_tag(model: str, path: Path | None = None) -> Checkpoint:
    from harness.embeddings import clip

    architecture, tag = clip.parse_name(model, [*ALIASES, DEMO])
    try:
        path = path or clip.download(architecture, tag)
    except Exception as error:  # as above, and urllib's
        raise unavailable(model, error) from error
    files = {f"weights{path.suffix}": path}
    return Checkpoint(
        files=files, architecture=architecture, options=clip.options(architecture, tag)
    )


def unavailable(model: str, error: Exception) -> InputError:
    cause = str(error).rpartition("Last error: ")[2].strip().partition("\n")[0].partition(". ")[0]
    return InputError(
        f"the weights of {model} could not be downloaded ({cause or type(error).__name__}). "
        "Check the connection to huggingface.co, or copy the model's repository into a folder "
        f"and use {TIMM * model.startswith(TIMM)}local-dir:FOLDER in its place"
    )
