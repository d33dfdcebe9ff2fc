"""A fitted classifier with its metadata, and how it is saved to and loaded from a folder."""

import hashlib
import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from landa import mixture, weights
from landa.arrays import Array, as_embeddings
from landa.calibration import with_temperature
from landa.classifier import Classifier, checked_predictions, checked_probabilities

FORMAT = 2
CARD, WEIGHTS = "model.json", "weights.safetensors"
_DAMAGED_CARD = f"{CARD} is damaged, or is not a landa model file"


@dataclass(frozen=True)
class Model:
    """A fitted classifier with its class names and metadata.

    It takes embeddings, (images, d), which need not be normalised. NumPy input gives NumPy output.
    """

    classifier: Classifier
    classes: tuple[str, ...]  # class names, indexed by label
    d: int
    about: Mapping[str, Any] = field(default_factory=dict)  # how it was trained, as JSON values
    device: torch.device | str = "cpu"  # the device that holds the classifier
    temperature: float | None = None  # calibrates the probabilities; None if they are uncalibrated

    def predict_proba(self, x: Array) -> Array:
        """Class probabilities, (images, classes)."""
        found = checked_probabilities(self.classifier, self._embeddings(x), len(self.classes))
        return _match_input(x, with_temperature(found, self.temperature or 1))

    def predict(self, x: Array) -> Array:
        """The label of each image's most probable class."""
        found = checked_predictions(self.classifier, self._embeddings(x), len(self.classes))
        return _match_input(x, found)

    def for_domain(self, name: str) -> "Model":
        """Return the model for images of the named domain. Most methods use one for all domains."""
        return replace(self, classifier=self.classifier.for_domain(name))

    def adapt(self, x: Array) -> "Model":
        """Return a copy that is adapted to unlabelled embeddings of the target.

        Copies of an embedding count once. Where the images cannot support an adaptation, the
        result falls back towards the original model. Warn if it does, or if it replaces an earlier
        adaptation.
        """
        domain, temperature = self.about.get("target"), self.temperature or 1
        x = self._embeddings(x)
        x = x[mixture.earlier_copies(x) == 0]
        given = (self.classifier, x, len(self.classes), domain)
        adapted = mixture.adapt(*given, temperature=temperature)
        cautions = mixture.cautions(adapted)
        if adapted.prior is not self.classifier:
            cautions.append("This replaces the model's earlier adaptation, so give all the images.")
        for caution in cautions:
            warnings.warn(caution, stacklevel=2)
        return replace(self, classifier=adapted, about={**self.about, "adapted_images": len(x)})

    def save(self, folder: str | Path) -> None:
        """Write model.json and weights.safetensors to `folder`, replacing any existing ones."""
        content = weights.dumps(self.classifier)
        write(folder, content, self.classes, self.d, self.about, self.temperature)

    def _embeddings(self, x: Array) -> Tensor:
        return as_embeddings(x, "the embeddings", self.d).to(self.device)


def write(
    folder: str | Path,
    content: bytes,
    classes: Sequence[str],
    d: int,
    about: Mapping[str, Any],
    temperature: float | None = None,
) -> None:
    """Save a model whose classifier has already been serialised to `content` by `weights.dumps`."""
    card = {
        "format": FORMAT,
        "classes": classes,
        "d": d,
        "temperature": temperature,
        "weights_sha256": hashlib.sha256(content).hexdigest(),
        "about": about,
    }
    text = json.dumps(card, default=lambda array: array.tolist())  # handles NumPy scalars
    card = json.loads(text)
    text = json.dumps(card | {"checksum": _checksum(card)}, indent=1)
    files = {WEIGHTS: content, CARD: text.encode()}
    Path(folder).mkdir(parents=True, exist_ok=True)
    # Write both files before renaming either, so that a full disk cannot corrupt a saved model.
    for name, data in files.items():
        Path(folder, f".{name}").write_bytes(data)
    for name in files:
        Path(folder, f".{name}").replace(Path(folder, name))


def load(folder: str | Path, device: str | torch.device = "cpu") -> Model:
    """Load a model that was saved by `Model.save` or by a sweep."""
    card = read_card(folder)
    try:
        content = Path(folder, WEIGHTS).read_bytes()
        if hashlib.sha256(content).hexdigest() != card["weights_sha256"]:
            raise ValueError(f"{WEIGHTS} is damaged, or belongs to another model")
        classifier = weights.loads(content, device)
        classes, temperature = tuple(card["classes"]), card.get("temperature")
        return Model(classifier, classes, card["d"], card["about"], device, temperature)
    except (LookupError, TypeError):
        raise ValueError(f"{folder}: {_DAMAGED_CARD}") from None
    except ValueError as error:
        raise ValueError(f"{folder}: {error}") from None


def read_card(folder: str | Path) -> dict[str, Any]:
    """Return the content of a model's model.json. Raise ValueError if it is damaged or too new."""
    try:
        card = json.loads(Path(folder, CARD).read_bytes())
        version, checksum = card["format"], card.pop("checksum", None)
        too_new = version > FORMAT
    except (LookupError, TypeError, ValueError):
        raise ValueError(f"{folder}: {_DAMAGED_CARD}") from None
    intact = checksum == _checksum(card)
    if too_new and (intact or not checksum):
        raise ValueError(f"{folder}: has format {version}, from a newer landa; upgrade to read it")
    if (checksum or version != 1) and not intact:  # Format 1 has no checksum.
        raise ValueError(f"{folder}: {CARD} is damaged, or was edited: its checksum does not match")
    return card


def _checksum(card: Mapping[str, Any]) -> str:
    """Hash the card's values, so that only its layout may change."""
    return hashlib.sha256(json.dumps(card, sort_keys=True).encode()).hexdigest()[:16]


def _match_input(given: Array, result: Tensor) -> Array:
    return result.to(given.device) if isinstance(given, Tensor) else result.cpu().numpy()
