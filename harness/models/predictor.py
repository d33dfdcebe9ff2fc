"""Classify image files with a saved model and its backbone, exactly as the sweep did."""

import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import torch
from pydantic import ValidationError
from torch import Tensor

import landa
from harness.cluster.capacity import usable_cores
from harness.embeddings.checkpoints import candidates
from harness.embeddings.encoder import BATCH_SIZE, BaseEncoder
from harness.errors import InputError, Problems, suggest
from harness.models.card import About
from harness.planning import user_methods
from harness.schema.loading import validate
from harness.schema.sweep_file import Backbone
from landa.classifier import checked_probabilities

MAX_THREADS = 8


class Predictor:
    def __init__(
        self,
        folder: Path,
        backbone: str | None = None,
        domain: str | None = None,
        method: str | None = None,
    ) -> None:
        """Load the model in `folder`.

        `backbone` is the new location of the model's backbone, if it has moved. `domain` is the
        domain of the images. `method` names a user-defined method, which may define the
        classifier's class.
        """
        self._folder, self._backbone_location, self._domain = folder, backbone, domain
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
        if code and code.rpartition("@")[2] != self.about.method.rpartition("@")[2]:
            warnings.warn(f"{method} has been edited since {folder} was fitted", stacklevel=2)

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
    def encoder(self) -> BaseEncoder:
        about, problems = self.about, Problems()
        assert about.backbone
        domains = (*about.sources, about.target)
        if self._domain and self._domain not in domains:
            raise InputError(f"--domain {self._domain}: {suggest(self._domain, domains)}")
        given = about.backbone.model_dump() | (
            {"model": self._backbone_location} if self._backbone_location else {}
        )
        with problems.collect("the model's backbone (if it has moved, use --backbone): "):
            found = candidates(about.backbone, validate(Backbone, given, ""))
            checkpoint = next((c for c in found if c.fingerprint() == about.fingerprint), None)
            if not checkpoint:
                raise InputError(f"{given['model']} has other weights than the model was fitted on")
            device = about.compute.device if torch.cuda.is_available() else "cpu"
            encoder = checkpoint.loader(about.compute.model_copy(update={"device": device}))()
        problems.raise_if_any()
        return encoder

    def classify(self, images: Sequence[Path | bytes]) -> Iterator[Tensor | str]:
        """For each image in order, yield its class probabilities or why it cannot be read."""
        encoder, size = self.encoder, max(BATCH_SIZE.values())
        classifier = self.model.classifier.for_domain(self._domain or self.about.target)

        def classify_batch(start: int) -> list[Tensor | str]:
            contents, found = {}, dict[str, Tensor | str]()
            for index, image in enumerate(batch := images[start : start + size]):
                try:
                    contents[str(index)] = image if isinstance(image, bytes) else image.read_bytes()
                except OSError as error:
                    found[str(index)] = str(error.strerror)
            embedded = encoder(contents)
            if embedded.keys:
                x = torch.from_numpy(embedded.vectors)
                rows = checked_probabilities(classifier, x, len(self.model.classes))
                found |= zip(embedded.keys, rows, strict=True)
            found |= embedded.unreadable
            return [found[str(index)] for index in range(len(batch))]

        executor = ThreadPoolExecutor(min(usable_cores(), MAX_THREADS))
        try:
            for results in executor.map(classify_batch, range(0, len(images), size)):
                yield from results
        finally:
            executor.shutdown(cancel_futures=True)
