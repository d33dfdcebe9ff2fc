"""Adapt a saved model to image files, and write the result as a folder of the same kind."""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harness.errors import InputError, abridge
from harness.models.mlflow_files import add_mlflow_files
from harness.models.predictor import Predictor
from harness.spec.names import printable
from harness.spec.sweep_file import PIXELS
from harness.store.files import errors_with_path
from harness.store.versions import installed_versions
from landa import weights
from landa.model import WEIGHTS, Model, load


@dataclass(frozen=True)
class Outcome:
    folder: Path
    images: int  # not counting copies
    changed: int  # the images whose predicted class changed
    support: float  # from 0, for no adaptation, to 1
    skipped: list[str]  # a line for each unreadable file
    cautions: list[str]


def adapt_saved_model(
    predictor: Predictor, paths: Sequence[Path], folders: Iterable[Path]
) -> Outcome:
    """Adapt the predictor's model to the images at `paths`, and save it.

    It goes into the first of `folders` that is empty or has this very model. None is replaced.
    """
    about = predictor.about
    if about.backbone and about.backbone.model == PIXELS:
        raise InputError("this model was trained on pixels, and adaptation needs embeddings")
    found = list(zip(paths, predictor.backbone.embed_each(paths), strict=True))
    skipped = [f"{printable(str(path))}: skipped ({x})" for path, x in found if isinstance(x, str)]
    if len(skipped) == len(found):
        raise InputError(f"none of the images can be read: {abridge(skipped, 3)}")
    # A copy of an image adds no information. Sorting makes the order of the files irrelevant.
    x = np.unique(np.stack([x for _, x in found if not isinstance(x, str)]), axis=0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        adapted = predictor.model.adapt(x)
    for output in folders:
        if is_unused(output):
            with errors_with_path(output):
                adapted.save(output)
            break
        if _holds(output, adapted):
            break
    else:
        raise InputError(f"{output}: has another model, which is kept; give another --output")
    add_mlflow_files(output, installed_versions())
    changed = adapted.predict(x) != predictor.predict_proba(x).argmax(axis=1)
    support, cautions = adapted.classifier.diagnostics["support"], [str(w.message) for w in caught]
    return Outcome(output, len(x), int(changed.sum()), support, skipped, cautions)


def is_unused(folder: Path) -> bool:
    """Whether a folder is new or empty."""
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def _holds(folder: Path, model: Model) -> bool:
    with suppress(OSError, ValueError):
        saved = load(folder)
        is_alike = replace(saved, classifier=model.classifier) == model
        return is_alike and (folder / WEIGHTS).read_bytes() == weights.dumps(model.classifier)
    return False
