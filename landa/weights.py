"""A classifier as the bytes of a safetensors file. Reading one imports nothing and runs nothing."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any

import torch
from torch import Tensor

from landa.classifier import Classifier
from landa.training.augmenters import Augmenters

STRUCTURE = "structure"  # the tensor that holds, as JSON, how the others make a classifier
_RECORDS = {field.name for field in fields(Classifier)}  # of training, and not needed to predict


def dumps(classifier: Classifier) -> bytes:
    from safetensors.torch import save  # Fitting needs only torch and POT.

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
            case Classifier() if _is_made_of_its_fields(type(value)):
                own = {f.name: getattr(value, f.name) for f in fields(value) if f.init}
                parts = {name: part for name, part in own.items() if name not in _RECORDS}
                return {"classifier": _kind(type(value)), "fields": describe(parts)}
        raise ValueError(
            f"a {type(value).__name__} cannot be saved; a classifier must be a dataclass of "
            "tensors, numbers, strings, other classifiers, and lists and dicts of those"
        )

    structure = bytearray(json.dumps(describe(classifier)).encode())
    return save(tensors | {STRUCTURE: torch.frombuffer(structure, dtype=torch.uint8)})


def loads(content: bytes, device: str | torch.device = "cpu") -> Classifier:
    from safetensors.torch import load

    tensors = load(content)
    kinds = {_kind(kind): kind for kind in _descendants(Classifier)}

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


def _is_made_of_its_fields(kind: type) -> bool:
    """Not if it has an `__init__` of its own, although it inherits a dataclass's fields."""
    maker = next(parent for parent in kind.__mro__ if "__init__" in vars(parent))
    return "__dataclass_fields__" in vars(maker)


def _hashable(key: Any) -> Any:
    return tuple(map(_hashable, key)) if isinstance(key, list) else key


def _kind(kind: type[Classifier]) -> str:
    """Without the module, so that a class can move. A user's class cannot shadow one of ours."""
    return kind.__name__ if kind.__module__.startswith("landa.") else f"own:{kind.__name__}"


def _descendants(kind: type[Any]) -> Iterator[type[Classifier]]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)
