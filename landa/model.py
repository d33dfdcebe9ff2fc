"""A fitted classifier with its metadata, and how it is saved to and loaded from a folder."""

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
    """A fitted classifier with its class names and metadata.

    It takes embeddings, (images, d), which need not be normalised. NumPy input gives NumPy output.
    """

    classifier: Classifier
    classes: tuple[str, ...]  # class names, indexed by label
    d: int
    about: Mapping[str, Any] = field(default_factory=dict)  # how it was trained, as JSON values
    device: torch.device | str = "cpu"  # the device that holds the classifier

    def predict_proba(self, x: Array) -> Array:
        """Class probabilities, (images, classes)."""
        return _match_input(x, self.classifier.predict_proba(self._embeddings(x)))

    def predict(self, x: Array) -> Array:
        """The label of each image's most probable class."""
        return _match_input(x, self.classifier.predict(self._embeddings(x)))

    def save(self, folder: str | Path) -> None:
        """Write model.json and weights.safetensors to `folder`, replacing any existing ones."""
        write(folder, weights.dumps(self.classifier), self.classes, self.d, self.about)

    def _embeddings(self, x: Array) -> Tensor:
        return as_embeddings(x, "the embeddings", self.d).to(self.device)


def write(
    folder: str | Path, content: bytes, classes: Sequence[str], d: int, about: Mapping[str, Any]
) -> None:
    """Save a model whose classifier has already been serialised to `content` by `weights.dumps`."""
    card = {
        "format": FORMAT,
        "classes": classes,
        "d": d,
        "weights_sha256": hashlib.sha256(content).hexdigest(),
        "about": about,
    }
    text = json.dumps(card, indent=1, default=lambda array: array.tolist())  # handles NumPy scalars
    files = {WEIGHTS: content, CARD: text.encode()}
    Path(folder).mkdir(parents=True, exist_ok=True)
    # Write both files before renaming either, so that a full disk cannot corrupt a saved model.
    for name, data in files.items():
        Path(folder, f".{name}").write_bytes(data)
    for name in files:
        Path(folder, f".{name}").replace(Path(folder, name))


def load(folder: str | Path, device: str | torch.device = "cpu") -> Model:
    """Load a model that was saved by `Model.save` or by a sweep."""
    try:
        card = json.loads(Path(folder, CARD).read_bytes())
        if card["format"] > FORMAT:
            raise ValueError(f"has format {card['format']}, from a newer landa; upgrade to read it")
        content = Path(folder, WEIGHTS).read_bytes()
        if hashlib.sha256(content).hexdigest() != card["weights_sha256"]:
            raise ValueError(f"{WEIGHTS} is damaged, or belongs to another model")
        classifier = weights.loads(content, device)
        return Model(classifier, tuple(card["classes"]), card["d"], card["about"], device)
    except (LookupError, TypeError, json.JSONDecodeError, UnicodeError):
        raise ValueError(f"{folder}: {CARD} is damaged, or is not a landa model file") from None
    except ValueError as error:
        raise ValueError(f"{folder}: {error}") from None


def _match_input(given: Array, result: Tensor) -> Array:
    return result.to(given.device) if isinstance(given, Tensor) else result.cpu().numpy()
