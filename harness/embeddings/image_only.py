"""The harness's interface to timm: locating a model's weights and computing its pooled features."""

from collections.abc import Mapping
from typing import Any

import timm
from timm.data.config import resolve_model_data_config
from timm.data.transforms_factory import create_transform
from torch import Tensor

from harness.embeddings.encoder import BaseEncoder, Files, unpacked
from harness.errors import InputError, suggest
from harness.spec.cell import Compute


def repository(name: str) -> str:
    """Return a timm model's hub repository. A name without a tag gets the default weights."""
    known = timm.list_pretrained()
    if name in known or name in {tagged.partition(".")[0] for tagged in known}:
        config = timm.get_pretrained_cfg(name)
        if config and config.hf_hub_id:
            return str(config.hf_hub_id)
    raise InputError(f"timm has no pretrained {name}; {suggest(name, known)}")


class Encoder(BaseEncoder):
    """A timm model, which embeds images only."""

    def __init__(self, files: Files, options: Mapping[str, Any], compute: Compute) -> None:
        with unpacked(files, "timm") as folder:
            self._model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
        config = resolve_model_data_config(self._model)
        if options.get("image_resize_mode") == "squash":
            config |= {"crop_mode": "squash", "crop_pct": 1.0}
        super().__init__(self._model, create_transform(**config), compute)

    def encode_image(self, batch: Tensor) -> Tensor:
        return self._model(batch)
