"""What the name of a folder or a table suggests about its content."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from harness.data.parts import Kind, Part, kind_of, part_of
from harness.spec.names import normalise_name, words_in

_CONTAINERS = {"images", "image", "imgs", "img", "jpegimages", "photos", "pictures", "data"}
_PLACEHOLDERS = {"unknown", "unk", "dummy", "allclasses", "noclass"}
# Words that tell one release or format of a split from another, as in `test_stg1` and `train-jpg`.
_QUALIFIER = re.compile(
    r"\d+|[a-z]|ver|version|stg|stage|phase|px|jpe?g|png|tiff?|images?|imgs?|set|data|dataset"
    r"|files|folder|dir|final|new|public|private|resized|cropped"
)
_LABELLED = re.compile(r"labell?ed|annotated")
_UNLABELLED = re.compile(r"(un|non|not)(labell?ed|annotated)|nolabels?|(to)?pred(ict(ions?)?)?")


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
    pairs = {name: pair for name in names if (pair := domain_and_kind(name))}
    kinds = {name: kind for name, (_, kind) in pairs.items()}  # as in cars_train and cars_test
    if len({rest for rest, _ in pairs.values()}) == 1 and is_whole_split(kinds.values()):
        return kinds
    variants = {name: kind for name in names if (kind := variant_kind(name))}
    counts = Counter(variants.values())
    return {name: kind for name, kind in variants.items() if name in usual or counts[kind] == 1}


def is_whole_split(kinds: Iterable[Kind | None]) -> bool:
    """Whether `kinds` has both a part to train on and a part that is held out."""
    present = set(kinds)
    return bool(present & {"train", "trainval"} and present & {"validation", "test"})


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


def without_split(name: str) -> str:
    return (domain_and_kind(name) or (name,))[0]


def with_placeholders(path: str, domain: str | None, part: Part | None) -> str:
    """Put `{domain}` and `{split}` in a path, wherever a folder is named after these."""

    def placeholder(name: str) -> str:
        if domain and normalise_name(name) == normalise_name(domain):
            return "{domain}"
        return "{split}" if part and part_of(name) == part else name

    def general(step: str) -> str:
        if (whole := placeholder(step)) != step or not (pair := domain_and_kind(step)):
            return whole
        before, own, after = re.split(f"([ _-]*{re.escape(pair[0])}[ _-]*)", step, maxsplit=1)
        return placeholder(before) + own.replace(pair[0], placeholder(pair[0])) + placeholder(after)

    return "/".join(map(general, path.split("/")))


def is_container(name: str) -> bool:
    """Whether a folder's name, such as `images` or `train`, says nothing about class or domain."""
    return normalise_name(name) in _CONTAINERS or bool(kind_of(name))


def says_unlabelled(name: str) -> bool:
    """Whether a folder's name, such as `unlabeled` or `to_predict`, says that it has no labels."""
    rest, is_unlabelled = _UNLABELLED.subn("", _unqualified(name))
    return bool(is_unlabelled) and (is_container(rest) or is_container(f"{rest}train"))


def is_placeholder(name: str) -> bool:
    """Whether a folder's name, such as `unknown` or `images`, may only stand in for a class."""
    return normalise_name(name) in _PLACEHOLDERS or is_container(name) or bool(variant_kind(name))


def _unqualified(name: str) -> str:
    return "".join(word for word in words_in(name) if not _QUALIFIER.fullmatch(word))
