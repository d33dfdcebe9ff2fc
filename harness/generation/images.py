"""Finding generated images: source images restyled to look like another domain.

They are stored as `<folder>/<domain>/<class>/[<source>/]<image>`.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from harness.data.collection import ImageSet, Skipped
from harness.data.keys import image_keys
from harness.data.read.templates import read_files
from harness.data.splits import Image
from harness.data.tree import Folder
from harness.errors import InputError, Problems, abridge
from harness.spec.cell import CellPlan
from harness.spec.dataset import Dataset, Files
from harness.spec.names import normalise_name, safe_filename
from harness.spec.plan import FilePlan
from harness.spec.sweep_file import Generated
from harness.store.digests import digest
from harness.store.files import write_atomically
from harness.store.records import FrozenModel

STEM_LENGTH = 16  # a generated file is named after this many characters of its original's digest


class Progress(FrozenModel):
    """The stored record of what has been generated for one `Pair`."""

    settings: str  # a hash of everything that determines the images
    finished: int = 0  # the largest `per_pair` that has been completed
    originals: tuple[str, ...] = ()  # the `_original_id` of each restyled image


@dataclass(frozen=True)
class Pair:
    """A source domain and the domain in whose style a generator redraws the source's images."""

    spec: Generated
    dataset: Dataset
    source: str
    target: str

    @property
    def folder(self) -> Path:
        return self.spec.folder_for(self.dataset.name) / self.target

    @property
    def settings(self) -> str:
        spec, data = self.spec.model_dump(mode="json", exclude={"folder", "per_pair"}), self.dataset
        prompt = data.prompts[self.target]
        return digest(spec, prompt, data.split_seed, data.classes, data.class_names)

    @property
    def progress(self) -> Progress | None:
        try:
            return Progress.model_validate_json(self._progress_file.read_bytes())
        except (OSError, ValidationError):
            return None

    @property
    def is_finished(self) -> bool:
        made = self.progress
        return bool(made and made.settings == self.settings and made.finished >= self.spec.per_pair)

    def wanted(self, data: ImageSet) -> dict[Path, Image]:
        """Map the path of each image to generate to its original."""
        folders = [self.folder / safe_filename(name) / self.source for name in data.folders]
        chosen = originals(data, self.source, self.spec.per_pair)
        return {
            folders[image.label] / f"{image.digest[:STEM_LENGTH]}.png": image for image in chosen
        }

    def covers(self, data: ImageSet) -> bool:
        """Whether all required originals in `data` have been restyled.

        This detects images generated from a different data set with the same name.
        """
        made = self.progress
        return set(map(_original_id, self.wanted(data))) <= set(made.originals if made else ())

    def record(self, data: ImageSet | None = None) -> None:
        """Reserve the folder for these settings. With `data`, also mark the pair as finished."""
        made = self.progress or Progress(settings=self.settings)
        if data:
            made = Progress(
                settings=self.settings,
                finished=max(made.finished, self.spec.per_pair),
                originals=tuple(sorted({*made.originals, *map(_original_id, self.wanted(data))})),
            )
        write_atomically(self._progress_file, made.model_dump_json())

    @property
    def _progress_file(self) -> Path:
        return self.folder / f".from-{self.source}.json"


def originals(data: ImageSet, source: str, count: int) -> list[Image]:
    """Choose up to `count` of a source's training images, taking one from each class in turn.

    The images chosen for a smaller count are a prefix of those chosen for a larger one.
    """
    unique = {i.digest: i for i in data.images if (i.domain, i.part) == (source, "train")}
    seen: Counter[int] = Counter()
    ranks = {}
    for content, image in sorted(unique.items()):
        ranks[content] = seen[image.label]
        seen[image.label] += 1
    return [unique[content] for content in sorted(ranks, key=ranks.__getitem__)[:count]]


def _original_id(path: Path) -> str:
    """Identify a generated file's original by its class and digest."""
    return f"{path.parts[-3]}/{path.stem}"


