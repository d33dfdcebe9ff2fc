"""Finding the domains in a folder for which there is no sweep file yet."""

from collections.abc import Mapping

from harness.data.detect.folders import AmbiguousError, Survey
from harness.data.detect.names import domain_and_kind, is_placeholder, says_unlabelled, splits_among
from harness.data.parts import Kind
from harness.data.tree import Folder
from harness.errors import InputError, abridge
from harness.spec.dataset import Files
from harness.spec.names import normalise_name

Tops = Mapping[Folder, Kind | None]


def layout_of_folder(survey: Survey, target: str | None) -> list[Files]:
    """Return the layout of a folder of domains, or of classes. `target` is never a class."""
    root, goal = survey.root, normalise_name(target or "")
    survey.drop_companions([root], [goal])
    chain = survey.unwrapped(root)
    for folder in chain:  # A wrapper may be the only domain, and hold the target's folder.
        if folder.has_subfolder(goal):
            break
    names = _candidates(survey, folder, goal)
    tops = {name: survey.tops(folder)[normalise_name(name)] for name in names}
    classes = {name: _classes(survey, own) for name, own in tops.items()}
    domains = [name for name in names if classes[name]]
    flat = [name for name in names if not classes[name] and normalise_name(name) != goal]
    flat = [name for name in flat if not is_placeholder(name) or name == "train"]
    has_target = goal in map(normalise_name, names)
    shared = any(classes[a] & classes[b] for a in domains for b in domains if a < b)
    if (shared and len(domains) > len(flat)) or (len(domains) == 1 and not flat):
        return survey.layout({name: tops[name] for name in domains}, domains)
    if has_target and not domains:
        raise InputError(
            f"{folder.path}: has no class folders in {abridge(names)}, so the target {target} "
            "would be a class. Arrange the images as <domain>/<class>/, give the labels in a "
            "table (--table), or give the target another name"
        )
    only = next(f for f in (*chain[::-1], root) if f is root or not is_placeholder(f.name))
    name = only_source(only.name, target)
    places = [folder, *(survey.opened(folder / split) for split in splits_among(folder.subfolders))]
    is_lettered = any(map(survey.is_lettered, places))
    if domains and not is_lettered and (len(domains) >= len(flat) or shared):
        first, inner = domains[0], min(classes[domains[0]])
        ways = {"it is a domain": "{domain}/{class}/**", "it is a class": "{class}/**"}
        ways["it groups classes"] = "*/{class}/**"
        seen = f"{first} holds folders such as {inner}, but those beside it do not hold the same"
        survey.ask(folder, "", seen, ways)
    return survey.layout({name: {only: None}}, [name])


def only_source(folder: str, target: str | None) -> str:
    """Name the only source after its folder."""
    return folder if normalise_name(folder) not in ("", normalise_name(target or "")) else "source"


def _candidates(survey: Survey, folder: Folder, goal: str) -> list[str]:
    """Return the names that may be domains, looking through any split folders."""
    own = survey.children(folder)
    names = [name for name in own if not says_unlabelled(name) or normalise_name(name) == goal]
    pairs = {name: pair for name in names if (pair := domain_and_kind(name))}
    splits = splits_among(names)
    is_paired = len(set(pairs.values())) > len({domain for domain, _ in pairs.values()})
    if is_paired and (not splits or len(pairs) < len(names)):
        names = [pairs.get(name, [name])[0] for name in names]
    if len(splits) > 1 and set(splits) <= set(names) and goal not in map(normalise_name, splits):
        inner = (n for split in splits for n in survey.labelled(survey.opened(folder / split)))
        names = [*inner, *(name for name in names if name not in splits)]
    return sorted({normalise_name(name): name for name in names[::-1]}.values())


def _classes(survey: Survey, tops: Tops) -> set[str]:
    """Return the classes that these folders would have as a domain, if most images are in any."""
    trial, found = Survey(survey.root, survey.given_root, ignore=[*survey.ignore]), set[str]()
    for top in tops:
        try:
            folders = [place.folder for place in trial.places(top)]
        except AmbiguousError:  # It is asked about later, if it is a domain at all.
            folders = [top]
        for folder in folders:
            children = trial.children(folder)
            nested = sum(len(below.images) for own in children.values() for below in own.walk())
            if all(map(is_placeholder, children)):  # They may be splits, such as `test_1`.
                children = {n: f for c in children.values() for n, f in trial.children(c).items()}
            if nested > len(folder.images) and not all(map(is_placeholder, children)):
                found |= set(map(normalise_name, children))
    return found
