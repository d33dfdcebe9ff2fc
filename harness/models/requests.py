"""Reading the images of a request to a model that MLflow has loaded or serves."""

import base64
import os
import re
import traceback
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.data.image_files import UnreadableError, opened
from harness.embeddings.image_inputs import as_list

# This is a variable and not a key of `model_config`, which an older model's MLmodel would ignore.
IMAGE_FOLDER = "LANDA_IMAGE_FOLDER"
_DATA_URL = re.compile(r"data:[\w/+.-]*;base64,")  # RFC 2397
_BASE64 = re.compile(r"[A-Za-z0-9+/_\r\n-]+=*\s*")
LONGEST_PATH = 4096


def is_served() -> bool:
    """Whether this call comes from MLflow's scoring server, or from MLServer.

    MLflow loads and calls a model in the same way in a server and in a user's own program, so only
    the callers tell them apart.
    """
    for frame, _ in traceback.walk_stack(None):
        module = frame.f_globals.get("__name__", "")
        is_scoring = module.startswith("mlflow.pyfunc.scoring_server")
        # `mlflow models predict` runs the user's own input through that module's `_predict`.
        if module.startswith("mlserver") or (is_scoring and frame.f_code.co_name != "_predict"):
            return True
    return False


def path_within(folder: str, given: str | os.PathLike[str]) -> Path:
    """Return the file at a path from `folder`. Raise if `..` or a symbolic link leads out of it."""
    top = Path(folder).expanduser().resolve()
    if not (path := Path(os.path.realpath(top / given))).is_relative_to(top):
        raise ValueError(f"{str(given)[:300]} is outside {IMAGE_FOLDER}")
    return path


def inputs_of(given: Any, d: int) -> list[Any]:
    """List the images or embeddings in any of the containers that MLflow passes to a model."""
    if isinstance(given, Mapping):
        if len(given) != 1:
            raise ValueError(f"the input should have one key, not {len(given)}")
        [given] = given.values()
    if isinstance(given, list) and given and all(isinstance(row, Mapping) for row in given):
        given = pd.DataFrame(given)
    if isinstance(given, pd.DataFrame):
        given = list(given.iloc[:, 0]) if given.shape[1] == 1 else given.to_numpy()
    if (numbers := _numbers(given)) is None:
        return [image for item in as_list(given) for image in _images_in(item)]
    if numbers.ndim == 2 and numbers.shape[1] == d:
        return [numbers]
    # A last axis of up to 4 holds the channels of one image. Otherwise there are several.
    is_batch = numbers.ndim > 3 or (numbers.ndim == 3 and numbers.shape[2] > 4)
    return [_as_pixels(item) for item in (numbers if is_batch else [numbers])]


def _images_in(item: Any) -> list[Any]:
    """Return one input as a list of one, or the cells of a table's row."""
    if isinstance(item, str):
        return [_from_text(item)]
    if (numbers := _numbers(item)) is not None:
        return [_as_pixels(numbers)]
    is_row = isinstance(item, list | tuple | np.ndarray)
    return [image for cell in item for image in _images_in(cell)] if is_row else [item]


def _numbers(item: Any) -> NDArray[Any] | None:
    """Return an array, or nested lists of one shape, as an array of numbers. Otherwise None."""
    if isinstance(item, np.ndarray) and item.dtype != object:
        return item if item.dtype.kind in "fiu" and item.size else None
    if not isinstance(item, list | tuple | np.ndarray) or not len(item):
        return None
    if all(isinstance(cell, int | float | np.number) for cell in item):
        return np.array(list(item))
    parts = [part for part in map(_numbers, item) if part is not None]
    is_regular = len(parts) == len(item) and len({part.shape for part in parts}) == 1
    return np.stack(parts) if is_regular else None


def _as_pixels(numbers: NDArray[Any]) -> NDArray[Any]:
    """Convert a grid of whole numbers from 0 to 255 to pixels, because JSON has no uint8."""
    is_image = numbers.ndim > 1 and ((numbers >= 0) & (numbers <= 255) & (numbers % 1 == 0)).all()
    return numbers.astype(np.uint8) if is_image else numbers


def _from_text(text: str) -> str | bytes:
    """Decode a data URL, or the plain base64 of an image file. Any other text is a path."""
    if prefix := _DATA_URL.match(text):
        return base64.urlsafe_b64decode(text[prefix.end() :] + "==")
    if not _BASE64.fullmatch(text):
        return text
    # A path can be valid base64 too, and the base64 of a JPEG file starts with a slash.
    with suppress(ValueError, UnreadableError):
        content = base64.urlsafe_b64decode(text + "==")
        with nullcontext() if len(text) > LONGEST_PATH else opened(content):
            return content
    return text
