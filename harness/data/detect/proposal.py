"""Proposing the whole description of a folder, from its class folders, tables or Parquet."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.data.detect import columns, detect
from harness.data.detect.domains import layout_of_folder, only_source
from harness.data.detect.folders import Survey
from harness.data.detect.names import is_placeholder, kinds_in
from harness.data.detect.parquet import holds_images, propose_parquet
from harness.data.detect.prompts import known_prompt
from harness.data.parts import part_of
from harness.data.read import read
from harness.data.read.cell_values import value_key
from harness.data.read.found import Found, Remarks
from harness.data.read.sheets import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES
from harness.data.read.templates import relative
from harness.data.tree import Folder, open_root
from harness.errors import InputError, abridge
from harness.spec.dataset import Dataset, Fixed, Table
from harness.spec.names import normalise_name, words_in

MAX_TABLES = 40  # the most tables that are tried
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES)
_NOT_LABELS = re.compile(r"submission|pred(s|icted|ictions?)?")
_LABEL_WORDS = {"label", "labels", "annotations", "truth", "groundtruth", "train", "training"}
# Such as `patient_004` or `fold2`. Classes are also numbered, as in `class_1` and `n01443537`.
_NUMBERED_GROUP = re.compile(r"(?!class|label|categor|grade|level|type|digit)[^\W\d]{3,}-?\d.*")
_HOW = "--table FILE, and name any unusual column as in --column label=NAME"


@dataclass
class Proposal:
    spec: Dataset  # its description is complete
    # Whether each domain has training images.
    domains: dict[str, bool]
    notes: list[str] = field(default_factory=list)
    # The images that a table marks as the target's, each with that table and its column.
    marked: dict[Path, tuple[Path, str]] = field(default_factory=dict)


def propose(
    spec: Dataset, target: str | None, tables: Sequence[Path], given: Mapping[str, str]
) -> Proposal:
    """Describe the data in `spec.root`. The user gave any `layout`, `tables` and `given`."""
    assert spec.root
    root, notes, refusals = open_root(spec.root), list[str](), list[str]()
    sources = list(tables) or _tables_in(root)
    if not spec.layout and (packed := [path for path in sources if holds_images(path)]):
        source = packed[0] if tables else root.path
        parquet, domains = propose_parquet(source, given, target, notes)
        only = {only_source(root.name, target): True}
        return Proposal(Dataset(name=spec.name, parquet=parquet), domains or only, notes)
    usable: dict[Path, tuple[Table, list[str]]] = {}
    for path in sources:
        try:
            own = list[str]()
            usable[path] = columns.guess_table(path, root.path, target, given, own), own
        except InputError as error:
            refusals += error.args
    if tables and refusals:
        raise InputError(*refusals)
    chosen = _together([t for t, _ in usable.values() if tables or _has_true_labels(t)], root)
    from_tables = spec.model_copy(update={"table": chosen}) if chosen else None
    if tables and not chosen:
        raise InputError(f"{_names(tables, root)}: must each be in a split's or a domain's folder")
    if spec.layout or tables:
        spec = detect(spec) if spec.layout else from_tables or spec
    else:
        advice = [f"To take the labels from {_names(sources, root)}, add {_HOW}"]
        spec = _folders_or_tables(spec, from_tables, target, refusals + advice * bool(sources))
    read_from = [table.source for table in spec.table or ()]
    notes += [note for path in read_from if path in usable for note in usable[path][1]]
    if unread := [path for path in sources if path not in read_from]:
        notes.append(f"These tables are not read: {_names(unread, root)}. To read one, add {_HOW}.")
    spec, domains = _with_domains(spec, target)
    marked = {} if "domain" in given else _marked([t for t, _ in usable.values()], root, target)
    return Proposal(spec, domains, list(dict.fromkeys(notes)), marked)


def _names(paths: Sequence[Path], root: Folder) -> str:
    return abridge(relative(path, root.path) for path in paths)


def _tables_in(root: Folder) -> list[Path]:
    """Return the tables at the highest level that has any, up to three folders down."""
    level = [root]
    for _ in range(4):
        names = ((f, name) for f in level for name in (*f.files, *f.subfolders))
        if found := [f.path / name for f, name in names if name.lower().endswith(TABLE_SUFFIXES)]:
            return found[:MAX_TABLES]
        level = [child for folder in level for child in folder.subfolders.values()]
    return []


def _has_true_labels(table: Table) -> bool:
    """Whether a table is neither a competition's sample nor what `landa predict` writes."""
    if any(map(_NOT_LABELS.fullmatch, words_in(table.source.stem))):
        return False
    return list(columns.open_unknown(table.source, {}).columns[:3]) != [
        "path",
        "class",
        "probability",
    ]


