"""Reading a domain's images from list files: lines of `path label`, or CoOp's JSON."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harness.data.discovery import AbsentError, Found, is_image
from harness.data.folders import Folder, is_ignored
from harness.data.locating import Locator
from harness.data.parts import Part, domain_and_kind, is_container, kind_of
from harness.data.remarks import Remarks
from harness.errors import InputError, abridge
from harness.spec.names import normalise_name
from harness.spec.sweep_file import Lists

MAX_LIST_BYTES = 200_000_000
MAX_CLASS_DEPTH = 3  # the most levels between an image and the class folder that its number implies


class Entry(NamedTuple):
    """One line of a list."""

    line: int
    path: str  # as written, but with `/` between folders
    number: int | None  # the class number; None if it is missing or negative


@dataclass(frozen=True)
class _List:
    """A list file's entries, and the file that each of them means."""

    path: Path
    part: Part | None
    entries: list[Entry]
    files: list[Path]

    def numbers_by_folder(self, depth: int) -> dict[str, set[int]]:
        """Return the class numbers in each folder, by its name, `depth` levels above the images."""
        found: dict[str, set[int]] = {}
        for entry, file in zip(self.entries, self.files, strict=True):
            if entry.number is not None:
                found.setdefault(_folder_name(file, depth), set()).add(entry.number)
        return found


def from_lists(locator: Locator, domain: str, lists: Lists, remarks: Remarks) -> list[Found]:
    """Return the images in a domain's list files."""
    templates: dict[Part | None, Path | None] = {
        "train": lists.train,
        "test": lists.test,
        None: lists.all,
    }
    filled = {p: Path(str(t).replace("{domain}", domain)) for p, t in templates.items() if t}
    paths = {part: Folder(path.parent).file(path.name) for part, path in filled.items()}
    if not any(path.exists() for path in paths.values()):
        raise AbsentError(f"{next(iter(paths.values()))}: No such file or directory")
    if None in paths and paths[None].suffix.lower() == ".json":
        return _from_json(paths[None], locator, domain)
    read = []
    for part, path in paths.items():
        entries = parse_list(path)
        files = locator.locate([entry.path for entry in entries], domain, part)
        read.append(_List(path, part, entries, files))
    _require_disjoint(read)
    depths = {"folders": 1, "numbers": 0}
    depth = depths[lists.labels] if lists.labels else _class_depth(read, locator, domain, remarks)
    found: dict[Path, Found] = {}
    for one in read:
        for entry, file in zip(one.entries, one.files, strict=True):
            where = f"{one.path}: line {entry.line}: {entry.path}"
            if not depth and entry.number is None:
                raise InputError(f"{where} has no class number, and its folder is not its class")
            image = Found(file, _folder_name(file, depth) if depth else str(entry.number), one.part)
            if found.setdefault(file, image) != image:
                raise InputError(f"{where} is listed earlier with another class; keep one line")
    return list(found.values())


def _folder_name(file: Path, depth: int) -> str:
    return file.parts[max(-1 - depth, -len(file.parts))]


def _class_depth(read: Sequence[_List], locator: Locator, domain: str, remarks: Remarks) -> int:
    """Return how many levels above an image its class folder is, or 0 if its number is the class.

    Each list is judged alone, because different lists number the same classes differently.
    """
    nearest = [one.numbers_by_folder(1) for one in read]
    if any(len(_numbers(folders)) > 1 for folders in nearest):
        for depth in range(1, MAX_CLASS_DEPTH + 1):
            at_depth = nearest if depth == 1 else [one.numbers_by_folder(depth) for one in read]
            if all(map(_agree, at_depth)):
                return depth
    names = {(domain_and_kind(name) or (name,))[0] for folders in nearest for name in folders}
    tops = {normalise_name(domain), normalise_name(locator.root.path.name)}
    if names and all(is_container(name) or normalise_name(name) in tops for name in names):
        return 0
    for one, folders in zip(read, nearest, strict=True):
        if mixed := [name for name, numbers in folders.items() if len(numbers) > 1]:
            if all(len(others) <= 1 for others in nearest):
                return 0
            raise InputError(
                f"{one.path}: the folder {mixed[0]} holds images with the class numbers "
                f"{abridge(map(str, sorted(folders[mixed[0]])))}. Under dataset.lists, write "
                "`labels: numbers` if the numbers are the classes, or else `labels: folders`"
            )
        if 1 < (count := len(_numbers(folders))) < len(folders):
            remarks.warnings.append(
                f"{one.path.name} has {count} class numbers for {len(folders)} folders, and the "
                "folders are taken as the classes. Under dataset.lists, write `labels: numbers` "
                "to use the numbers, or `labels: folders` to confirm the folders."
            )
    return 1


