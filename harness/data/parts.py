"""The parts of a split, and the names that folders and tables may give them."""

import re
from collections.abc import Collection
from typing import Literal, cast

from harness.spec.names import normalise_name

Part = Literal["train", "validation", "test"]
# `trainval` repeats train and validation, and `full` repeats some or all of the other parts.
Kind = Literal["train", "validation", "test", "trainval", "full"]

_SPLIT_NAME = re.compile(
    r"(seg|id|images?|imgs?)?"
    r"((?P<train>train(ing)?)|(?P<trainval>trainval(id)?)|(?P<full>full|all)"
    r"|(?P<validation>val|valid|validate|validation|crossval|dev)"
    r"|(?P<test>test(ing)?|eval|evaluation|holdout|heldout))"
    r"(images?|imgs?|set|data|dataset|split|files|20\d\d)?"
)
# Finds such a name within a longer one, in which it may have separators. It has no groups.
SPLIT_IN_A_NAME = (
    r"(?:(?:seg|id|images?|imgs?)[ _-]*)?(?:train|(?:cross[ _-]*|e)?val|dev|test|h[oe]ld[ _-]*out)"
    r"[^/]*?"
)


def kind_of(name: str) -> Kind | None:
    """Return the split that a name such as `Training` or `test_images` stands for, if any."""
    if not (match := _SPLIT_NAME.fullmatch(normalise_name(name))):
        return None
    return cast(Kind, next(kind for kind, text in match.groupdict().items() if text))


def part_of(name: str) -> Part | None:
    """Like `kind_of`, but None for a name that stands for several parts."""
    kind = kind_of(name)
    return None if kind in ("trainval", "full") else kind


def official_parts(given: Collection[Part | None]) -> dict[Part | None, Part]:
    """Map the parts that a domain came with to the sweep's. Validation replaces a missing test."""
    return {"test": "test", "validation": "validation" if "test" in given else "test"}
