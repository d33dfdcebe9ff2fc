"""Finding the files that accompany images, such as masks and thumbnails, to leave them out.

A name alone is not enough, since `mask` is also a class. A companion must have an original.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from PIL.Image import Image

from harness.data.detect.names import is_container
from harness.data.image_files import UnreadableError, opened
from harness.data.parts import kind_of
from harness.data.read.templates import literal, template_of
from harness.data.tree import Folder
from harness.spec.names import normalise_name

_WORD = re.compile(
    r"(?<![^\W\d_])(masks?|segs?|segmentations?|segmented|gt|ground.?truths?|trimaps?|anno|depth"
    r"|annotations?|labels?|thumbs?|thumbnails?|tn|previews?|(?<!\d)\d{2,4}x\d{2,4})(?![^\W\d_])",
    re.IGNORECASE,
)
_NEVER_A_CLASS = re.compile(r"_?(thumbnails?|segmentations?|groundtruths?|trimaps?)")
_FILLER = re.compile(rf"{_WORD.pattern}|(?<![a-z])(images?|imgs?)(?![a-z])|[\W_]", re.IGNORECASE)


def companions(folders: Iterable[Folder], root: Path, kept: Collection[str] = ()) -> list[str]:
    """Return the patterns that match the companions in `folders`. `kept` names no companion."""
    names, folders = set(map(normalise_name, kept)), list(folders)
    found = []
    for folder in folders:
        named = [child for name, child in folder.subfolders.items() if _is_named_so(name, names)]
        skipped = {below for child in named for below in child.walk()}
        rest = (other for other in folder.walk() if other not in skipped) if named else ()
        originals = {_key(name): other.path / name for other in rest for name in other.images}
        found += [child for child in named if _accompanies(child, folder, originals)]
    others = {folder.name for folder in set(folders) - set(found)}
    patterns = [anchored(f.path, root) if f.name in others else literal(f.name) for f in found]
    inside = {below for folder in found for below in folder.walk()}
    return list(dict.fromkeys([*patterns, *_file_patterns(f for f in folders if f not in inside)]))


def anchored(path: Path, root: Path) -> str:
    """Return the pattern that matches only this path."""
    return "/" * path.is_relative_to(root) + template_of(path, root)


def _key(name: str) -> str:
    """Reduce a file's name to what it shares with its companions."""
    return _FILLER.sub("", name.rpartition(".")[0]).casefold()


def _is_named_so(name: str, kept: Collection[str]) -> bool:
    return bool(_WORD.search(name)) and not kind_of(name) and normalise_name(name) not in kept


def _accompanies(folder: Folder, parent: Folder, originals: Mapping[str, Path]) -> bool:
    own = [below.path / name for below in folder.walk() for name in below.images]
    if not own or _NEVER_A_CLASS.fullmatch(normalise_name(folder.name)):
        return bool(own)
    pairs = sorted((path, originals[key]) for path in own if (key := _key(path.name)) in originals)
    if 2 * len(pairs) < len(own):
        return False
    # Classes often number their files alike, so look at the pixels if this may be a class.
    beside_images = any(is_container(name) and name != "train" for name in parent.subfolders)
    return beside_images or pairs[0][1].parent == parent.path or _look_derived(pairs)


def _file_patterns(folders: Iterable[Folder]) -> Iterator[str]:
    """Yield patterns such as `*_mask.png`, if most of the files that fit one have an original."""
    matched, pairs = Counter[str](), dict[str, list[tuple[Path, Path]]]()
    for folder in folders:
        words = {name: _WORD.search(name.rpartition(".")[0]) for name in folder.images}
        suffixes = Counter(name.rpartition(".")[2] for name in folder.images)
        is_mixed = any(words.values()) or len(suffixes) > 1
        originals: dict[str, list[str]] = {}
        for name in (name for name, word in words.items() if is_mixed and not word):
            originals.setdefault(_key(name), []).append(name)
        for name, word in words.items():
            matched[pattern := _pattern(name, word)] += 1
            if not originals:
                continue
            keys = [_key(name), *([_key(name[: word.start()] + ".")] if word else [])]
            same = (n for k in keys for n in originals.get(k, ()) if _pattern(n, None) != pattern)
            if original := next(same, None):
                pairs.setdefault(pattern, []).append((folder.path / name, folder.path / original))
    for pattern, own in pairs.items():
        if 2 * len(own) > matched[pattern] and (_WORD.search(pattern) or _look_derived(own)):
            yield pattern


def _pattern(name: str, word: re.Match[str] | None) -> str:
    stem, _, suffix = name.rpartition(".")
    if not word:
        return f"*.{suffix}"
    before, after = stem[: word.start()], stem[word.end() :]
    start = before and "*" + before[-1] * (not before[-1].isalnum())
    end = after and after[0] * (not after[0].isalnum()) + "*"
    return f"{start}{word[0]}{end}.{suffix}"


def _look_derived(pairs: list[tuple[Path, Path]]) -> bool:
    """Whether a few of these files are all smaller copies, or have only a few flat colours."""

    def is_derived(path: Path, original: Path) -> bool:
        with suppress(OSError, UnreadableError), opened(path) as image, opened(original) as whole:
            scale = image.width / whole.width
            is_smaller = scale < 0.9 and abs(image.height - scale * whole.height) <= 1
            return is_smaller or _flatness(image) > _flatness(whole)
        return False

    return all(is_derived(*pair) for pair in pairs[:: len(pairs) // 8 + 1])


def _flatness(image: Image) -> int:
    """Return 2 if an image has only a few shades, 1 if most of it has, as a sketch, or else 0."""
    counts = sorted(image.convert("L").histogram())
    return (sum(counts[-8:]) > 0.9 * sum(counts)) + (not any(counts[:-8]))
