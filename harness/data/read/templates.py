"""Path templates, such as `{domain}/{split}/{class}/**`, and the patterns of `ignore`.

`*` and `?` match within one name, and `**` matches any number of folders. Case is ignored.
"""

import os.path
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import cast

from harness.data.parts import SPLIT_IN_A_NAME, Part, part_of
from harness.data.read.cell_values import value_key
from harness.data.read.found import Found
from harness.data.tree import Folder
from harness.spec.dataset import Files

Fields = Mapping[str, str]  # the values of a template's placeholders, by name
_TOKEN = re.compile(r"(\{(?:domain|split|class)\}|\*\*/|\*\*|\*|\?)")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*?", "?": "[^/]"}
# A class's name takes all that it can. The others take as little.
_FIELDS = {"{class}": "[^/]+", "{domain}": "[^/]+?", "{split}": SPLIT_IN_A_NAME}
_key = cache(value_key)


def as_regex(template: str, fields: Fields = _FIELDS) -> str:
    """Translate a template, with a group for each placeholder."""
    tokens = _WILDCARDS | {name: f"({pattern})" for name, pattern in fields.items()}
    return "".join(tokens.get(text) or re.escape(text) for text in _TOKEN.split(template))


def literal(name: str) -> str:
    """Return a template that matches a name, even if that has a wildcard's characters."""
    return re.sub(r"[*{}\\]|^[~\s]|\s$", "?", name)


def matcher(patterns: Iterable[str]) -> re.Pattern[str]:
    """Compile `ignore`, to search paths from the root with. A leading `/` means the root."""
    anchored = (re.sub(r"^\./", "/", pattern) for pattern in patterns)
    forms = (("^" if p[0] == "/" else "(?:^|/)") + as_regex(p.strip("/")) for p in anchored)
    return re.compile(f"(?:{'|'.join(forms) or '(?!)'})(?:/|$)", re.IGNORECASE)


def relative(path: Path, root: Path) -> str:
    """Return a path from the root, with `/` between folders. One outside the root stays whole."""
    return path.as_posix().removeprefix(f"{root.as_posix()}/")


def template_of(path: Path, root: Path) -> str:
    """Return the template that leads from the root to a path."""
    return "." if path == root else "/".join(map(literal, relative(path, root).split("/")))


def matching_folders(
    root: Folder, template: str, domains: Collection[str] = (), fields: Fields | None = None
) -> Iterator[tuple[Folder, Fields]]:
    """Yield the folders that match a template, with `{domain}` among `domains` if any are given.

    A placeholder that is in `fields` must have that value.
    """
    keys = frozenset(map(_key, domains))

    def follow(folder: Folder, steps: list[str], known: Fields) -> Iterator[tuple[Folder, Fields]]:
        if not steps:
            yield folder, known
        elif steps[0] == "**":
            for below in folder.walk():
                yield from follow(below, steps[1:], known)
        elif not _TOKEN.search(steps[0]):
            yield from follow(folder / steps[0], steps[1:], known)
        else:
            folder.require_readable()
            for name, child in folder.subfolders.items():
                if (own := _match(steps[0], name, known, keys)) is not None:
                    yield from follow(child, steps[1:], own)

    template = os.path.expanduser(template)  # noqa: PTH111
    start = root / "/" if template.startswith("/") else root
    return follow(start, [s for s in template.split("/") if s not in ("", ".")], fields or {})


def _match(step: str, name: str, known: Fields, domains: frozenset[str]) -> Fields | None:
    """Return the fields with those of one name added, or None if the name does not fit."""
    pattern, names = _compiled(step, domains)
    if not (match := pattern.fullmatch(name)):
        return None
    fields = dict(known)
    for field, text in zip(names, match.groups(), strict=True):
        value = part_of(text) if field == "split" else text
        if not value or _key(fields.setdefault(field, value)) != _key(value):
            return None
        if field == "domain" and domains and _key(value) not in domains:
            return None
    return fields


@cache
def _compiled(step: str, domains: frozenset[str]) -> tuple[re.Pattern[str], list[str]]:
    """Within a longer name, `{domain}` matches only the known domains."""
    known = ("[ _-]*".join(map(re.escape, key)) for key in sorted(domains, key=len, reverse=True))
    fields = _FIELDS | ({"{domain}": "|".join(known)} if domains and step != "{domain}" else {})
    names = re.findall(r"\{(domain|split|class)\}", step)
    return re.compile(as_regex(step, fields), re.IGNORECASE | re.DOTALL), names


def read_files(root: Folder, files: Files, domains: Collection[str]) -> Iterator[Found]:
    """Yield the images of one entry of `layout`. If it ends in a folder, that is at any depth."""
    if domains and files.domain and _key(files.domain) not in map(_key, domains):
        return
    folders, slash, name = files.path.rpartition("/")
    if name in ("", "**") or not re.search(r"[*?]|\.\w+$", name):
        folders, name = f"{files.path.removesuffix('**') or '.'}/**", "*"
    keys = frozenset(map(_key, domains))
    for folder, fields in matching_folders(root, folders or slash, domains):
        folder.require_readable()
        for image in folder.images:
            own: Fields | None = fields
            if name != "*":  # The suffix is tried last, so that `{class}.*` reads `cat.1.jpg`.
                forms = [image.rpartition(".")[0]] * name.endswith("*") + [image]
                matches = (_match(name, form, fields, keys) for form in forms)
                own = next((match for match in matches if match is not None), None)
            if own is not None:
                label, domain = files.label or own["class"], files.domain or own.get("domain", "")
                part = files.split or cast(Part | None, own.get("split"))
                yield Found(folder.path / image, label, domain, part)
