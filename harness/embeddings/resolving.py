"""Resolving a backbone's name to local model files, downloading them if necessary."""

import re
from collections.abc import Iterator
from pathlib import Path

from harness import demo
from harness.embeddings.checkpoints import ALIASES, DEMO, Checkpoint
from harness.embeddings.model_downloads import cached_checkpoint, download, from_tag, parse_tag
from harness.embeddings.model_folders import (
    LAYOUTS,
    WEIGHT_SUFFIXES,
    from_folder,
    library_of,
    model_config,
    weights_in,
)
from harness.errors import InputError
from harness.spec.fields import HUB
from harness.spec.sweep_file import LOCAL, PIXELS, TIMM, Backbone


def resolve(backbone: Backbone) -> Checkpoint:
    """Return a backbone's checkpoint, downloading it if necessary."""
    if backbone.model == DEMO:
        checkpoint = from_folder(demo.MODEL_FOLDER, "open_clip")
    elif backbone.model == PIXELS:
        checkpoint = Checkpoint(files={}, architecture=PIXELS)
    elif backbone.copy_of and (weights := _bare_weights(backbone)):
        checkpoint = from_tag(ALIASES[backbone.copy_of], weights)
    elif backbone.folder:
        checkpoint = from_folder(backbone.folder, library_of(backbone.model))
    else:
        checkpoint = download(ALIASES.get(backbone.model, backbone.model))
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
        parse_tag(model)


def candidates(original: Backbone, now: Backbone) -> Iterator[Checkpoint]:
    """Yield the checkpoints at the location `now` that might be the backbone `original`.

    If `original` is an open_clip tag, a folder needs to contain only its weights.
    """
    model = ALIASES.get(original.model, original.model)
    if now.folder and model != DEMO and not model.startswith((HUB, LOCAL, TIMM)):
        for path in sorted(now.folder.glob("*")):
            if path.suffix in (*WEIGHT_SUFFIXES, ".pt"):
                yield _with_resize_mode(from_tag(model, path), original)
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
    weights = weights_in(folder, "open_clip")
    if len(weights) > 1:
        raise InputError(f"{folder} has several weight files; keep only that of {backbone.copy_of}")
    return weights[0]


def _with_quick_gelu(checkpoint: Checkpoint) -> Checkpoint:
    """Force the activation of OpenAI's models, which open_clip's plain configurations lack."""
    config = checkpoint.files.get(LAYOUTS["open_clip"][0])
    if not config or model_config(config).get("quick_gelu"):
        return checkpoint  # with its fingerprint unchanged
    options = checkpoint.options | {"force_quick_gelu": True}
    return checkpoint.model_copy(update={"options": options})


def _with_resize_mode(checkpoint: Checkpoint, backbone: Backbone) -> Checkpoint:
    if backbone.resize == "squash":
        options = checkpoint.options | {"image_resize_mode": "squash"}
        return checkpoint.model_copy(update={"options": options})
    return checkpoint


def is_downloaded(backbone: Backbone) -> bool:
    """Whether `resolve` is known to need no download."""
    local = backbone.model in (DEMO, PIXELS) or backbone.folder
    return bool(local or cached_checkpoint(ALIASES.get(backbone.model, backbone.model)))
