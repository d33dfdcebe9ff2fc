"""Reading list files: lines of `path label`, or CoOp's JSON."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from harness.data.parts import Part, part_of
from harness.data.read.found import Found, Listed
from harness.data.read.locating import Locator, located
from harness.data.read.sheets import UNDECODED, read_text
from harness.data.read.templates import as_regex
from harness.data.tree import Folder, is_hidden, is_image
from harness.errors import InputError, abridge
from harness.spec.dataset import Lists

MAX_LIST_BYTES = 200_000_000


def list_files(
    lists: Lists, domains: Iterable[str], used: Collection[str]
) -> dict[Path, list[Listed]]:
    """Parse the lists of the domains that have any. A label is the class number, or empty."""
    templates: dict[Part | None, Any] = {"train": lists.train, "test": lists.test, None: lists.all}
    parsed: dict[Path, list[Listed]] = {}
    for domain in domains:
        filled = {p: Path(str(t).replace("{domain}", domain)) for p, t in templates.items() if t}
        paths = {part: Folder(path.parent).file(path.name) for part, path in filled.items()}
        if (any if domain in used else all)(path.exists() for path in paths.values()):
            parse = _parse_json if is_json(lists) else parse_list
            parsed |= {path: parse(path, domain, part) for part, path in paths.items()}
    return parsed


def is_json(lists: Lists) -> bool:
    return bool(lists.all and lists.all.suffix.lower() == ".json")


def read_lists(lists: Lists, parsed: Mapping[Path, list[Listed]], locate: Locator) -> list[Found]:
    template = "{class}/*" if lists.labels == "folders" else str(lists.labels)
    ending = re.compile(f"/{as_regex(template)}$", re.IGNORECASE)
    group = re.findall(r"\{\w+\}", template).index("{class}") + 1 if "{class}" in template else 0

    def labelled(row: Listed, source: Path) -> Listed:
        label = row.label
        if group and not is_json(lists):
            label = match[group] if (match := ending.search(locate(row).as_posix())) else ""
        if not label:
            lacks = f"does not end in {template}" if group else "has no class number"
            raise InputError(f"{source}: line {row.number}: {row.path} {lacks}; check lists.labels")
        return row._replace(label=label)

    found: list[Found] = []
    trained: dict[str, set[Path]] = {}
    for source, rows in parsed.items():
        own = located((labelled(row, source) for row in rows), locate, source)
        found, paths = found + own, {image.path for image in own}
        if (earlier := trained.setdefault(rows[0].domain, paths)) is paths:
            continue
        if earlier <= paths:
            raise InputError(
                f"{source}: has every image of the train list too, so it lists the whole domain, "
                "as PACS's test lists do. Give the validation (crossval) list as `test`, and set "
                "`whole_target: true` to score all of the target's images"
            )
        if earlier & paths:
            row = next(row for row in rows if locate(row) in earlier)
            raise InputError(
                f"{source}: line {row.number}: {row.path} is in the train list too; "
                "remove it from one of them"
            )
    return found


def parse_list(path: Path, domain: str = "", part: Part | None = None) -> list[Listed]:
    """Parse a file of `path label` lines, in which the label is optional."""
    text = _text(path)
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
        if any(step != "." and is_hidden(step) for step in steps):
            continue
        if not _is_path(name) or (len(steps) < 2 and label is None):
            wrong.append((number, line))
        class_number = "" if label is None or label < 0 else str(label)
        entries.append(Listed(number, name, class_number, domain, part))
    if wrong:
        expected = "expected `domain/class/image.jpg label`"
        shown = abridge(f"line {n}: {expected}, not {line[:80]!r}" for n, line in wrong)
        is_table = all(re.search("[,;\t]", line) for _, line in wrong)
        raise InputError(f"{path}: {shown}{'. For a table, use dataset.table' * is_table}")
    if not entries:
        raise InputError(f"{path}: names no images")
    return entries


def _parse_json(path: Path, domain: str, part: Part | None) -> list[Listed]:
    """Read a split file of CoOp, which maps each part to rows of [path, number, class name]."""
    try:
        document = json.loads(_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON: {error}") from None
    expected = 'should be JSON like {"train": [[path, number, class name], ...], "test": [...]}'
    listed: list[Listed] = []
    for key, rows in document.items() if isinstance(document, dict) else ():
        if not (part := part_of(key)) or not isinstance(rows, list):
            raise InputError(f"{path}: {expected}, but has the key {key[:80]!r}")
        for row in rows:
            match row:
                case [str(file), int(), str(name)] if name.strip() and _is_path(file):
                    file = file.replace("\\", "/")
                    listed.append(Listed(len(listed) + 1, file, name, domain, part))
                case _:
                    raise InputError(f"{path}: {expected}, but {key} has {json.dumps(row)[:80]}")
    if not listed:
        raise InputError(f"{path}: {expected}, but names no images")
    return listed


def _is_path(text: str) -> bool:
    return is_image(text) and "\0" not in text


def _text(path: Path) -> str:
    if UNDECODED in (text := read_text(path, MAX_LIST_BYTES)):
        line = text.count("\n", 0, text.index(UNDECODED)) + 1
        raise InputError(f"{path}: line {line}: is not UTF-8 text; save it as UTF-8")
    return text
