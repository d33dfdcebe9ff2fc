"""Serialisation of classifiers as safetensors. Loading never imports or runs code from a file."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any

import torch
from torch import Tensor

from landa.classifier import Classifier
from landa.training.augmenters import Augmenters

STRUCTURE = "structure"  # a tensor of JSON bytes that says how to assemble the other tensors
# Fields that record the training and are not needed for prediction.
_TRAINING_FIELDS = {field.name for field in fields(Classifier)}


def dumps(classifier: Classifier) -> bytes:
    """Serialise `classifier` to the bytes of a safetensors file."""
    from safetensors.torch import save  # Imported here so that fitting needs only torch and POT.

    tensors: dict[str, Tensor] = {}

    def describe(value: Any) -> Any:
        match value:
            case None | bool() | int() | float() | str():
                return value
            case Tensor():
                tensors[name := str(len(tensors))] = value.detach().cpu().contiguous().clone()
                return {"tensor": name}
            case list() | tuple():
                return [describe(item) for item in value]
            case Mapping():
                return {"mapping": describe(list(value.items()))}
            case Augmenters():
                return {"augmenters": describe(value.state_dict())}
            case Classifier() if _has_dataclass_init(type(value)):
                init_fields = {f.name: getattr(value, f.name) for f in fields(value) if f.init}
                parts = {
                    name: part for name, part in init_fields.items() if name not in _TRAINING_FIELDS
                }
                return {"classifier": _saved_name(type(value)), "fields": describe(parts)}
        raise ValueError(
            f"a {type(value).__name__} cannot be saved; a classifier must be a dataclass of "
            "tensors, numbers, strings, other classifiers, and lists and dicts of those"
        )

    structure = bytearray(json.dumps(describe(classifier)).encode())
    return save(tensors | {STRUCTURE: torch.frombuffer(structure, dtype=torch.uint8)})


def loads(content: bytes, device: str | torch.device = "cpu") -> Classifier:
    """Rebuild a classifier on `device` from the bytes that `dumps` returned."""
    from safetensors.torch import load

    tensors = load(content)
    kinds = {_saved_name(kind): kind for kind in _subclasses(Classifier)}

    def build(node: Any) -> Any:
        match node:
            case list():
                return [build(item) for item in node]
            case {"tensor": name}:
                return tensors[name].to(device, copy=True)
            case {"mapping": pairs}:
                return {_hashable(key): value for key, value in build(pairs)}
            case {"augmenters": state}:
                augmenters = Augmenters(1, 1, 1, torch.Generator())
                for name, weight in build(state).items():
                    augmenters.get_parameter(name).data = weight
                return augmenters.requires_grad_(False)
            case {"classifier": kind, "fields": parts} if kind in kinds:
                return kinds[kind](**build(parts))
            case {"classifier": kind}:
                raise ValueError(
                    f"its classifier is a {kind.removeprefix('own:')}, which is not landa's; "
                    "import the code that defines it first, as --method does for harness.predict"
                )
        return node

    return build(json.loads(bytes(tensors[STRUCTURE].tolist())))


def needs_own_code(content: bytes) -> bool:
    """Whether the classifier that `dumps` turned into `content` has a class of the user's."""
    from safetensors.torch import load

    return b'"classifier": "own:' in bytes(load(content)[STRUCTURE].tolist())


def _has_dataclass_init(kind: type) -> bool:
    """Whether `__init__` comes from a dataclass, not from a subclass that defines its own."""
    owner = next(parent for parent in kind.__mro__ if "__init__" in vars(parent))
    return "__dataclass_fields__" in vars(owner)


def _hashable(key: Any) -> Any:
    return tuple(map(_hashable, key)) if isinstance(key, list) else key


def _saved_name(kind: type[Classifier]) -> str:
    """Return the name under which a classifier class is saved.

    The name omits the module, so that a class can move. A user's class gets a prefix, so that it
    cannot shadow a built-in one.
    """
    return kind.__name__ if kind.__module__.startswith("landa.") else f"own:{kind.__name__}"


def _subclasses(kind: type[Any]) -> Iterator[type[Classifier]]:
    for child in kind.__subclasses__():
        yield child
        yield from _subclasses(child)
