"""The parts of a split, and the names that folders and tables give them."""

import re
from typing import Literal, cast

from harness.data.names import normalise_name

Part = Literal["train", "validation", "test"]
# `trainval` repeats train and validation, and `full` repeats some or all of the other parts.
Kind = Literal["train", "validation", "test", "trainval", "full"]
HELD_OUT: frozenset[Kind] = frozenset({"validation", "test"})

_SPLIT_NAME = re.compile(
    r"(seg|id|images?|imgs?)?"
    r"((?P<train>train(ing)?)|(?P<trainval>trainval(id)?)|(?P<full>full|all)"
    r"|(?P<validation>val|valid|validate|validation|crossval|dev)"
    r"|(?P<test>test(ing)?|eval|evaluation|holdout|heldout))"
    r"(images?|imgs?|set|data|dataset|split|files|20\d\d)?"
)
_CONTAINERS = {"images", "image", "imgs", "img", "jpegimages", "photos", "pictures", "data"}


def kind_of(name: str) -> Kind | None:
    """Return the split that a name such as `Training` or `test_images` stands for, if any."""
    if not (match := _SPLIT_NAME.fullmatch(normalise_name(name))):
        return None
    return cast(Kind, next(kind for kind, text in match.groupdict().items() if text))


def domain_and_kind(name: str) -> tuple[str, Kind] | None:
    """Divide a name such as `sketch_train` or `train-sketch` into the domain and the split."""
    if kind_of(name):
        return None
    readings = []
    for gap in re.finditer(r"[ _-]+", name):
        before, after = name[: gap.start()], name[gap.end() :]
        if before and (kind := kind_of(after)):
            readings.append((before, kind))
        if after and (kind := kind_of(before)):
            readings.append((after, kind))
    return min(readings, key=lambda reading: len(reading[0]), default=None)


def is_container(name: str) -> bool:
    """Whether a folder's name, such as `images` or `train`, says nothing about class or domain."""
    return normalise_name(name) in _CONTAINERS or bool(kind_of(name))
