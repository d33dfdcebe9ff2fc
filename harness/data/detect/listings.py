"""Proposing where the paths of a table or a list start, and what gives a list's classes."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from harness.data.detect import names
from harness.data.detect.companions import is_companion_name
from harness.data.parts import part_of
from harness.data.read.found import Listed
from harness.data.read.locating import Locator, fold
from harness.data.read.templates import literal, relative
from harness.data.tree import Folder
from harness.errors import InputError, abridge
from harness.spec.dataset import Listing
from harness.spec.names import normalise_name

SAMPLE = 200  # the rows of each domain and part that a proposal is tried on
MAX_DEPTH = 6  # the most levels below the root at which their files are looked for
MAX_NAMESAKES = 500  # the most files of one name that suggest a folder
MAX_PREFIXES = 100
MAX_CLASS_DEPTH = 3  # the most levels between an image and its class folder
_UPLOADED = re.compile(r"[0-9a-f]{8}-")  # Label Studio puts this before a file's name.


def locate_paths(
    root: Folder, rows: Sequence[Listed], domains: Collection[str], source: Path
) -> Listing:
    """Return the `folder` and `drop` with which most of the rows' files are found."""
    groups: dict[object, list[Listed]] = {}
    for row in rows:
        groups.setdefault((row.domain, row.part), []).append(row)
    samples = [own[:: len(own) // SAMPLE + 1] for own in groups.values()]
    as_written = Listing(folder=".")
    if all(_files(root, as_written, own, ()) for own in samples):
        return _with_other_prefixes(root, rows, as_written)
    index = _index(root, {name for own in samples for row in own for name in _names(row)})
    options = [_options(own, index) for own in samples]
    folders = dict.fromkeys([".", *(f for own in options for f in own), "{domain}/**", "**"])
    results = {}
    for folder in folders:
        files, drop = list[Path](), list[str]()
        for own, prefixes in zip(samples, options, strict=True):
            choices = prefixes.get(folder) or ["", *prefixes.get("**", ())]
            listings = {p: Listing(folder=folder, drop=[p] * bool(p)) for p in choices}
            tried = {p: _files(root, listing, own, domains) for p, listing in listings.items()}
            best = max(tried, key=lambda prefix: len(tried[prefix]))
            files, drop = files + tried[best], drop + [best] * bool(best)
        results[folder] = set(files), list(dict.fromkeys(drop))

    def merit(folder: str) -> tuple[int, ...]:
        # A table named like `train.csv` describes the folder `train/`, however it splits its rows.
        is_named = bool(names.kinds_in(folder.replace("{split}", "")) & names.kinds_in(source.stem))
        is_named |= source.parent == root.path / folder or folder == names.without_split(
            source.stem
        )
        is_plain = "**" not in folder and not is_companion_name(folder)
        return len(results[folder][0]), is_plain, is_named, folder.count("{")

    best = max(folders, key=merit)
    rivals = [f for f in folders if merit(f) == merit(best) and results[f][0] != results[best][0]]
    if rivals:
        raise InputError(
            f"{source}: its files, such as {rows[0].path}, are in {best} and in {abridge(rivals)}. "
            f"Say where its paths start, as in `folder: {best}`, or init's --column folder={best}"
        )
    return _with_other_prefixes(root, rows, Listing(folder=best), results[best][1])


def _with_other_prefixes(
    root: Folder, rows: Sequence[Listed], listing: Listing, known: Sequence[str] = ()
) -> Listing:
    """Add the prefixes of rows that the samples missed, such as those from a second machine."""
    drop, as_given = list(known), Locator(root, listing)
    locate = Locator(root, listing.model_copy(update={"drop": drop}))
    for row in {(r.path.rpartition("/")[0], r.domain, r.part): r for r in rows}.values():
        steps = row.path.split("/")
        if len(steps) < 2 or len(drop) >= MAX_PREFIXES or locate(row).is_file():
            continue
        # A relative path keeps its last folder, which may be the class.
        for cut in range(1, len(steps) - (not re.match(r"/|\w+:", row.path))):
            if steps[cut] and as_given(row._replace(path="/".join(steps[cut:]))).is_file():
                drop.append("".join(f"{literal(step)}/" for step in steps[:cut]))
                locate = Locator(root, listing.model_copy(update={"drop": drop}))
                break
    return listing.model_copy(update={"drop": drop}) if drop else listing


def _names(row: Listed) -> dict[str, str]:
    """Return the names that a row's file may have, each with the pattern of what precedes it."""
    name = fold(row.path.rpartition("/")[2])
    return {name: "", fold(unquote(name)): ""} | (
        {name[9:]: "????????-"} if _UPLOADED.match(name) else {}
    )


def _index(root: Folder, wanted: Collection[str]) -> dict[str, list[list[str]]]:
    """Return the folders that have an image of each name, as steps from the root."""
    found: dict[str, list[list[str]]] = {}
    for folder in root.walk():
        steps = [] if folder is root else relative(folder.path, root.path).split("/")
        if len(steps) > MAX_DEPTH:
            break
        for image in map(fold, folder.images):
            for name in (name for name in (image, image.rpartition(".")[0]) if name in wanted):
                found.setdefault(name, []).append(steps)
    return found


def _options(rows: Sequence[Listed], index: Mapping[str, list[list[str]]]) -> dict[str, list[str]]:
    """Map each folder that has some of the rows' files to the prefixes to drop from their paths."""
    # What differs between the rows, such as a class folder, cannot be dropped.
    shared = common_length([row.path.split("/")[:-1] for row in rows])
    options: dict[str, dict[str, None]] = {}
    for row in rows[:: len(rows) // 10 + 1]:
        written = row.path.split("/")[:-1]
        for name, added in _names(row).items():
            for steps in index.get(name, [])[:MAX_NAMESAKES]:
                ends = (list(map(normalise_name, own[::-1])) for own in (written, steps))
                kept = common_length(list(ends))
                if (len(written) - kept <= shared or kept > 1) and not (added and kept):
                    prefix = "".join(f"{literal(step)}/" for step in written[: len(written) - kept])
                    for folder in _spellings(steps[: len(steps) - kept], row):
                        options.setdefault(folder, {})[prefix + added] = None
    return {folder: list(prefixes) for folder, prefixes in options.items()}


def common_length(paths: Iterable[Sequence[str]]) -> int:
    """Count the first steps that all of the paths share."""
    return len(list(takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))))


def _spellings(steps: Sequence[str], row: Listed) -> list[str]:
    """Return the templates that a row's folder may stand for."""
    path = "/".join(map(literal, steps)) or "."
    return [*(names.with_placeholders(path, row.domain, part) for part in (None, row.part)), "**"]


def _files(
    root: Folder, listing: Listing, rows: Sequence[Listed], domains: Collection[str]
) -> list[Path]:
    """Return the rows' files that exist, except for those in another domain's or split's folder."""
    locate, found = Locator(root, listing), []
    others = set(map(normalise_name, domains)) - {normalise_name(rows[0].domain)}
    # A name may be ambiguous. That is the user's to resolve, unless it is due to the wildcard.
    with suppress(*[InputError] * ("**" in str(listing.folder))):
        for row, path in ((row, path) for row in rows if os.path.isfile(path := locate(row))):  # noqa: PTH113
            written, steps = row.path.split("/")[:-1], relative(path, root.path).split("/")[:-1]
            added = {
                normalise_name(names.without_split(step)) for step in steps if step not in written
            }
            said, seen = (set(filter(None, map(part_of, own))) for own in (written[-2:], steps))
            if not (added & others or (said and seen and said.isdisjoint(seen))):
                found.append(path)
        return found
    return []


def list_labels(parsed: Mapping[Path, list[Listed]], locate: Locator, root: Folder) -> str:
    """Return what gives the classes. Each list is judged alone, as lists may number them apart."""
    readings = {path: _labels_of(path, rows, locate, root) for path, rows in parsed.items()}
    # A list with one class number fits any reading.
    certain = {labels: path for path, (labels, is_certain) in readings.items() if is_certain}
    if len(certain) > 1:
        seen = " and ".join(f"{path.name} by its {labels}" for labels, path in certain.items())
        raise InputError(f"dataset.lists: the classes are given in {seen}; choose one as `labels`")
    folders = {Path(row.path).parent.name for own in parsed.values() for row in own if not certain}
    if len(folders) > 1 and all(map(part_of, folders)):
        return "{class}/*/*"
    return min(certain or [labels for labels, _ in readings.values()], default="folders")


def _labels_of(path: Path, rows: list[Listed], locate: Locator, root: Folder) -> tuple[str, bool]:
    distinct = {(row.path.rpartition("/")[0], row.label): row for row in rows if row.label}
    pairs = [(locate(row).parts, row.label) for row in distinct.values()]
    numbers = {number for _, number in pairs}
    for depth in range(1, MAX_CLASS_DEPTH + 1):
        named = {(steps[max(-1 - depth, -len(steps))], number) for steps, number in pairs}
        if 1 < len(numbers) == len(named) == len({folder for folder, _ in named}):
            return "folders" if depth == 1 else "{class}" + "/*" * depth, True
    folders = {steps[-2] for steps, _ in pairs}
    tops = {normalise_name(rows[0].domain), normalise_name(root.name)}
    plain = set(map(names.without_split, folders))
    is_flat = all(names.is_container(name) or normalise_name(name) in tops for name in plain)
    if folders and (is_flat or len(folders) == 1 < len(numbers)):
        return "numbers", len(numbers) > 1
    if len(numbers) > 1:
        raise InputError(
            f"{path}: its {len(numbers)} class numbers do not agree with its {len(folders)} "
            f"folders, such as {min(folders)}. Under dataset.lists, write `labels: numbers` if the "
            "numbers are the classes, or else `labels: folders`"
        )
    return "folders", False
