"""MLflow's loader for saved models. Their MLmodel files name this module, so do not rename it."""

import base64
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.embeddings.image_inputs import as_list
from harness.models.predictor import Predictor

# JSON cannot hold bytes, so a request carries an image file as a data URL (RFC 2397).
_DATA_URL = re.compile(r"data:[\w/+.-]*;base64,")


class _PyfuncModel:
    def __init__(self, predictor: Predictor, allow_paths: bool = True) -> None:
        self._predictor, self._allow_paths = predictor, allow_paths

    def predict(self, given: Any, params: Any = None) -> pd.DataFrame:
        """Classify images, as paths, bytes, data URLs, PIL images or pixels, or embeddings."""
        items = [_from_data_url(item) for item in _items(given)]
        if not self._allow_paths and any(isinstance(item, str | os.PathLike) for item in items):
            raise ValueError("allow_paths is false, so send each image's content as a data URL")
        return self._predictor.predict(items)


def _items(given: Any) -> list[Any]:
    """List the images or embeddings in any of the containers that MLflow passes to a model."""
    if isinstance(given, Mapping):
        if len(given) != 1:
            raise ValueError(f"the input should have one key, not {len(given)}")
        [given] = given.values()
    if isinstance(given, list) and given and all(isinstance(row, Mapping) for row in given):
        given = pd.DataFrame(given)
    if isinstance(given, pd.DataFrame):
        given = given.to_numpy()
    # A table of images, or a nested list of them, is read row by row.
    items = as_list(given)
    return [cell for item in items for cell in (item if _is_row_of_images(item) else [item])]


def _is_row_of_images(item: Any) -> bool:
    is_row = isinstance(item, list | tuple) or (
        isinstance(item, np.ndarray) and item.dtype.kind in "OSU"
    )
    return is_row and not any(isinstance(cell, int | float | np.number) for cell in item)


def _from_data_url(item: Any) -> Any:
    if isinstance(item, str) and (prefix := _DATA_URL.match(item)):
        return base64.b64decode(item[prefix.end() :])
    return item


def _load_pyfunc(folder: str, model_config: Mapping[str, Any] | None = None) -> _PyfuncModel:
    config = model_config or {}
    if not isinstance(allow_paths := config.get("allow_paths", True), bool):
        raise ValueError(f"allow_paths should be true or false, not {allow_paths!r}")
    options = {name: config.get(name) for name in ("backbone", "domain", "method")}
    # A server sees new images without end, so it does not use the embedding cache.
    return _PyfuncModel(Predictor(Path(folder), **options, cache=False), allow_paths)
