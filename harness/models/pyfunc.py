"""MLflow's loader for saved models. Their MLmodel files name this module, so do not rename it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from harness.errors import InputError
from harness.models.predictor import Predictor
from harness.models.requests import IMAGE_FOLDER, inputs_of, is_served, path_within


class _PyfuncModel:
    def __init__(self, predictor: Predictor, allow_paths: bool = True) -> None:
        self._predictor, self._allow_paths = predictor, allow_paths

    def predict(self, given: Any, params: Any = None) -> pd.DataFrame:
        """Classify images, as paths, bytes, base64, PIL images or pixels, or embeddings."""
        items = inputs_of(given, self._predictor.model.d)
        if any(isinstance(item, str | os.PathLike) for item in items):
            items = self._with_allowed_paths(items)
        return self._predictor.predict(items)

    def _with_allowed_paths(self, items: list[Any]) -> list[Any]:
        """Raise unless the paths may be opened. A client must not choose what a server reads."""
        advice = "send each image's content, in base64 or as a data URL"
        if not self._allow_paths:
            raise ValueError(f"allow_paths is false, so {advice}")
        if folder := os.environ.get(IMAGE_FOLDER):
            return [
                path_within(folder, i) if isinstance(i, str | os.PathLike) else i for i in items
            ]
        if is_served():
            raise ValueError(f"this server takes no paths, as {IMAGE_FOLDER} is not set; {advice}")
        return items


def _load_pyfunc(folder: str, model_config: Mapping[str, Any] | None = None) -> _PyfuncModel:
    config = model_config or {}
    if not isinstance(allow_paths := config.get("allow_paths", True), bool):
        raise ValueError(f"allow_paths should be true or false, not {allow_paths!r}")
    options = {name: config.get(name) for name in ("backbone", "domain", "method")}
    # A server sees new images without end, so it does not use the embedding cache.
    predictor = Predictor(Path(folder), **options, cache=False)
    if is_served():  # Load the backbone now, or the first request could time out.
        with suppress(InputError):  # Without one, embeddings are still classified.
            predictor.backbone.embed_images([Image.new("RGB", (64, 64))])
    return _PyfuncModel(predictor, allow_paths)
