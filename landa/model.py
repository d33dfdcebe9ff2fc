"""A fitted classifier with all that is needed to use it, and the folder that it is saved as."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from landa import weights
from landa.arrays import Array, as_embeddings
from landa.classifier import Classifier

FORMAT = 1
CARD, WEIGHTS = "model.json", "weights.safetensors"


@dataclass(frozen=True)
class Model:
    """Takes embeddings (images, d) of any length, and answers NumPy with NumPy."""

    classifier: Classifier
    classes: tuple[str, ...]  # a label is a place in this
    d: int
    about: Mapping[str, Any] = field(default_factory=dict)  # how it was made, as JSON values
    device: torch.device | str = "cpu"  # where the classifier is

    def predict_proba(self, x: Array) -> Array:
        """Class probabilities, (images, classes)."""
        return _like(x, self.classifier.predict_proba(self._embeddings(x)))

    def predict(self, x: Array) -> Array:
        """The label of each image's most probable class."""
        return _like(x, self.classifier.predict(self._embeddings(x)))

    def save(self, folder: str | Path) -> None:
        """Write model.json and weights.safetensors, in place of any that are there."""
        write(folder, weights.dumps(self.classifier), self.classes, self.d, self.about)

    def _embeddings(self, x: Array) -> Tensor:
        return as_embeddings(x, "the embeddings", self.d).to(self.device)


def write(
    folder: str | Path, content: bytes, classes: Sequence[str], d: int, about: Mapping[str, Any]
) -> None:
    """A model whose classifier is already the `content` that `weights.dumps` gives."""
    card = {
        "format": FORMAT,
        "classes": classes,
        "d": d,
        "weights_sha256": hashlib.sha256(content).hexdigest(),
        "about": about,
    }
    text = json.dumps(card, indent=1, default=lambda array: array.tolist())  # NumPy's numbers
    files = {WEIGHTS: content, CARD: text.encode()}
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, data in files.items():  # both first, so that a full disk spoils no saved model
        Path(folder, f".{name}").write_bytes(data)
    for name in files:
        Path(folder, f".{name}").replace(Path(folder, name))


def load(folder: str | Path, device: str | torch.device = "cpu") -> Model:
    """A model that `Model.save` or a sweep wrote."""
    try:
        card = json.loads(Path(folder, CARD).read_bytes())
        if card["format"] > FORMAT:
            raise ValueError(f"has format {card['format']}, from a newer landa; upgrade to read it")
        content = Path(folder, WEIGHTS).read_bytes()
        if hashlib.sha256(content).hexdigest() != card["weights_sha256"]:
            raise ValueError(f"{WEIGHTS} is damaged, or is another model's")
        classifier = weights.loads(content, device)
        return Model(classifier, tuple(card["classes"]), card["d"], card["about"], device)
    except (LookupError, TypeError, json.JSONDecodeError, UnicodeError):
        raise ValueError(f"{folder}: {CARD} is damaged, or is not a landa model's") from None
    except ValueError as error:
        raise ValueError(f"{folder}: {error}") from None


def _like(given: Array, answer: Tensor) -> Array:
    return answer.to(given.device) if isinstance(given, Tensor) else answer.cpu().numpy()