def _together(tables: Sequence[Table], root: Folder) -> list[Table]:
    """Return the tables if they are one, or one for each split or domain. Otherwise return none."""
    if len(tables) == 1:
        return list(tables)
    described: dict[Fixed, Table] = {}
    for table in tables:
        steps = [*table.source.parent.parts[len(root.path.parts) :], table.source.stem]
        kinds = {kind for step in steps for kind in kinds_in(step)}
        part = part_of(*kinds) if len(kinds) == 1 and not table.split else None
        folders = [step for step in steps[:-1] if not kinds_in(step) and not is_placeholder(step)]
        fixed = Fixed(domain=None if table.domain or not folders else folders[-1], split=part)
        if fixed == Fixed() or fixed in described:
            return []
        described[fixed] = table
    return [table.model_copy(update={"fixed": fixed}) for fixed, table in described.items()]


def _folders_or_tables(
    spec: Dataset, tables: Dataset | None, target: str | None, hints: list[str]
) -> Dataset:
    assert spec.root
    survey = Survey(root := Folder(spec.root), root.path, ignore=[*(spec.ignore or ())])
    try:
        layout, prompts = layout_of_folder(survey, target), dict.fromkeys(survey.domains, "{}")
        keys = {"layout": layout, "table": survey.tables or None, "ignore": survey.ignore}
        folders = spec.model_copy(update=keys | {"prompts": prompts})
        labels = {image.path: image for image in read(folders, root, (), Remarks())}
        if len({image.label for image in labels.values()}) < 2:
            example = next((f.path / name for f in root.walk() for name in f.images), None)
            raise InputError(
                f"{root.path}: has no images in <domain>/<class>/ folders, nor in <class>/ folders"
                + f". It has images such as {example}; if their names give the class, add a "
                '--layout such as "{class}_*"' * bool(example)
            )
    except InputError as error:
        if tables:
            return tables
        raise InputError(*error.args, *hints) from None
    return tables if tables and _is_better(tables, labels, target) else folders


def _is_better(spec: Dataset, by_folder: Mapping[Path, Found], target: str | None) -> bool:
    """Whether to read tables, although there are class folders. Raise if that is unclear."""
    assert spec.root
    assert spec.table
    listed, table = read(spec, Folder(spec.root), (), Remarks()), spec.table[0]
    pairs = {(by_folder[i.path].label, i.label) for i in listed if i.path in by_folder}
    folders = {folder for folder, _ in pairs} or {image.label for image in by_folder.values()}
    domains = {value_key(image.domain) for image in listed} - {""}
    if 1 < len(pairs) == len(folders):  # The labels agree, so the table can only add domains.
        is_finer = len(domains) > len({image.domain for image in by_folder.values()})
        is_named = normalise_name(table.domain or "") == "domain"
        is_named &= 2 * len(listed) > len(by_folder)
        return is_finer and (is_named or value_key(target or "") in domains)
    if table.path in columns.WILDS_PATHS or _LABEL_WORDS.intersection(words_in(table.source.stem)):
        return True
    keys = set(map(normalise_name, folders))
    if keys <= domains or all(is_placeholder(k) or _NUMBERED_GROUP.fullmatch(k) for k in keys):
        return True
    if all(map(known_prompt, folders)):
        return True
    if pairs and normalise_name(str(table.label)) in map(
        normalise_name, columns.USUAL_NAMES["label"]
    ):
        raise InputError(
            f"{table.source}: its column {table.label} gives other classes than the folders "
            f"{abridge(sorted(folders))}. Choose the table with --table {table.source}, or the "
            'folders with a --layout such as "{domain}/{class}/**"'
        )
    return False


def _with_domains(spec: Dataset, target: str | None) -> tuple[Dataset, dict[str, bool]]:
    """Name the domains of a description, and say which of them have training images."""
    assert spec.root
    tables = [t for t in spec.table or () if not (t.domain or (t.fixed and t.fixed.domain))]
    named = {name: name for table in tables for name in columns.domains_in_paths(table)}
    images = read(
        spec.model_copy(update={"prompts": spec.prompts or named}), Folder(spec.root), (), Remarks()
    )
    if not images:
        raise InputError(f"{spec.root}: has no image that matches the layout")
    domains: dict[str, bool] = {}
    for image in images:
        name = image.domain or only_source(spec.root.name, target)
        domains[name] = domains.get(name, False) or image.part in (None, "train")
    return spec, dict(sorted(domains.items()))


def _marked(tables: list[Table], root: Folder, target: str | None) -> dict[Path, tuple[Path, str]]:
    marked: dict[Path, tuple[Path, str]] = {}
    for table in tables if target else ():
        sheet = columns.open_unknown(table.source, {"label": str(table.label)})
        for column in columns.columns_of_target(table, sheet, target):
            marking = table.model_copy(update={"domain": column, "split": None, "fixed": None})
            spec = Dataset(name="data", table=[marking], prompts={str(target): "{}"})
            with suppress(InputError):
                marked |= {i.path: (table.source, column) for i in read(spec, root, (), Remarks())}
    return marked
