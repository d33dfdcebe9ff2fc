"""Proposing the description of a folder of Parquet files that hold their images."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from harness.data.detect.columns import USUAL_NAMES
from harness.data.detect.companions import is_companion_name
from harness.data.detect.names import is_placeholder, kinds_in
from harness.data.downloads.parquet import local_files, name_words, path_values
from harness.data.parts import part_of
from harness.data.read.cell_values import value_key
from harness.data.read.sheets import PARQUET_SUFFIXES, find_column, read_sheet
from harness.errors import InputError, abridge
from harness.spec.dataset import FILE, FOLDER, Parquet


def holds_images(path: Path) -> bool:
    return path.suffix.lower() in PARQUET_SUFFIXES and bool(_image_column(path))


def _image_column(path: Path) -> str | None:
    import pyarrow as pa
    import pyarrow.dataset

    from harness.data.downloads.rows import holds_bytes

    with suppress(pa.ArrowException, OSError):
        schema = pyarrow.dataset.dataset(path).schema
        names = (field.name for field in schema if holds_bytes(field.type))
        return min(names, key=lambda name: (name != "image", is_companion_name(name)), default=None)
    return None


def propose_parquet(
    source: Path, given: Mapping[str, str], target: str | None, notes: list[str]
) -> tuple[Parquet, dict[str, bool]]:
    """Return the description, and whether each domain has training images if there are domains."""
    files = local_files(source)
    sheets = {n: read_sheet(path, bool).assign(**path_values(n)) for n, path in files.items()}
    first = next(iter(sheets.values()))

    def column(key: str) -> str | None:
        names = [given[key]] if key in given else USUAL_NAMES[key]
        return next((own for name in names if (own := find_column(first, name, source))), None)

    if not (label := column("label")):
        raise InputError(
            f"{source}: has no usual column of labels; name one of {abridge(first.columns, 30)} "
            "with --column label=NAME"
        )
    goal = value_key(target or "\0")
    naming = (c for s in sheets.values() for c in s if goal in map(value_key, set(s[c])))
    domain = given.get("domain") or next((c for c in naming if c != label), column("domain"))
    values = {key: {path_values(name)[key] for name in files} for key in (FOLDER, FILE)}
    if len({f for f in values[FOLDER] if f and "=" not in f and not is_placeholder(f)}) > 1:
        domain = domain or FOLDER
    if len(values[FILE]) > 1 and not any(re.search(r"\d", v) or kinds_in(v) for v in values[FILE]):
        domain = domain or FILE
    keys = {"source": str(source), "label": label, "domain": domain}
    keys["image"] = given.get("image") or _image_column(next(iter(files.values())))
    split = column("split")
    if split and split != domain and all(all(map(part_of, set(s[split]))) for s in sheets.values()):
        keys["split_column"] = split
    labelled = [name for name, sheet in sheets.items() if set(sheet[label]) - {"", "-1"}]
    words = {name: next((w for w in name_words(name) if part_of(w)), "") for name in labelled}
    splits = {word: part_of(word) for word in words.values() if word and domain != FILE}
    splits = splits if len(splits) > 1 or len(labelled) < len(files) else {}
    kept = [name for name in files if not splits or words.get(name)]
    if unread := [name for name in files if name not in kept]:
        notes.append(f"These files have no labels or no part, and are left out: {abridge(unread)}.")
    domains: dict[str, bool] = {}
    for name in kept if domain else ():
        for value in set(sheets[name][domain]):
            is_trained = not splits or splits[words[name]] == "train"
            domains[value] = domains.get(value, False) or is_trained
    parquet = Parquet.model_validate(keys | ({"splits": splits} if splits else {}))
    return parquet, dict(sorted(domains.items()))
