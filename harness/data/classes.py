"""Deciding a data set's classes from the class folders or labels of all its domains."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from statistics import mode

from harness.data.parts import is_container, is_whole_split, kinds_in, variant_kind
from harness.data.remarks import Remarks
from harness.errors import InputError, Problems, abridge, suggest
from harness.spec.names import as_words, normalise_name, printable
from harness.spec.sweep_file import Dataset

_PORTION = re.compile(r"(fold|part|split|batch|set|subset|shard|chunk)-?(\d+|[a-z])")
_CONFIRM = "Otherwise, confirm the classes by listing them in dataset.classes."


@dataclass(frozen=True)
class Classes:
    """A data set's classes, in the order of their labels."""

    names: tuple[str, ...]  # as written in prompts
    folders: tuple[str, ...]  # the names before `class_names` renamed any
    spellings: tuple[str, ...]  # the folders' names or the labels, exactly as the user wrote them
    labels: dict[str, int]  # by a folder's normalised name; classes that are left out are absent


def find_classes(
    folders: Mapping[str, Collection[str]], spec: Dataset, usual: Mapping[str, str]
) -> Classes:
    """Return the union of all domains' classes, so that labels agree if a domain lacks a class.

    `folders` has each domain's class folders. Folders of different domains are one class if their
    names match, or if `class_names` gives them the same name. `usual` has a built-in set's words
    for some folders.
    """
    problems = Problems()
    spellings: dict[str, list[str]] = {}
    owners: dict[str, set[str]] = {}  # the domains that have each folder
    for domain, own in folders.items():
        first: dict[str, str] = {}
        for folder in sorted(own):
            spellings.setdefault(key := normalise_name(folder), []).append(folder)
            owners.setdefault(key, set()).add(domain)
            if (earlier := first.setdefault(key, folder)) != folder:
                problems.add(
                    f"{domain}: {earlier} and {folder} are the same class; merge or rename them"
                )
    # Prefer the longest spelling, which separates the words: `Alarm_Clock` over `alarmclock`.
    words = {
        key: usual.get(key) or max(sorted(map(as_words, spellings[key])), key=len)
        for key in sorted(spellings)
    }
    names = dict(words)
    for folder, name in spec.class_names.items():
        if normalise_name(folder) in words:
            names[normalise_name(folder)] = name
        elif not spec.classes:  # `classes` may be meant for another copy, with more classes
            hint = suggest(folder, words.values())
            problems.add(f"dataset.class_names: no domain has {folder}; {hint}")
    with problems.collect():
        _require_shared_classes(folders, names, spec)
    with problems.collect():
        kept = _chosen(names, owners, spec.classes)
    problems.raise_if_any()

    groups: dict[str, list[str]] = {}
    for key in kept:
        groups.setdefault(names[key].casefold(), []).append(key)
    for name, keys in groups.items():
        if sum(len(owners[key]) for key in keys) > len({d for key in keys for d in owners[key]}):
            problems.add(f"dataset.class_names: two classes would be called {name}")
    if len(groups) < 2:
        where = "" if spec.table else "; images belong in <root>/<domain>/<class>/"
        problems.add(f"dataset: the only class is {abridge(groups)}{where}")
    problems.raise_if_any()
    return Classes(
        tuple(names[keys[0]] for keys in groups.values()),
        tuple(words[keys[0]] for keys in groups.values()),
        tuple(printable(mode(spellings[keys[0]])) for keys in groups.values()),
        {key: label for label, keys in enumerate(groups.values()) for key in keys},
    )


def check_class_folders(folders: Mapping[str, set[str]], remarks: Mapping[str, Remarks]) -> None:
    """Refuse class folders that look like splits, and warn of those that may be something else."""
    problems = Problems()
    classes = {normalise_name(name) for own in folders.values() for name in own}
    for domain, own in folders.items():
        inner, warnings = remarks[domain].common_subfolders, remarks[domain].warnings
        with problems.collect():
            _require_classes_not_splits(domain, own, inner)
            if inner:
                warnings.append(
                    f"The folders {abridge(sorted(own))} are taken as the classes, but each holds "
                    f"the same folders, {abridge(inner)}. If those are the classes, move them up a "
                    f"level. {_CONFIRM}"
                )
            else:
                warnings += _doubts(domain, own, remarks[domain].nested, classes)
    problems.raise_if_any()


