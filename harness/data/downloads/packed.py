"""Downloading the data sets that come whole, in archives: Photo-Art-50 and TerraIncognita."""

import json
import tarfile
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harness.data.downloads import Counter, PendingDownload
from harness.data.downloads.staging import replace_folder, workspace
from harness.data.downloads.transfer import OWN_COPY, Remote, download
from harness.data.downloads.unzipping import ZIP_ERRORS
from harness.data.tree import Folder, is_image
from harness.errors import InputError
from harness.spec.names import safe_filename

LILA = "https://storage.googleapis.com/public-datasets-lila/caltechcameratraps"
TERRA_LOCATIONS = ("38", "43", "46", "100")
TERRA_CLASSES = (
    "bird", "bobcat", "cat", "coyote", "dog", "empty", "opossum", "rabbit", "raccoon", "squirrel",
)  # fmt: skip
Images = Iterator[tuple[Sequence[str], bytes]]  # the steps of each image's path, and its content


@dataclass(frozen=True)
class PackedSet:
    remotes: tuple[Remote, ...]
    unpack: Callable[..., Images]  # takes the path of each downloaded file
    count: int  # of the images, for the progress bar

    def pending(self, folder: Path, domains: Collection[str]) -> list[PendingDownload]:
        return [] if Folder(folder).subfolders else [remote.pending for remote in self.remotes]

    def fetch(self, folder: Path, domains: Collection[str], counter: Counter) -> None:
        if not self.pending(folder, domains):
            return
        with workspace(folder.resolve().with_name(f".{folder.name}.download"), counter) as scratch:
            if not self.pending(folder, domains):  # another process unpacked it meanwhile
                return
            archives = [download(remote, scratch, counter) for remote in self.remotes]
            update, done = counter("Unpacking images"), 0
            try:
                with replace_folder(scratch, folder) as draft:
                    for done, (steps, content) in enumerate(self.unpack(*archives), start=1):
                        path = Path(draft, *map(safe_filename, steps))
                        path.parent.mkdir(parents=True, exist_ok=True)
                        path.write_bytes(content)
                        update(done, max(done, self.count))
                    if not done:
                        raise LookupError("it has none of the expected images")
            except (*ZIP_ERRORS, tarfile.TarError, ValueError, LookupError) as error:
                for archive in archives:
                    archive.unlink()
                raise InputError(
                    f"{self.remotes[-1].url}: is damaged ({error}); run again, or {OWN_COPY}"
                ) from None


def _photo_art(archive: Path) -> Images:
    with zipfile.ZipFile(archive) as zipped:
        for name in filter(is_image, zipped.namelist()):
            yield PurePosixPath(name).parts[-2:], zipped.read(name)


def _terra(labels: Path, images: Path) -> Images:
    """Yield the images of the four locations and ten classes that DomainBed chose."""
    with zipfile.ZipFile(labels) as zipped:
        [name, *_] = (name for name in zipped.namelist() if name.endswith(".json"))
        coco = json.loads(zipped.read(name))
    classes = {category["id"]: category["name"] for category in coco["categories"]}
    files = {image["id"]: image for image in coco["images"]}
    folders: dict[str, set[tuple[str, str]]] = {}
    for annotation in coco["annotations"]:
        image, label = files[annotation["image_id"]], classes[annotation["category_id"]]
        if str(image["location"]) in TERRA_LOCATIONS and label in TERRA_CLASSES:
            steps = f"location_{image['location']}", label
            folders.setdefault(image["file_name"], set()).add(steps)
    with tarfile.open(images, "r|gz") as tar:
        for member in tar:
            name = PurePosixPath(member.name).name
            if name in folders and member.isfile() and (file := tar.extractfile(member)):
                content = file.read()
                yield from (((*steps, name), content) for steps in sorted(folders[name]))


_PHOTO_ART = "BathVisArtData/PhotoArt50/archive/c5f6bc1736607862290b5e2b3cc7522e20d0499f.zip"
_TERRA = (
    Remote(f"{LILA}/labels/caltech_camera_traps.json.zip", OWN_COPY),
    Remote(f"{LILA}/eccv_18_all_images_sm.tar.gz", OWN_COPY, 6_492_615_601),
)
PACKED = {
    "photo_art_50": PackedSet(
        (Remote(f"https://github.com/{_PHOTO_ART}", OWN_COPY),), _photo_art, count=5375
    ),
    "terra_incognita": PackedSet(_TERRA, _terra, count=24_330),
}
