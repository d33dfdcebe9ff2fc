"""The parts of a split, and the names that folders and tables give them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Literal, cast

from harness.spec.names import normalise_name, words_in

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
_PLACEHOLDERS = {"unknown", "unk", "dummy", "allclasses", "noclass"}
# Words that tell one release or format of a split from another, as in `test_stg1` and `train-jpg`.
_QUALIFIER = re.compile(
    r"\d+|[a-z]|ver|version|stg|stage|phase|px|jpe?g|png|tiff?|images?|imgs?|set|data|dataset"
    r"|files|folder|dir|final|new|public|private|resized|cropped"
)
_LABELLED = re.compile(r"labell?ed|annotated")
_UNLABELLED = re.compile(r"(un|non|not)(labell?ed|annotated)|nolabels?|(to)?pred(ict(ions?)?)?")


def kind_of(name: str) -> Kind | None:
    """Return the split that a name such as `Training` or `test_images` stands for, if any."""
    if not (match := _SPLIT_NAME.fullmatch(normalise_name(name))):
        return None
    return cast(Kind, next(kind for kind, text in match.groupdict().items() if text))


def variant_kind(name: str) -> Kind | None:
    """Like `kind_of`, but also for names such as `train_v2`, `test1` and `labelled`."""
    if kind := kind_of(name):
        return kind
    rest, is_labelled = _LABELLED.subn("", _unqualified(name))
    kind = "train" if is_labelled and not rest else kind_of(rest)
    return None if kind == "full" else kind


def kinds_in(name: str) -> set[Kind]:
    """Return the splits that are whole words of a name. `latest` and `strains` have none."""
    kinds = (kind_of(re.sub(r"(labels?|list)$", "", word)) for word in words_in(name))
    return {kind for kind in kinds if kind and kind != "full"}


def splits_among(names: Collection[str]) -> dict[str, Kind]:
    """Return the names of sibling folders that stand for splits, with the split of each.

    A variant such as `train_v2` counts only if it is needed, and has no rival such as `train_v1`.
    """
    usual = {name: kind for name in names if (kind := kind_of(name))}
    if is_whole_split(usual.values()):
        return usual
    variants = {name: kind for name in names if (kind := variant_kind(name))}
    counts = Counter(variants.values())
    return {name: kind for name, kind in variants.items() if name in usual or counts[kind] == 1}


def is_whole_split(kinds: Iterable[Kind | None]) -> bool:
    """Whether `kinds` has both a part to train on and a part that is held out."""
    present = set(kinds)
    return bool(present & {"train", "trainval"} and present & HELD_OUT)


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


def says_labelled(name: str) -> bool:
    """Whether a folder's name, such as `labeled`, says only that its images have labels."""
    return bool(_LABELLED.fullmatch(_unqualified(name)))


def says_unlabelled(name: str) -> bool:
    """Whether a folder's name, such as `unlabeled` or `to_predict`, says that it has no labels."""
    rest, is_unlabelled = _UNLABELLED.subn("", _unqualified(name))
    return bool(is_unlabelled) and (not rest or is_container(rest))


def is_placeholder(name: str) -> bool:
    """Whether a folder's name, such as `unknown` or `images`, may only stand in for a class."""
    return normalise_name(name) in _PLACEHOLDERS or is_container(name) or bool(variant_kind(name))


def _unqualified(name: str) -> str:
    return "".join(word for word in words_in(name) if not _QUALIFIER.fullmatch(word))
