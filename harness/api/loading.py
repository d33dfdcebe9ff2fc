"""Loading a backbone or a saved model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.embeddings.embedder import Embedder
from harness.embeddings.resolving import resolve
from harness.errors import InputError, suggest
from harness.execution.hardware import resolve_compute
from harness.execution.local import LocalBackend
from harness.models.predictor import Predictor
from harness.spec.dataset import Dataset
from harness.spec.loading import validate
from harness.spec.sweep_file import Backbone

DEVICES, PRECISIONS = ("auto", "cpu", "cuda"), ("auto", "float32", "bfloat16")


def load_backbone(
    backbone: str | Mapping[str, Any],
    *,
    device: str = "auto",
    precision: str = "auto",
    cache: bool = True,
    pixel_range: Sequence[float] | None = None,
) -> Embedder:
    """Return a backbone that embeds images and texts, downloading its weights if necessary.

    `backbone`, `device`, `precision` and `pixel_range` take the values that they take in a sweep
    file. With `cache`, embeddings are looked up in the embedding cache and added to it.
    """
    for name, value, known in (("device", device, DEVICES), ("precision", precision, PRECISIONS)):
        if value not in known:
            raise InputError(f"{name}: cannot be {value}; {suggest(str(value), known)}")
    spec = validate(Backbone, backbone, "backbone: ")
    ends = validate(Dataset, {"name": "images", "pixel_range": pixel_range}, "").pixel_range
    checkpoint = resolve(spec)
    compute = resolve_compute(backend := LocalBackend(), device, precision)
    return Embedder(spec.label, checkpoint, compute, cache, ends, backend.gpu_for(compute))


def load_model(
    folder: str | Path,
    *,
    backbone: str | None = None,
    domain: str | None = None,
    method: str | None = None,
    cache: bool = False,
) -> Predictor:
    """Load a saved model, to classify images or embeddings.

    `backbone`, `domain` and `method` are the options of `python -m harness.predict`. With `cache`,
    images are looked up in the embedding cache and added to it.
    """
    return Predictor(Path(folder).expanduser(), backbone, domain, method, cache)
