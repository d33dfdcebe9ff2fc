"""Adapt a saved model to image files, and write the result as a folder of the same kind."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.data.names import printable
from harness.errors import InputError, abridge
from harness.models.mlflow_files import mlflow_files
from harness.models.predictor import Predictor
from harness.schema.sweep_file import PIXELS
from harness.store.files import errors_with_path, write_atomically
from landa.model import read_card


@dataclass(frozen=True)
class Outcome:
    images: int  # not counting copies
    changed: int  # the images whose predicted class changed
    skipped: list[str]  # a line for each unreadable file
    cautions: list[str]


def adapt_saved_model(predictor: Predictor, paths: Sequence[Path], output: Path) -> Outcome:
    """Adapt the predictor's model to the images at `paths`, and save it in `output`."""
    about = predictor.about
    if about.backbone and about.backbone.model == PIXELS:
        raise InputError("this model was trained on pixels, and adaptation needs embeddings")
    _require_replaceable(output)
    found = list(zip(paths, predictor.backbone.embed_each(paths), strict=True))
    skipped = [f"{printable(str(path))}: skipped ({x})" for path, x in found if isinstance(x, str)]
    if len(skipped) == len(found):
        raise InputError(f"none of the images can be read: {abridge(skipped, 3)}")
    # A copy of an image adds no information. Sorting makes the order of the files irrelevant.
    x = np.unique(np.stack([x for _, x in found if not isinstance(x, str)]), axis=0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        adapted = predictor.model.adapt(x)
    with errors_with_path(output):
        adapted.save(output)
    for name, text in mlflow_files(about).items():
        write_atomically(output / name, text)
    changed = adapted.predict(x) != predictor.predict_proba(x).argmax(axis=1)
    return Outcome(len(x), int(changed.sum()), skipped, [str(one.message) for one in caught])


def _require_replaceable(output: Path) -> None:
    """Raise unless `output` is new, is an empty folder, or holds an earlier adapted model."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if not output.exists() or not any(output.iterdir()):
            return
        if "adapted_images" in read_card(output)["about"]:
            return
    raise InputError(f"{output}: exists, and is not an adapted model; give another --output")
