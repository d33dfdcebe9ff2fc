"""Proposing the whole description of a folder, from its class folders, tables or Parquet."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.data.detect import columns, detect
from harness.data.detect.domains import layout_of_folder, only_source
from harness.data.detect.folders import Survey
from harness.data.detect.names import is_placeholder, kinds_in, without_split
from harness.data.detect.parquet import holds_images, propose_parquet
from harness.data.detect.prompts import known_prompt
from harness.data.parts import part_of
from harness.data.read import read
from harness.data.read.cell_values import value_key
from harness.data.read.found import Found, Remarks
from harness.data.read.sheets import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES
from harness.data.read.templates import matcher, relative, template_of
from harness.data.tree import Folder, open_root
from harness.errors import InputError, abridge
from harness.spec.dataset import Dataset, Fixed, Table
from harness.spec.names import as_words, is_code, normalise_name, words_in

MAX_TABLES = 40  # the most tables that are tried
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES)
_NOT_LABELS = re.compile(r"submission|pred(s|icted|ictions?)?")
_LABEL_WORDS = {"label", "labels", "annotations", "truth", "groundtruth"}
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
        raise InputError(f"{_names(tables, root)}: must each be named after a split or a domain")
    if spec.layout:
        found = detect(spec.model_copy(update={"ignore": None})).ignore
        spec = spec.model_copy(update={"ignore": [*(spec.ignore or ()), *(found or ())]})
    elif tables:
        spec = from_tables or spec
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
    tables = [table for table in tables if columns.has_usual_labels(table)] or tables
    steps = [[*t.source.parent.parts[len(root.path.parts) :], t.source.stem] for t in tables]
    names = [[n for n in map(without_split, own) if _may_be_domain(n, root)] for own in steps]
    has_domains = len({own[-1] for own in names if own}) > 1
    described: dict[Fixed, Table] = {}
    for table, path, own in zip(tables, steps, names, strict=True):
        kinds = {kind for step in path for kind in kinds_in(step)}
        keys = {"split": part_of(*kinds) if len(kinds) == 1 and not table.split else None}
        fixed = Fixed(domain=own[-1] if own and has_domains and not table.domain else None, **keys)
        if fixed in described:
            return []
        described[fixed] = table if fixed == Fixed() else table.model_copy(update={"fixed": fixed})
    if len(described) > 1:  # A table of no split and no domain is about something else.
        described.pop(Fixed(), None)
    return list(described.values()) * (len(described) > 1 or len(tables) == 1)


def _may_be_domain(name: str, root: Folder) -> bool:
    is_folder = any(folder.has_subfolder(name) for folder in (root, *root.subfolders.values()))
    return is_folder and not kinds_in(name) and not is_placeholder(name)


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
            raise InputError(_without_classes(root))
    except InputError as error:
        if tables:
            return tables
        raise InputError(*error.args, *hints) from None
    if not tables:
        return folders
    listed = read(tables, root, (), Remarks())
    if combined := _combined(folders, labels, tables, listed):
        return combined
    if not _is_better(tables, listed, labels, target):
        return folders
    names = {i.label: as_words(labels[i.path].label) for i in listed if i.path in labels}
    is_coded = len(set(names.values())) == len(names) and all(map(str.isdecimal, names))
    names = {code: name for code, name in names.items() if is_coded and not is_code(name)}
    return tables.model_copy(update={"class_names": names})


def _without_classes(root: Folder) -> str:
    said = f"{root.path}: has no images in <domain>/<class>/ folders, nor in <class>/ folders"
    if folder := next((folder for folder in root.walk() if folder.images), None):
        layout = f"{template_of(folder.path, root.path)}/{{class}}_*".removeprefix("./")
        said += (
            f". It has images such as {folder.path / folder.images[0]}. If their names give the "
            f'class, add a --layout such as "{layout}". Labels in JSON or XML '
            "must be converted to a CSV file with the columns path and label"
        )
    return said


def _combined(
    folders: Dataset, by_folder: Mapping[Path, Found], tables: Dataset, listed: Sequence[Found]
) -> Dataset | None:
    """Join the class folders of one domain with the tables that label its held-out images."""
    classes = {value_key(image.label) for image in by_folder.values()}
    is_other = all(i.part in ("validation", "test") and i.path not in by_folder for i in listed)
    if len(folders.prompts) != 1 or not is_other or {value_key(i.label) for i in listed} - classes:
        return None
    paths = [relative(image.path, folders.root or Path()) for image in listed]
    ignore = [own for own in folders.ignore or () if not any(map(matcher([own]).search, paths))]
    [domain], joined = folders.prompts, []
    for table in tables.table or ():
        fixed = (table.fixed or Fixed()).model_copy(update={"domain": domain})
        joined.append(table.model_copy(update={"fixed": fixed}))
    return folders.model_copy(update={"table": joined, "ignore": ignore})


def _is_better(
    spec: Dataset, listed: Sequence[Found], by_folder: Mapping[Path, Found], target: str | None
) -> bool:
    """Whether to read tables, although there are class folders. Raise if that is unclear."""
    assert spec.table
    table = spec.table[0]
    pairs = {(by_folder[i.path].label, i.label) for i in listed if i.path in by_folder}
    folders = {folder for folder, _ in pairs} or {image.label for image in by_folder.values()}
    domains = {value_key(image.domain) for image in listed} - {""}
    if 1 < len(pairs) == len(folders):  # The labels agree, so the table can add domains or a split.
        is_finer = len(domains) > len({image.domain for image in by_folder.values()})
        is_whole = 2 * len(listed) > len(by_folder)
        is_named = is_whole and normalise_name(table.domain or "") == "domain"
        parts, known = ({i.part for i in own} - {None} for own in (listed, by_folder.values()))
        adds_split = is_whole and len(parts) > 1 >= len(known)
        return adds_split or (is_finer and (is_named or value_key(target or "") in domains))
    words = _LABEL_WORDS | ({"train", "training"} if columns.has_usual_labels(table) else set())
    if table.path in columns.WILDS_PATHS or words.intersection(words_in(table.source.stem)):
        return True
    keys = set(map(normalise_name, folders))
    if keys <= domains or all(is_placeholder(k) or _NUMBERED_GROUP.fullmatch(k) for k in keys):
        return True
    if all(map(known_prompt, folders)):
        return True
    if pairs and columns.has_usual_labels(table):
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
