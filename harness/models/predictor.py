"""Classify images with a saved model and its backbone, exactly as the sweep did."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import ValidationError

import landa
from harness.embeddings.embedder import Embedder
from harness.embeddings.image_inputs import ImageInput, Images, as_list
from harness.embeddings.resolving import candidates
from harness.errors import InputError, Problems, suggest
from harness.models.card import About
from harness.models.ranking import UNCALIBRATED, Ranking
from harness.spec import user_methods
from harness.spec.cell import Compute
from harness.spec.loading import validate
from harness.spec.sweep_file import Backbone
from landa.arrays import Array

if TYPE_CHECKING:
    import pandas as pd


class Predictor:
    """A saved model with its backbone, which is loaded when an image first needs it."""

    def __init__(
        self,
        folder: Path,
        backbone: str | None = None,
        domain: str | None = None,
        method: str | None = None,
        cache: bool = False,
    ) -> None:
        """Load the model in `folder`.

        `backbone` is the new location of the model's backbone, if it has moved. `domain` is the
        domain of the images. `method` names a user-defined method, which may define the
        classifier's class. With `cache`, images are looked up in the embedding cache and added
        to it.
        """
        self._folder, self._backbone_location, self._uses_cache = folder, backbone, cache
        code = user_methods.load(method, Path()).name if method else None
        try:
            self.model = landa.load(folder)
        except (FileNotFoundError, NotADirectoryError) as error:
            raise InputError(
                f"{folder}: is not a saved model: it has no {Path(error.filename).name}; "
                "a sweep saves its models in runs/<sweep>/models/"
            ) from None
        except ValueError as error:
            raise InputError(str(error)) from None
        fitted = self.about.method.partition("@")[2] if code else None
        if code and fitted and not code.endswith(fitted):
            warnings.warn(f"{method} has been edited since {folder} was fitted", stacklevel=2)
        about = self.model.about
        domains: list[Any] = [*about.get("sources", ()), about.get("target")]
        if domain and all(domains) and domain not in domains:
            raise InputError(f"--domain {domain}: {suggest(domain, domains)}")
        domain = domain or about.get("target")
        self._domain_model = self.model.for_domain(domain) if domain else self.model

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, in the order of the columns of `predict_proba`."""
        return self.model.classes

    @property
    def labels(self) -> tuple[str, ...]:
        """The classes as the training data's folders or table spell them."""
        about = self.model.about
        return tuple(about.get("labels") or about.get("class_folders") or self.classes)

    @cached_property
    def about(self) -> About:
        try:
            if (about := About.model_validate(self.model.about)).backbone:
                return about
        except ValidationError:
            pass
        raise InputError(
            f"{self._folder}: was fitted on embeddings, and has no backbone for images; "
            "use landa.load(folder).predict(embeddings)"
        )

    @cached_property
    def backbone(self) -> Embedder:
        """The backbone that the model was fitted on, in the same precision if that is native."""
        about, problems = self.about, Problems()
        assert about.backbone
        given = about.backbone.model_dump() | (
            {"model": self._backbone_location} if self._backbone_location else {}
        )
        with problems.collect("the model's backbone (if it has moved, use --backbone): "):
            found = candidates(about.backbone, validate(Backbone, given, ""))
            checkpoint = next((c for c in found if c.fingerprint() == about.fingerprint), None)
            if not checkpoint:
                raise InputError(f"{given['model']} has other weights than the model was fitted on")
        problems.raise_if_any()
        assert checkpoint
        device = about.compute.device if torch.cuda.is_available() else "cpu"
        precision = about.compute.precision if _has_bfloat16(device) else "float32"
        compute = Compute(device=device, precision=precision)
        return Embedder(
            about.backbone.label, checkpoint, compute, self._uses_cache, about.pixel_range
        )

    def predict(
        self,
        inputs: Images | Array,
        *,
        top_k: int | None = None,
        min_probability: float | None = None,
    ) -> "pd.DataFrame":
        """Return a table with the `class`, `probability` and `label` of each image or embedding.

        `top_k` adds the most probable classes, as `class_1`, `probability_1` and so on. `class` and
        `label` are missing where `probability` is below `min_probability`.
        """
        import pandas as pd  # The command does not need it, and it is slow to import.

        ranking = Ranking(self.classes, self.labels, top_k, min_probability)
        if min_probability is not None and self.model.temperature is None:
            warnings.warn(f"min_probability: {UNCALIBRATED}", stacklevel=2)
        rows = [ranking.row(probabilities) for probabilities in self.predict_proba(inputs)]
        types = {c: "float32" if c.startswith("probability") else "str" for c in ranking.columns}
        return pd.DataFrame(rows, columns=ranking.columns).astype(types)

    def predict_proba(self, inputs: Images | Array) -> NDArray[np.float32]:
        """Return the class probabilities of images or of embeddings, (images, classes).

        An array of uint8 holds pixels, and an array of any other numbers holds embeddings.
        """
        if not (items := as_list(inputs)) or getattr(inputs, "shape", None) == (0, 0):
            return np.empty((0, len(self.classes)), np.float32)
        if all(map(_is_embedding, items)):
            is_matrix = len(items) == 1 and np.ndim(items[0]) == 2
            x = np.asarray(items[0] if is_matrix else items, np.float32)
            if x.ndim > 2 or x.shape[-1] != self.model.d:
                raise ValueError(
                    f"the embeddings should have the shape (n, {self.model.d}), not {x.shape}; "
                    "if these are pixels, convert them to uint8, from 0 to 255"
                )
            return self._domain_model.predict_proba(np.atleast_2d(x))
        return self._domain_model.predict_proba(self.backbone.embed_images(items))

    def classify(self, images: Sequence[ImageInput]) -> Iterator[NDArray[np.float32] | str]:
        """For each image in order, yield its class probabilities or why it cannot be read."""
        for x in self.backbone.embed_each(images):
            yield x if isinstance(x, str) else self._domain_model.predict_proba(x[None])[0]


def _is_embedding(item: Any) -> bool:
    """Whether `item` is a number, or an array or a nested list of numbers, other than uint8."""
    if isinstance(item, np.ndarray) and item.dtype != object:
        return item.dtype.kind in "fiu" and item.dtype != np.uint8
    if isinstance(item, list | tuple | np.ndarray):
        return all(map(_is_embedding, item))
    return isinstance(item, Real)


def _has_bfloat16(device: str) -> bool:
    """Whether the hardware has it. Emulated, it takes seven times as long as float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return any(has for name, has in torch.cpu.get_capabilities().items() if "bf16" in name)