def is_portion(name: str) -> bool:
    """Whether a folder is named like a portion of the data, such as `fold1` or `test_hard`."""
    return bool(variant_kind(name) or kinds_in(name) or _PORTION.fullmatch(normalise_name(name)))


def _doubts(
    domain: str, folders: Collection[str], nested: Mapping[str, list[str]], classes: set[str]
) -> Iterator[str]:
    """Yield a warning for each class folder that may be a split. Raise if it is as likely one.

    `nested` has the subfolders of the `folders`, and `classes` the classes of all domains.
    """
    for name in sorted(folders):
        inner, kind = nested.get(name, []), variant_kind(name)
        has_classes = len(classes.intersection(map(normalise_name, inner))) > 1
        is_wrapper = kind in ("train", "test") or (is_container(name) and not kind)
        if inner and (has_classes or kind or is_wrapper):
            others = sorted(set(folders) - {name})
            seen = f"{name} holds the folders {abridge(inner)}, and is beside {abridge(others)}"
            # Two classes that each have their own subtypes are ordinary.
            is_lopsided = len(others) == 1 and bool(set(nested.get(others[0], inner)) & set(inner))
            if is_wrapper and (has_classes or is_lopsided):
                raise InputError(
                    f"{domain}: {seen}. If the folders in {name} are the classes, move the others "
                    f"into it or out of {domain}. If {name} is a class, list the classes in "
                    "dataset.classes"
                )
            yield (
                f"{name} is taken as a class, but {seen}. If the folders in it are classes, move "
                f"them up a level. {_CONFIRM}"
            )
        elif kind == "test":
            yield (
                f"{name} is taken as a class, but is named like a split. If it is one, list the "
                f"other classes in dataset.classes. {_CONFIRM}"
            )


def _require_classes_not_splits(domain: str, folders: Collection[str], inner: list[str]) -> None:
    """Raise if a domain's class folders look like portions of it, such as splits or folds.

    `inner` are the subfolders that every one of the `folders` has.
    """
    splits = [name for name in folders if variant_kind(name)]
    shown, confirm = abridge(sorted(folders)), "If they are classes, list them in dataset.classes"
    if inner and 2 * sum(map(is_portion, folders)) >= len(folders):
        raise InputError(
            f"{domain}: {shown} look like splits, not classes: each holds the folders "
            f"{abridge(inner)}. Rename them to train, val and test, or merge them. {confirm}"
        )
    if is_whole_split(map(variant_kind, splits)) and 2 * len(splits) >= len(folders):
        raise InputError(
            f"{domain}: {shown} look like splits, not classes. Put class folders in them, or give "
            f"the labels in dataset.table or dataset.lists. {confirm}"
        )


def _require_shared_classes(
    folders: Mapping[str, Collection[str]], names: Mapping[str, str], spec: Dataset
) -> None:
    problems = Problems()
    classes = {d: {names[normalise_name(f)].casefold() for f in own} for d, own in folders.items()}
    advice = "give matching classes the same name in dataset.class_names"
    if spec.lists:
        advice += ", or write `labels: numbers` under dataset.lists if the lists number them alike"
    elif not spec.table:
        advice = f"images belong in <root>/<domain>/<class>/. If they are there, {advice}"
    for domain, own in classes.items():
        others = [theirs for other, theirs in classes.items() if other != domain]
        if others and not any(own & theirs for theirs in others):
            shown = abridge(sorted(folders[domain]))
            problems.add(f"{domain}: none of its classes ({shown}) is in another domain; {advice}")
    problems.raise_if_any()


def _chosen(
    names: Mapping[str, str], owners: Mapping[str, set[str]], only: list[str] | None
) -> list[str]:
    """Return the keys of `names` that `dataset.classes` selects, by folder or by new name."""
    if not only:
        return list(names)
    by_name: dict[str, list[str]] = {}
    for key, name in names.items():
        by_name.setdefault(normalise_name(name), []).append(key)
    problems, kept = Problems(), set[str]()
    for wanted in only:
        if (key := normalise_name(wanted)) in names:
            # Keep the folders that stand for this class in the domains that lack this one.
            partners = by_name[normalise_name(names[key])]
            kept |= {key, *(other for other in partners if not owners[other] & owners[key])}
        elif key in by_name:
            kept.update(by_name[key])
        else:
            hint = suggest(wanted, dict.fromkeys(names.values()))
            problems.add(f"dataset.classes: no domain has {wanted}; {hint}")
    problems.raise_if_any()
    return [key for key in names if key in kept]
