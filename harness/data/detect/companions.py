"""Finding the files that accompany images, such as masks and thumbnails, to leave them out.

A name alone is not enough, since `mask` is also a class. A companion must have an original.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL.Image import Image

from harness.data.detect.names import is_container
from harness.data.image_files import UnreadableError, opened
from harness.data.parts import kind_of
from harness.data.read.templates import literal, template_of
from harness.data.tree import Folder
from harness.spec.names import normalise_name, words_in

_CAMEL = r"(?<=[a-z])(?=[A-Z])"
_WORD = re.compile(
    rf"(?:(?<![^\W\d_])|{_CAMEL})(?i:masks?|segs?|segmentations?|segmented|gt|ground.?truths?"
    r"|trimaps?|superpixels?|anno|annotations?|labels?|depth|thumbs?|thumbnails?|tn|previews?|small"
    rf"|resized|(?<!\d)\d{{2,4}}x\d{{2,4}})(?:(?![^\W\d_])|{_CAMEL})"
)
_FILLER = re.compile(rf"{_WORD.pattern}|(?i:(?<![a-z])(images?|imgs?)(?![a-z]))|[\W_]")
_NUMBERED = re.compile(r".*\d\)?(?=[ _.-])")  # a name up to its number, as in `12_rgb.png`


def companions(folders: Iterable[Folder], root: Path, kept: Collection[str] = ()) -> list[str]:
    """Return the patterns that match the companions in `folders`. `kept` names no companion."""
    names, folders, found = set(map(normalise_name, kept)), list(folders), list[Folder]()
    for folder in folders:
        # Among the images of a class, any folder may hold companions. Others must be named so.
        sizes = [len(child.images) for child in folder.subfolders.values()]
        is_leaf = 2 * len(folder.images) > max(sizes, default=0) > 0
        own = [f for name, f in folder.subfolders.items() if normalise_name(name) not in names]
        doubtful = [child for child in own if is_leaf or is_companion_name(child.name)]
        skipped = {below for child in doubtful for below in child.walk()}
        rest = [other for other in folder.walk() if other not in skipped] if doubtful else []
        originals = {_key(name): other.path / name for other in rest for name in other.images}
        tops = {f.path.relative_to(folder.path).as_posix().split("/")[0] for f in rest if f.images}
        found += [child for child in doubtful if _accompanies(child, originals, tops)]
    every, own_names = (Counter(folder.name for folder in some) for some in (folders, found))
    is_usual = {name for name, count in own_names.items() if 2 * count > every[name]}
    patterns = [literal(f.name) if f.name in is_usual else anchored(f.path, root) for f in found]
    inside = {below for folder in found for below in folder.walk()}
    files = _file_patterns(folder for folder in folders if folder not in inside)
    return list(dict.fromkeys([*patterns, *(p for p in files if names.isdisjoint(words_in(p)))]))


def is_companion_name(name: str) -> bool:
    return bool(_WORD.search(name)) and not kind_of(name)


def anchored(path: Path, root: Path) -> str:
    """Return the pattern that matches only this path."""
    return "/" * path.is_relative_to(root) + template_of(path, root)


def _key(name: str) -> str:
    """Reduce a file's name to what it shares with its companions."""
    return _FILLER.sub("", name.rpartition(".")[0]).casefold()


def _accompanies(folder: Folder, originals: Mapping[str, Path], tops: set[str]) -> bool:
    """`tops` are the folders beside it that have the originals, or `.` for its parent."""
    own = [below.path / name for below in folder.walk() for name in below.images]
    if own and tops == {"."} and re.fullmatch(r"(?i)_?thumb(nail)?s", folder.name):
        return True  # A gallery's thumbnails may have any names.
    pairs = sorted((path, originals[key]) for path in own if (key := _key(path.name)) in originals)
    if not own or 2 * len(pairs) < len(own):
        return False
    # Classes often number their files alike, so look at the pixels if this may be a class.
    is_no_class = tops != {"train"} and all(top == "." or is_container(top) for top in tops)
    return (is_no_class and is_companion_name(folder.name)) or _look_derived(pairs)


def _file_patterns(folders: Iterable[Folder]) -> Iterator[str]:
    """Yield patterns such as `*_mask.png`, if most of the files that fit one have an original."""
    matched, pairs = Counter[str](), dict[str, list[tuple[Path, Path]]]()
    for folder in folders:
        patterns = {name: _pattern(name) for name in folder.images}
        matched.update(patterns.values())
        if len(set(patterns.values())) < 2:
            continue
        originals: dict[str, dict[str, str]] = {}  # by key, and then by pattern
        for name in (name for name in patterns if not _WORD.search(name)):
            for key in _keys(name):
                originals.setdefault(key, {})[patterns[name]] = name
        for name, pattern in patterns.items():
            same = (n for k in _keys(name) for p, n in originals.get(k, {}).items() if p != pattern)
            if original := next(same, None):
                pairs.setdefault(pattern, []).append((folder.path / name, folder.path / original))
    for pattern, own in pairs.items():
        is_named = _WORD.search(pattern)
        if 2 * len(own) > matched[pattern] and (is_named or (len(own) > 2 and _look_derived(own))):
            yield pattern


def _keys(name: str) -> list[str]:
    """Return what a file's name may share with its original's: all of it, or its start."""
    word, numbered = _WORD.search(name), _NUMBERED.match(name)
    starts = [word and name[: word.start()], numbered and numbered[0]]
    return [_key(name), *(_key(f"{start}.") for start in starts if start)]


def _pattern(name: str) -> str:
    stem, _, suffix = name.rpartition(".")
    if not (word := _WORD.search(stem)):
        numbered = _NUMBERED.match(name)
        return "*" + literal(name[numbered.end() if numbered else len(stem) :])
    before, after = stem[: word.start()], stem[word.end() :]
    start = before and "*" + before[-1] * (not before[-1].isalnum())
    end = after and after[0] * (not after[0].isalnum()) + "*"
    return f"{start}{word[0]}{end}.{suffix}"


def _look_derived(pairs: list[tuple[Path, Path]]) -> bool:
    """Whether a few of these files are all smaller copies, or have only a few flat colours."""

    def is_derived(path: Path, original: Path) -> bool:
        with suppress(OSError, UnreadableError), opened(path) as image, opened(original) as whole:
            tiny = (np.asarray(one.convert("L").resize((8, 8)), float) for one in (image, whole))
            is_copy = image.width < whole.width and np.abs(np.subtract(*tiny)).mean() < 6
            return bool(is_copy) or _flatness(image) > _flatness(whole)
        return False

    return all(is_derived(*pair) for pair in pairs[:: len(pairs) // 8 + 1])


def _flatness(image: Image) -> int:
    """Return 2 if an image has only a few shades, 1 if most of it has, as a sketch, or else 0."""
    counts = sorted(image.convert("L").histogram())
    return (sum(counts[-8:]) > 0.9 * sum(counts)) + (not any(counts[:-8]))
