"""Source images restyled as another domain: `<folder>/<domain>/<class>/[<source>/]<image>`."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from harness.data.collection import ImageSet, Skipped
from harness.data.discovery import AbsentError, from_folder
from harness.data.folders import Folder
from harness.data.names import fold, plain_name
from harness.data.splits import Image
from harness.errors import InputError, Problems, abridge
from harness.schema.cell import CellPlan, Frozen
from harness.schema.sweep_file import Dataset, Generated
from harness.store.digests import digest, file_digests
from harness.store.files import data_folder, write_atomically

STEM = 16  # a generated file is named by this much of its original's digest


class Progress(Frozen):
    settings: str  # a hash of all that decides the images
    finished: int = 0  # the `per_pair` that has been reached
    originals: tuple[str, ...] = ()  # those that have been restyled, as `_original` names them


@dataclass(frozen=True)
class Pair:
    """The images that a generator makes of one source in the style of one other domain."""

    spec: Generated
    dataset: Dataset
    source: str
    target: str

    @property
    def folder(self) -> Path:
        return folder_of(self.spec, self.dataset) / self.target

    @property
    def settings(self) -> str:
        spec, data = self.spec.model_dump(mode="json", exclude={"folder", "per_pair"}), self.dataset
        return digest(
            spec, data.prompts[self.target], data.split_seed, data.classes, data.class_names
        )

    @property
    def progress(self) -> Progress | None:
        try:
            return Progress.model_validate_json(self._record.read_bytes())
        except (OSError, ValidationError):
            return None

    @property
    def is_finished(self) -> bool:
        made = self.progress
        return bool(made and made.settings == self.settings and made.finished >= self.spec.per_pair)

    def wanted(self, data: ImageSet) -> dict[Path, Image]:
        """The file that each original is restyled into."""
        folders = [self.folder / plain_name(name) / self.source for name in data.folders]
        chosen = originals(data, self.source, self.spec.per_pair)
        return {folders[image.label] / f"{image.digest[:STEM]}.png": image for image in chosen}

    def covers(self, data: ImageSet) -> bool:
        """Whether it was made from these images, and not from others of the same name."""
        made = self.progress
        return set(map(_original, self.wanted(data))) <= set(made.originals if made else ())

    def record(self, data: ImageSet | None = None) -> None:
        """Claim the folder for these settings and, given `data`, note that it is done."""
        made = self.progress or Progress(settings=self.settings)
        if data:
            made = Progress(
                settings=self.settings,
                finished=max(made.finished, self.spec.per_pair),
                originals=tuple(sorted({*made.originals, *map(_original, self.wanted(data))})),
            )
        write_atomically(self._record, made.model_dump_json())

    @property
    def _record(self) -> Path:
        return self.folder / f".from-{self.source}.json"


def originals(data: ImageSet, source: str, count: int) -> list[Image]:
    """Training images, from each class in turn. A larger count only adds to them."""
    unique = {i.digest: i for i in data.images if (i.domain, i.part) == (source, "train")}
    seen: Counter[int] = Counter()
    turns = {}
    for content, image in sorted(unique.items()):
        turns[content] = seen[image.label]
        seen[image.label] += 1
    return [unique[content] for content in sorted(turns, key=turns.__getitem__)[:count]]


def _original(path: Path) -> str:
    """The class and the content of the image that a generated file was made from."""
    return f"{path.parts[-3]}/{path.stem}"


def folder_of(spec: Generated, dataset: Dataset) -> Path:
    return spec.folder or data_folder() / "generated" / dataset.name / str(spec.generator)


def pairs(spec: Generated | None, dataset: Dataset, cell: CellPlan) -> Iterator[Pair]:
    """Those that a generator has to make for `cell`."""
    for target, sources in cell.restylings.items():
        if spec and spec.generator:
            yield from (Pair(spec, dataset, source, target) for source in sources)


def load_made(pairs: Sequence[Pair], data: ImageSet) -> ImageSet:
    """What a generator has made of `data`'s present images, in the one folder of `pairs`."""
    folder = pairs[0].folder.parent
    if not all(pair.covers(data) for pair in pairs):
        raise InputError(
            f"{folder}: was made from other images than {data.spec.name} has now; "
            "`python -m harness.generate`, with this sweep's arguments, makes the rest"
        )
    wanted = {(p.target, i.label, path) for p in pairs for path, i in p.wanted(data).items()}
    return _as_set(folder, data, (file for file in wanted if file[2].exists()))


def load_generated(folder: Path, data: ImageSet, targets: Collection[str]) -> ImageSet:
    """A user's images of `data`'s classes, each under the domain whose style it has."""
    labels = {fold(n): y for names in (data.classes, data.folders) for y, n in enumerate(names)}
    problems, root, found = Problems(), Folder(folder), []
    for target in sorted(targets):
        try:
            files = from_folder(root, target)
        except AbsentError as error:
            problems.add(
                f"{error}. A search by held-out source needs images in each source's style too; "
                "`search: {}` does without"
            )
            continue
        strange = sorted({f.class_folder for f in files if fold(f.class_folder) not in labels})
        if strange and not data.spec.classes:
            problems.add(f"{folder}: {target} has {abridge(strange)}, which {data.spec.name} lacks")
        found += [
            (target, labels[fold(f.class_folder)], f.path)
            for f in files
            if f.class_folder not in strange
        ]
    problems.raise_if_any()
    # A change to the data can move an original into the test part.
    tested = {image.digest[:STEM] for image in data.images if image.part != "train"}
    return _as_set(folder, data, (file for file in found if file[2].stem not in tested))


def _as_set(folder: Path, data: ImageSet, files: Iterable[tuple[str, int, Path]]) -> ImageSet:
    found = sorted(files)
    digests = file_digests([path for *_, path in found], folder)
    images = (Image(p, to, y, digests[p], "train") for to, y, p in found if p in digests)
    skipped = (Skipped(p, to, "cannot be read") for to, _, p in found if p not in digests)
    return ImageSet(data.spec, folder, data.classes, tuple(images), tuple(skipped)).checked()


def made_from(made: ImageSet, data: ImageSet, target: str, cell: CellPlan) -> list[Image]:
    """Those in `target`'s style, but for any in the folder of a domain that is not a source."""
    sources = cell.restylings[target]
    barred = set(map(fold, made.spec.prompts)) - set(map(fold, sources))
    own = [
        image
        for image in made.images
        if image.domain == target
        and not barred.intersection(map(fold, image.path.relative_to(made.root).parts[2:-1]))
    ]
    if cell.per_pair:  # another method may have had more made in the same folder
        chosen = {i.digest[:STEM] for s in sources for i in originals(data, s, cell.per_pair)}
        own = [image for image in own if image.path.stem in chosen]
    if not own:
        raise InputError(f"{made.root}: has no image of {target} made from {abridge(sources)}")
    return own
