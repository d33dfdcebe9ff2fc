"""Deciding a data set's classes from the class folders or labels of all its domains."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from statistics import mode

from harness.errors import InputError, Problems, abridge, suggest
from harness.spec.dataset import Dataset
from harness.spec.names import as_words, normalise_name, printable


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

    `folders` has each domain's class folders. Folders are one class if `class_names` gives them the
    same name, or if they are of different domains and their names match. `usual` has a built-in
    set's words for some folders.
    """
    problems, spellings = Problems(), dict[str, list[str]]()
    for domain, own in folders.items():
        first: dict[str, str] = {}
        for folder in sorted(own):
            spellings.setdefault(key := normalise_name(folder), []).append(folder)
            if (earlier := first.setdefault(key, folder)) != folder:
                problems.add(f"{domain}: {earlier} and {folder} are the same class; rename one")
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
        kept = _chosen(names, spec.classes)
    problems.raise_if_any()

    groups: dict[str, list[str]] = {}
    for key in kept:
        groups.setdefault(names[key].casefold(), []).append(key)
    if len(groups) < 2:
        where = "; check where dataset.layout has {class}" * bool(spec.layout)
        where += "; check dataset.lists.labels" * bool(spec.lists)
        raise InputError(f"dataset: the only class is {abridge(groups)}{where}")
    return Classes(
        tuple(names[keys[0]] for keys in groups.values()),
        tuple(words[keys[0]] for keys in groups.values()),
        tuple(printable(mode(spellings[keys[0]])) for keys in groups.values()),
        {key: label for label, keys in enumerate(groups.values()) for key in keys},
    )


def _require_shared_classes(
    folders: Mapping[str, Collection[str]], names: Mapping[str, str], spec: Dataset
) -> None:
    problems = Problems()
    classes = {d: {names[normalise_name(f)].casefold() for f in own} for d, own in folders.items()}
    advice = "if they are the same classes, give them the same names in dataset.class_names"
    if spec.lists:
        advice += ", or write `labels: numbers` under dataset.lists if the lists number them alike"
    elif spec.layout:
        advice += f". Otherwise correct dataset.layout, which is {spec.layout[0].path}"
    for domain, own in classes.items():
        others = [theirs for other, theirs in classes.items() if other != domain]
        if others and not any(own & theirs for theirs in others):
            shown = abridge(sorted(folders[domain]))
            problems.add(f"{domain}: none of its classes ({shown}) is in another domain; {advice}")
    problems.raise_if_any()


def _chosen(names: Mapping[str, str], only: list[str] | None) -> list[str]:
    """Return the keys of `names` that `dataset.classes` selects, by folder or by new name."""
    if not only:
        return list(names)
    by_name: dict[str, list[str]] = {}
    for key, name in names.items():
        by_name.setdefault(normalise_name(name), []).append(key)
    problems, kept = Problems(), set[str]()
    for wanted in only:
        if (key := normalise_name(wanted)) in names:
            kept.update(by_name[normalise_name(names[key])])
        elif key in by_name:
            kept.update(by_name[key])
        else:
            hint = suggest(wanted, dict.fromkeys(names.values()))
            problems.add(f"dataset.classes: no domain has {wanted}; {hint}")
    problems.raise_if_any()
    return [key for key in names if key in kept]
