"""From a backbone's name to its files on this machine, downloaded if need be."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from harness import demo, paper
from harness.digests import digest, file_digests
from harness.errors import InputError
from harness.schema.manifest import Frozen
from harness.schema.sweep_file import HUB, Backbone
from harness.storage import cache_folder, write_atomically

ALIASES = {name: f"{architecture}/openai" for name, (architecture, _) in paper.BACKBONES.items()}
DEMO = "tiny-digits"
CONFIG = "open_clip_config.json"
WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pth")
SMALL_SUFFIXES = (".json", ".txt", ".model", ".tiktoken")  # configs and tokenizers


class Checkpoint(Frozen):
    """An open_clip folder, or the weights of one of open_clip's own architectures."""

    files: dict[str, Path]
    architecture: str | None = None
    options: dict[str, Any] = {}  # for open_clip.create_model_from_pretrained

    def fingerprint(self) -> str:
        """Covers the weights, the architecture and the preprocessing, but not where they lie."""
        paths = list(self.files.values())
        contents = file_digests(paths, paths[0].parent)
        if unreadable := [path for path in paths if path not in contents]:
            raise InputError(f"{unreadable[0]}: cannot be read")
        named = {name: contents[path] for name, path in self.files.items()}
        return digest(named, self.architecture, self.options)


def resolve(backbone: Backbone) -> Checkpoint:
    if folder := demo.MODEL_FOLDER if backbone.model == DEMO else backbone.folder:
        checkpoint = _from_folder(folder)
    else:
        checkpoint = _downloaded(ALIASES.get(backbone.model, backbone.model))
    if backbone.resize == "squash":
        options = checkpoint.options | {"image_resize_mode": "squash"}
        return checkpoint.model_copy(update={"options": options})
    return checkpoint


def is_here(backbone: Backbone) -> bool:
    """Whether `resolve` is known to need no download."""
    local = backbone.model == DEMO or backbone.folder
    return bool(local or _remembered(ALIASES.get(backbone.model, backbone.model)))


def _from_folder(folder: Path) -> Checkpoint:
    if not (folder / CONFIG).is_file():
        raise InputError(f"{folder} is not an open_clip folder: there is no {CONFIG} in it")
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and path.name[0] != "."]
    weights = [path for path in files if path.name in WEIGHTS][:1]
    weights = weights or [path for path in files if path.suffix in WEIGHT_SUFFIXES]
    if not weights:
        raise InputError(f"{folder} has no weights; it needs a file such as {WEIGHTS[0]}")
    small = [path for path in files if path.suffix in SMALL_SUFFIXES]
    return Checkpoint(files={path.name: path for path in weights + small})


def _downloaded(model: str) -> Checkpoint:
    """Remembered, so that a warm run needs neither the network nor open_clip."""
    if not (checkpoint := _remembered(model)):
        checkpoint = _from_hub(model) if model.startswith(HUB) else _from_tag(model)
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

    for weights in WEIGHTS:
        patterns = [weights, *(f"*{suffix}" for suffix in SMALL_SUFFIXES)]
        try:
            folder = Path(snapshot_download(model.removeprefix(HUB), allow_patterns=patterns))
        except Exception as error:  # the hub's client raises its own, httpx's and the system's
            raise _unavailable(model, error) from error
        if (folder / weights).is_file():
            break
    return _from_folder(folder)


def _from_tag(model: str) -> Checkpoint:
    from harness.embeddings import clip

    architecture, tag = clip.parse_name(model, [*ALIASES, DEMO])
    try:
        path = clip.download(architecture, tag)
    except Exception as error:  # as above, and urllib's
        raise _unavailable(model, error) from error
    files = {f"weights{path.suffix}": path}
    return Checkpoint(
        files=files, architecture=architecture, options=clip.options(architecture, tag)
    )


def _unavailable(model: str, error: Exception) -> InputError:
    cause = str(error).rpartition("Last error: ")[2].strip().partition("\n")[0].partition(". ")[0]
    return InputError(
        f"the weights of {model} could not be downloaded ({cause or type(error).__name__}). "
        "Check the connection to huggingface.co, or copy the model's repository into a folder "
        "and use the backbone local-dir:FOLDER"
    )
