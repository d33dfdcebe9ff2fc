"""Source images restyled as another domain: `<folder>/<domain>/<class>/[<source>/]<image>`."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from harness.digests import digest, file_digests
from harness.errors import InputError, Problems, abridge
from harness.images.collection import ImageSet, Skipped
from harness.images.discovery import AbsentError, from_folder
from harness.images.folders import Folder
from harness.images.splits import Image
from harness.names import fold
from harness.schema.manifest import CellPlan, Frozen
from harness.schema.sweep_file import Dataset, Generated
from harness.storage import data_folder, write_atomically

STEM = 16  # a generated file is named by this much of its original's digest


class Progress(Frozen):
    settings: str  # a hash of all that decides the images
    finished: int = 0  # the `per_pair` that has been reached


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

    def record(self, finished: int) -> None:
        made = Progress(settings=self.settings, finished=finished)
        write_atomically(self._record, made.model_dump_json())

    @property
    def _record(self) -> Path:
        return self.folder / f".from-{self.source}.json"


def folder_of(spec: Generated, dataset: Dataset) -> Path:
    return spec.folder or data_folder() / "generated" / dataset.name / str(spec.generator)


def pairs(spec: Generated | None, dataset: Dataset, cell: CellPlan) -> Iterator[Pair]:
    """Those that a generator has to make for `cell`."""
    for target, sources in cell.restylings.items():
        if spec and spec.generator:
            yield from (Pair(spec, dataset, source, target) for source in sources)


def load_generated(folder: Path, data: ImageSet, targets: Collection[str]) -> ImageSet:
    """Images of `data`'s classes, each under the domain whose style it has."""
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
    found = sorted(file for file in found if file[2].stem not in tested)
    digests = file_digests([path for *_, path in found], folder)
    images = (Image(p, to, y, digests[p], "train") for to, y, p in found if p in digests)
    skipped = (Skipped(p, to, "cannot be read") for to, _, p in found if p not in digests)
    return ImageSet(data.spec, folder, data.classes, tuple(images), tuple(skipped)).checked()


def made_from(made: ImageSet, target: str, sources: Collection[str]) -> list[Image]:
    """Those in `target`'s style, but for any in the folder of a domain that is not a source."""
    barred = set(map(fold, made.spec.prompts)) - set(map(fold, sources))
    own = [
        image
        for image in made.images
        if image.domain == target
        and not barred.intersection(map(fold, image.path.relative_to(made.root).parts[2:-1]))
    ]
    if not own:
        raise InputError(f"{made.root}: has no image of {target} made from {abridge(sources)}")
    return own