def _numbers(folders: Mapping[str, set[int]]) -> set[int]:
    return set[int]().union(*folders.values())


def _agree(folders: Mapping[str, set[int]]) -> bool:
    """Whether each folder has one class number, which no other folder has."""
    return len(folders) == len(_numbers(folders)) == sum(map(len, folders.values()))


def _require_disjoint(read: Sequence[_List]) -> None:
    if len(read) < 2:
        return
    train, test = read
    trained = set(train.files)
    if trained <= set(test.files):
        raise InputError(
            f"{test.path}: has every image of the train list too, so it lists the whole domain, "
            "as PACS's test lists do. Give the validation (crossval) list as `test`, and set "
            "`whole_target: true` to score all of the target's images"
        )
    for entry, file in zip(test.entries, test.files, strict=True):
        if file in trained:
            raise InputError(
                f"{test.path}: line {entry.line}: {entry.path} is in the train list too; "
                "remove it from one of them"
            )


def parse_list(path: Path) -> list[Entry]:
    """Parse a file of `path label` lines, in which the label is optional."""
    text = _read_text(path)
    if path.suffix.lower() == ".json" or re.match(r'\s*(\{\s*"|\[\s*[\[{"])', text):
        raise InputError(
            f"{path}: is JSON, not lines of `path label`. A .json file that holds train and "
            "test images is read if it is given as `all`"
        )
    entries, wrong = [], []
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not line or line.startswith("#"):
            continue
        # Paths can contain spaces, so the last word is a label only if it is a number.
        *head, last = line.rsplit(maxsplit=1)
        label = int(last) if head and re.fullmatch(r"-?\d{1,18}", last) else None
        name = (line if label is None else head[0]).strip('"').replace("\\", "/")
        steps = name.rsplit("/", 2)[-2:]
        if any(step != "." and is_ignored(step) for step in steps):
            continue
        if not is_image(steps[-1]) or "\0" in name or (len(steps) < 2 and label is None):
            wrong.append((number, line))
        entries.append(Entry(number, name, None if label is None or label < 0 else label))
    if wrong:
        expected = "expected `domain/class/image.jpg label`"
        shown = abridge(f"line {n}: {expected}, not {line[:80]!r}" for n, line in wrong)
        is_table = all(re.search("[,;\t]", line) for _, line in wrong)
        raise InputError(f"{path}: {shown}{'. For a table, use dataset.table' * is_table}")
    if not entries:
        raise InputError(f"{path}: names no images")
    return entries


def _from_json(path: Path, locator: Locator, domain: str) -> list[Found]:
    """Read a split file of CoOp, which maps each part to rows of [path, number, class name]."""
    try:
        document = json.loads(_read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON: {error}") from None
    expected = 'should be JSON like {"train": [[path, number, class name], ...], "test": [...]}'
    if not isinstance(document, dict):
        raise InputError(f"{path}: {expected}")
    found: dict[Path, Found] = {}
    for key, rows in document.items():
        part = kind_of(key)
        if part not in ("train", "validation", "test") or not isinstance(rows, list):
            raise InputError(f"{path}: {expected}, but has the key {key[:80]!r}")
        if wrong := [row for row in rows if not _is_json_row(row)]:
            raise InputError(f"{path}: {expected}, but {key} has {json.dumps(wrong[0])[:80]}")
        files = locator.locate([row[0].replace("\\", "/") for row in rows], domain, part)
        for file, (written, _, name) in zip(files, rows, strict=True):
            if found.setdefault(file, image := Found(file, name, part)) != image:
                raise InputError(f"{path}: {written} is in two parts or classes; keep one")
    if not found:
        raise InputError(f"{path}: names no images")
    return list(found.values())


def _is_json_row(row: object) -> bool:
    match row:
        case [str(path), int(), str(name)]:
            return bool(name.strip()) and is_image(path) and "\0" not in path
    return False


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_LIST_BYTES:
            raise InputError(f"{path}: is over {MAX_LIST_BYTES:,} bytes, the limit for a list")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
