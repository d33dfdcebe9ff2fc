"""Proposing the description of a folder of Parquet files that hold their images."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from harness.data.detect.columns import USUAL_NAMES
from harness.data.detect.names import is_placeholder
from harness.data.downloads.parquet import FOLDER, local_files, name_words
from harness.data.parts import part_of
from harness.data.read.cell_values import value_key
from harness.data.read.sheets import PARQUET_SUFFIXES, find_column, read_sheet
from harness.errors import InputError, abridge
from harness.spec.dataset import Parquet


def holds_images(path: Path) -> bool:
    return path.suffix.lower() in PARQUET_SUFFIXES and bool(_image_column(path))


def _image_column(path: Path) -> str | None:
    import pyarrow as pa
    import pyarrow.dataset

    from harness.data.downloads.rows import holds_bytes

    with suppress(pa.ArrowException, OSError):
        schema = pyarrow.dataset.dataset(path).schema
        return next((field.name for field in schema if holds_bytes(field.type)), None)
    return None


def propose_parquet(
    source: Path, given: Mapping[str, str], target: str | None, notes: list[str]
) -> tuple[Parquet, dict[str, bool]]:
    """Return the description, and whether each domain has training images if there are domains."""
    from harness.data.downloads.rows import partition_values

    files = local_files(source)
    sheets = {n: read_sheet(path, bool).assign(**partition_values(n)) for n, path in files.items()}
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
    folders = {name: name.partition("/")[0] for name in files if "/" in name and "=" not in name}
    if not domain and len({f for f in folders.values() if not is_placeholder(f)}) > 1:
        domain = FOLDER
        sheets = {n: s.assign(**{FOLDER: folders.get(n, "")}) for n, s in sheets.items()}
    words = {name: next((w for w in name_words(name) if part_of(w)), "") for name in files}
    unlabelled = {words[name] for name, sheet in sheets.items() if not sheet[label].any()} - {""}
    if unlabelled:
        notes.append(f"The files of {abridge(sorted(unlabelled))} have no labels and are left out.")
    splits = {w: part for w in words.values() if w not in unlabelled and (part := part_of(w))}
    is_divided = all(words.values()) and (len(splits) > 1 or bool(unlabelled))
    domains: dict[str, bool] = {}
    for name, sheet in sheets.items():
        for value in set(sheet[domain]) if domain and words[name] not in unlabelled else ():
            is_trained = not is_divided or splits[words[name]] == "train"
            domains[value] = domains.get(value, False) or is_trained
    image = _image_column(next(iter(files.values()))) or "image"
    keys = {"source": str(source), "image": image, "label": label, "domain": domain}
    parquet = Parquet.model_validate(keys | ({"splits": splits} if is_divided else {}))
    return parquet, dict(sorted(domains.items()))