def pairs(part: FilePlan, cell: CellPlan) -> Iterator[Pair]:
    """Yield the source-target pairs for which `cell` needs images from a generator."""
    entry = (part.file.methods or {}).get(cell.entry)
    if entry and (spec := entry.generated) and spec.generator:
        for target, sources in cell.restylings.items():
            yield from (Pair(spec, part.dataset, source, target) for source in sources)


def load_generator_output(pairs: Sequence[Pair], data: ImageSet) -> ImageSet:
    """Load the images generated from `data`'s current images. All `pairs` share one root folder."""
    folder = pairs[0].folder.parent
    if not all(pair.covers(data) for pair in pairs):
        raise InputError(
            f"{folder}: was made from other images than {data.spec.name} has now; "
            "run `landa generate` with this sweep's arguments to make the missing ones"
        )
    wanted = {(p.target, i.label, path) for p in pairs for path, i in p.wanted(data).items()}
    return _as_image_set(folder, data, (file for file in wanted if file[2].exists()))


def load_user_generated(folder: Path, data: ImageSet, targets: Collection[str]) -> ImageSet:
    """Load user-supplied generated images of `data`'s classes, filed by the domain they imitate."""
    labels = {
        normalise_name(n): y for names in (data.classes, data.folders) for y, n in enumerate(names)
    }
    problems, root, found = Problems(), Folder(folder), []
    for target in sorted(targets):
        if not (files := list(read_files(root, Files(path="{domain}/{class}/**"), [target]))):
            problems.add(
                f"{folder}: has no images in {target}/<class>/. A search by held-out source needs "
                "images in each source's style too; add them, or turn it off with `search: {}`"
            )
        unknown = sorted({f.label for f in files if normalise_name(f.label) not in labels})
        if unknown and not data.spec.classes:
            problems.add(f"{folder}: {target} has {abridge(unknown)}, which {data.spec.name} lacks")
        known = (file for file in files if file.label not in unknown)
        found += [(target, labels[normalise_name(file.label)], file.path) for file in known]
    problems.raise_if_any()
    # A change to the data can move an original out of the training split. Drop its restyled copies.
    held_out = {image.digest[:STEM_LENGTH] for image in data.images if image.part != "train"}
    return _as_image_set(folder, data, (file for file in found if file[2].stem not in held_out))


def _as_image_set(folder: Path, data: ImageSet, files: Iterable[tuple[str, int, Path]]) -> ImageSet:
    found = sorted(files)
    digests, _ = image_keys([path for *_, path in found], folder, data.pixel_range)
    images = (Image(p, to, y, digests[p], "train") for to, y, p in found if p in digests)
    skipped = (Skipped(p, to, "cannot be read") for to, _, p in found if p not in digests)
    return ImageSet(data.spec, folder, data.classes, tuple(images), tuple(skipped)).checked()


def generated_for(
    made: ImageSet, data: ImageSet, target: str, cell: CellPlan, scored: Iterable[Image]
) -> list[Image]:
    """Return the generated images in `target`'s style that `cell` may train on.

    Images in a subfolder named after a domain that is not one of the sources are excluded. So are
    the restyled copies of `scored` images.
    """
    sources = cell.restylings[target]
    excluded = set(map(normalise_name, made.spec.prompts)) - set(map(normalise_name, sources))
    stems = {image.digest[:STEM_LENGTH] for image in scored}
    own = [
        image
        for image in made.images
        if image.domain == target
        and image.path.stem not in stems
        and not excluded.intersection(
            map(normalise_name, image.path.relative_to(made.root).parts[2:-1])
        )
    ]
    if cell.per_pair:  # another method may have generated more in the same folder
        chosen = {
            i.digest[:STEM_LENGTH] for s in sources for i in originals(data, s, cell.per_pair)
        }
        own = [image for image in own if image.path.stem in chosen]
    if not own:
        raise InputError(f"{made.root}: has no image of {target} made from {abridge(sources)}")
    return own
