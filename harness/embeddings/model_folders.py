"""Finding the files of an open_clip or timm model in a folder."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.embeddings.checkpoints import ALIASES, SMALL_SUFFIXES, Checkpoint
from harness.errors import InputError
from harness.extras import require_extra
from harness.spec.sweep_file import LOCAL, TIMM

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


def library_of(model: str) -> str:
    return "timm" if model.startswith(TIMM) else "open_clip"


def from_folder(folder: Path, library: str) -> Checkpoint:
    """Return the model in `folder`, or raise an error that says what the folder lacks."""
    config, is_timm = LAYOUTS[library][0], library == "timm"
    if folder.is_file():
        raise InputError(file_advice(folder))
    if not is_timm and not (folder / config).is_file():
        _refuse_transformers(folder)
    if not (folder / config).is_file():
        kind = "a timm" if is_timm else "an open_clip"
        suffixes = set() if is_timm else {path.suffix for path in _files_in(folder)}
        advice = f". {_PT_ADVICE}" if ".pt" in suffixes else ""
        if suffixes.intersection(WEIGHT_SUFFIXES):
            advice = f". Weights of {', '.join(ALIASES)} need none if `copy_of` names the model"
        raise InputError(f"{folder} is not {kind} folder: there is no {config} in it{advice}")
    weights = weights_in(folder, library)
    if not is_timm and {"hf_model_name", "hf_tokenizer_name"} & {
        *model_config(folder / config).get("text_cfg", ())
    }:
        require_extra("transformers", "this backbone's text encoder or tokenizer")
    small = [path for path in _files_in(folder) if path.suffix in SMALL_SUFFIXES]
    named = {path.name: path for path in weights + small}
    return Checkpoint(files=named, architecture="timm" if is_timm else None)


def model_config(path: Path) -> dict[str, Any]:
    """Read the architecture from an open_clip configuration file."""
    try:
        return dict(json.loads(path.read_bytes())["model_cfg"])
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f'{path} should be JSON with the architecture under "model_cfg"; '
            "copy it from the model's repository"
        ) from None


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


def weights_in(folder: Path, library: str) -> list[Path]:
    """Return the weight file with the library's usual name, or else all weight files."""
    if folder.is_file():
        raise InputError(file_advice(folder))
    files, usual = _files_in(folder), LAYOUTS[library][1]
    weights = [path for path in files if path.name in usual][:1]
    weights = weights or [path for path in files if path.suffix in WEIGHT_SUFFIXES]
    if not weights and (unread := [path for path in files if path.suffix == ".pt"]):
        raise InputError(file_advice(unread[0]))
    if not weights:
        raise InputError(f"{folder} has no weights; it needs a file such as {usual[0]}")
    return weights


def file_advice(path: Path) -> str:
    """Explain what to write in place of the path of a weights file."""
    if path.suffix == ".pt":
        return f"{path}: {_PT_ADVICE}"
    return f"{path} is a file; name its folder, as in {LOCAL}{path.parent}"
