"""Proposing a layout for domains whose images are in class folders."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, NoReturn, get_args

from harness.data.detect import names
from harness.data.detect.companions import anchored, companions
from harness.data.parts import Kind, Part, part_of
from harness.data.read.templates import literal, matcher, matching_folders, relative, template_of
from harness.data.tree import Folder
from harness.errors import InputError, abridge
from harness.spec.dataset import Files, Fixed, Table
from harness.spec.names import normalise_name

MAX_WRAPPERS = 3  # the most folder levels between the user's root and the domains


class Place(NamedTuple):
    """A folder of class folders."""

    folder: Folder
    part: Part | None


class AmbiguousError(InputError):
    """Raised if the folders have several readings. It lists the layout of each."""


@dataclass
class Survey:
    """A view of the folders under `root`, from which those that hold no samples are dropped."""

    root: Folder
    given_root: Path  # as the user gave it, from which the layouts in advice start
    classes: Collection[str] = ()  # the names that the user gave as classes
    ignore: list[str] = field(default_factory=list)
    drops_companions: bool = True
    tables: list[Table] = field(default_factory=list)
    domains: list[str] = field(default_factory=list)  # those of the proposed layout

    def __post_init__(self) -> None:
        self._known = set(map(normalise_name, self.classes))
        self._dropped: set[Folder] = set()
        self.has_images = cache(self._has_images)

    def _has_images(self, folder: Folder) -> bool:
        return any(self.images(below) for below in folder.walk())

    def images(self, folder: Folder) -> bool:
        """Whether any image that is not ignored lies directly in a folder."""
        ignore = matcher(self.ignore)
        paths = (relative(folder.path / name, self.root.path) for name in folder.images)
        return any(not ignore.search(path) for path in paths)

    def children(self, folder: Folder) -> dict[str, Folder]:
        """The subfolders that have images."""
        own = folder.subfolders.items()
        return {name: f for name, f in own if f not in self._dropped and self.has_images(f)}

    def drop(self, folders: Iterable[Folder]) -> None:
        for folder in [folder for folder in folders if folder not in self._dropped]:
            self._dropped.add(folder)
            self.ignore.append(anchored(folder.path, self.root.path))

    def drop_companions(self, tops: Iterable[Folder], kept: Collection[str] = ()) -> None:
        folders = [folder for top in tops for folder in top.walk()]
        found = companions(folders, self.root.path, [*kept, *self.classes]) * self.drops_companions
        self.ignore += [pattern for pattern in found if pattern not in self.ignore]
        self.has_images.cache_clear()

    def unwrapped(self, folder: Folder) -> list[Folder]:
        """Return a folder and the single subfolders that lead from it to several, if any do."""
        chain = [folder]
        while len(own := self.labelled(chain[-1])) == 1 and self.children(*own.values()):
            chain += own.values()
        last = chain[-1]
        is_wrapper = len(own) > 1 or names.is_container(last.name) or last.name == folder.name
        return chain if is_wrapper and not self._is_known(last.name) else [folder]

    def opened(self, split: Folder) -> Folder:
        """Look through the wrappers in a split's folder, but not through its only domain."""
        return [
            split,
            *takewhile(lambda f: names.is_placeholder(f.name), self.unwrapped(split)[1:]),
        ][-1]

    def labelled(self, folder: Folder) -> dict[str, Folder]:
        own = self.children(folder).items()
        return {
            name: f for name, f in own if not names.says_unlabelled(name) or self._is_known(name)
        }

    def is_lettered(self, folder: Folder) -> bool:
        """Whether a folder's classes are grouped by their first letter, as in `a/abbey`."""
        groups = self.children(folder).items()
        inner = [(n, self.children(group)) for n, group in groups if len(n) == 1 and n.isalpha()]
        fits = (own and all(re.match(rf"(?i){n}[^\W\d_]", c) for c in own) for n, own in inner)
        return 2 * sum(map(bool, fits)) > max(2, len(groups))

    def _is_known(self, name: str) -> bool:
        return normalise_name(name) in self._known

    def places(self, folder: Folder, part: Part | None = None) -> Iterator[Place]:
        """Yield the folders of class folders in a domain's folder, through any split folders."""
        for inner in self.unwrapped(folder):
            self.drop(set(self.children(inner).values()) - set(self.labelled(inner).values()))
            part = _inner_part(part, part_of(inner.name) if inner is not folder else None)
        children = self.children(inner)
        splits = {n: k for n, k in names.splits_among(children).items() if not self._is_known(n)}
        is_split = names.is_whole_split(splits.values()) or (len(splits) == len(children) > 1)
        if not is_split:
            yield Place(inner, part)
            return
        others = [f for name, f in children.items() if name not in splits]
        if len(others) > len(splits) or not any(self.children(children[name]) for name in splits):
            raise AmbiguousError(
                f"{inner.path}: {abridge(splits)} are named like splits, but are "
                f"{'among other folders' if len(others) > len(splits) else 'without class folders'}"
                ". If they are classes, list the classes in dataset.classes. Otherwise give the "
                "labels in a table, or leave them out with dataset.ignore"
            )
        for child, own in self.assigned({children[name]: kind for name, kind in splits.items()}):
            yield from self.places(child, _inner_part(part, own))

    def assigned(self, splits: Mapping[Folder, Kind]) -> list[Place]:
        """Give each split folder its part, and drop those that repeat the others."""
        parts: dict[Kind, Part | None] = {part: part for part in get_args(Part)}
        if "train" not in (kinds := set(splits.values())) and kinds & {"trainval", "full"}:
            parts = {"trainval": "train", "test": "test"} if "trainval" in kinds else {"full": None}
        self.drop(folder for folder, kind in splits.items() if kind not in parts)
        return [Place(folder, parts[kind]) for folder, kind in splits.items() if kind in parts]

    def entries(self, domain: str, tops: Sequence[Place]) -> list[Files]:
        """Return the templates of one domain, without placeholders other than the class."""
        places = [place for top in tops for place in self.places(*top)]
        training = (folder for folder, part in places if part == "train")
        trained = {normalise_name(name) for folder in training for name in self.children(folder)}
        entries = []
        for folder, part in places:
            if part and self.has_images(folder) and self._lacks_classes(folder, trained):
                self._drop_or_annotate(folder, domain, part)
                continue
            path = template_of(folder.path, self.root.path)
            is_lettered = not self._known and self.is_lettered(folder)
            inside = [] if is_lettered else self._inside_classes(folder, domain)
            for inner, own in inside or [("", part)]:
                steps = (path, "*" * is_lettered, "{class}", literal(inner), "**")
                template = "/".join(step for step in steps if step not in ("", "."))
                entries.append(Files(path=template, domain=domain, split=own))
        return entries

    def _lacks_classes(self, split: Folder, trained: Collection[str]) -> bool:
        """Loaders need a class folder, so unlabelled images are often put in one of any name."""
        if len(own := list(self.children(split))) != 1:
            return not own
        is_new = len(trained) > 1 and normalise_name(*own) not in trained
        is_dummy = is_new or (own != ["train"] and names.is_placeholder(*own))
        return is_dummy and not self._is_known(*own)

    def _drop_or_annotate(self, folder: Folder, domain: str, part: Part) -> None:
        """Leave out a split without class folders, unless it has labels as Tiny ImageNet's does."""
        if (source := folder.file(f"{folder.name}_annotations.txt")).is_file():
            inner, own = template_of(folder.path, self.root.path), Fixed(domain=domain, split=part)
            table = Table(source=source, header=["path", "label"], folder=f"{inner}/**", fixed=own)
            self.tables.append(table)
        else:
            self.drop([folder])

    def _inside_classes(self, folder: Folder, domain: str) -> list[tuple[str, Part | None]]:
        """Return the split folders that are in every class. Raise if the classes may be others."""
        classes = self.children(folder)
        inner = {name: self.children(f) for name, f in classes.items() if not self.images(f)}
        every = {name: f for own in inner.values() for name, f in own.items()}
        splits, is_nested = names.splits_among(every), len(inner) == len(classes)
        if is_nested and len(splits) == len(every) and names.is_whole_split(splits.values()):
            places = self.assigned({every[name]: kind for name, kind in splits.items()})
            return [(place.folder.name, place.part) for place in places]
        if self._known:
            return []
        for name, own in ((name, self.children(f)) for name, f in classes.items()):
            if names.is_whole_split(names.splits_among(own).values()):
                seen = f"{name} holds the folders {abridge(own)}, but not all images are in splits"
                ways = {"those are splits": "{class}/{split}/**", "they are not": "{class}/**"}
                self.ask(folder, domain, seen, ways)
        shared = [name for name in every if all(name in own for own in inner.values())]
        if is_nested and len(classes) > 1 and len(shared) > 1:
            seen = f"{abridge(classes)} each hold the folders {abridge(shared)}"
            readings = {f"{min(classes)} is a class": "{class}/**"}
            readings[f"{shared[0]} is"] = "*/{class}/**"
            if names.is_whole_split(k for name in classes for k in names.kinds_in(name)):
                readings = {f"{abridge(classes)} are splits": "{split}*/{class}/**"}
            self.ask(folder, domain, seen, readings)
        for name, child in classes.items():
            below = inner.get(name, {})
            if len(below) > 1 and (names.variant_kind(name) or names.is_container(name)):
                seen = f"{name} holds the folders {abridge(below)}, and is beside other folders"
                readings = {f"{name} is a class": "{class}/**"}
                readings[f"{min(below)} is"] = f"{literal(name)}/{{class}}/**"
                self.ask(folder, domain, seen, readings)
            if names.variant_kind(name) in ("test", "validation"):
                raise AmbiguousError(
                    f"{child.path}: is named like a split, but is among class folders. If it is a "
                    "class, list the classes in dataset.classes. Otherwise leave it out, with "
                    f"`ignore: [{literal(name)}]` under dataset, or init's --ignore {literal(name)}"
                )
        return []

    def ask(self, folder: Folder, domain: str, seen: str, readings: Mapping[str, str]) -> NoReturn:
        """Refuse to choose. `readings` has the templates from `folder`, by their meaning."""
        start = names.with_placeholders(template_of(folder.path, self.given_root), domain, None)
        paths = {k: f"{start}/{way}".removeprefix("./") for k, way in readings.items()}
        options = "".join(f'\n  "{path}" if {meaning}' for meaning, path in paths.items())
        raise AmbiguousError(
            f"{folder.path}: {seen}. Say which is meant, as dataset.layout or with init's "
            f"--layout:{options}"
        )

    def tops(self, root: Folder) -> dict[str, dict[Folder, Kind | None]]:
        """Map each possible domain in `root`, normalised, to its folders and their splits."""
        found: dict[str, dict[Folder, Kind | None]] = {}
        for name, child in root.subfolders.items():
            if pair := names.domain_and_kind(name):
                found.setdefault(normalise_name(pair[0]), {})[child] = pair[1]
        splits = names.splits_among(root.subfolders)
        for split, kind in splits.items() if len(splits) > 1 else ():  # One is only a wrapper.
            for name, child in self.opened(root / split).subfolders.items():
                found.setdefault(normalise_name(name), {})[child] = kind
        return found | {normalise_name(name): {root / name: None} for name in root.subfolders}

    def layout(
        self, tops: Mapping[str, Mapping[Folder, Kind | None]], used: Collection[str]
    ) -> list[Files]:
        """Return the layout of the domains with these folders. Only those `used` must be clear."""
        self.drop_companions((folder for own in tops.values() for folder in own), tops)
        raws = [self.unwrapped(top)[-1] / "raw" for own in tops.values() for top in own]
        if not self._known and not all(map(self.has_images, raws)):
            self.drop(filter(self.has_images, raws))  # Some copies keep the originals there.
        entries = []
        for domain, own in tops.items():
            whole = [Place(folder, None) for folder, kind in own.items() if not kind]
            try:
                places = whole or self.assigned({f: kind for f, kind in own.items() if kind})
                entries += self.entries(domain, places)
            except AmbiguousError:
                if domain in used:
                    raise
        self.domains = list(tops)
        return self._shortened(entries, self.domains)

    def _shortened(self, entries: list[Files], domains: list[str]) -> list[Files]:
        """Put placeholders for the domains and the splits, if that matches the same folders."""

        def meaning(layout: list[Files]) -> Iterator[tuple[Path, str, str | None]]:
            for own in layout:
                for f, fields in matching_folders(self.root, own.path.removesuffix("**"), domains):
                    if self.has_images(f) and not ignore.search(relative(f.path, self.root.path)):
                        domain = normalise_name(own.domain or fields["domain"])
                        yield f.path, domain, own.split or fields.get("split")

        ignore, general = matcher(self.ignore), list(dict.fromkeys(map(_general, entries)))
        return general if set(meaning(general)) == set(meaning(entries)) else entries


def _inner_part(outer: Part | None, inner: Part | None) -> Part | None:
    """A training folder may be divided further, but all of a held-out one is held out."""
    return inner or outer if outer in (None, "train") else outer


def _general(files: Files) -> Files:
    path = names.with_placeholders(files.path, files.domain, files.split)
    fixed = {key: getattr(files, key) for key in ("domain", "split") if f"{{{key}}}" not in path}
    return Files(path=path, **fixed)


def find_root(survey: Survey, domains: Collection[str]) -> Folder:
    """Return the survey's root, or the single folder below it that holds the most domains."""
    count = cache(lambda f: len(survey.tops(f).keys() & set(map(normalise_name, domains))))
    best, level = [survey.root], [survey.root]
    for _ in range(MAX_WRAPPERS):
        if count(best[0]) == len(domains):
            break
        # A folder that contains a domain is a data set's root, so do not search below it.
        level = [child for f in level if not count(f) for child in f.subfolders.values()]
        if (most := max(map(count, level), default=0)) > count(best[0]):
            best = [folder for folder in level if count(folder) == most]
    if len(best) > 1:
        copies = abridge(str(folder.path) for folder in best)
        raise InputError(f"dataset.root: the domains are in each of {copies}; choose one")
    return best[0]
