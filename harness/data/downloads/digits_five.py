"""Unpacking Digits-five's MATLAB files, as M3SDA's authors distribute them, into image folders."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from harness.data.downloads import Counter, PendingDownload
from harness.data.downloads.staging import replace_folder, workspace
from harness.errors import InputError
from harness.store.digests import digest
from harness.store.files import data_folder

NAME = "digits_five"
PARTS = ("train", "test")
# Each domain's file, and the keys of its images and labels. {} stands for the part.
FILES = {
    "mnist": ("mnist_data.mat", "{}_32", "label_{}"),
    "mnist_m": ("mnistm_with_label.mat", "{}", "label_{}"),
    "svhn": ("svhn_{}_32x32.mat", "X", "y"),
    "syn": ("syn_number.mat", "{}_data", "{}_label"),
    "usps": ("usps_28x28.mat", "dataset", "dataset"),
}


@dataclass(frozen=True)
class MatFiles:
    """A folder with some or all of Digits-five's files."""

    root: Path

    @classmethod
    def find(cls, root: Path) -> "MatFiles | None":
        """Return the files in `root` or in a subfolder. Return None if it has image folders.

        If it has neither, the result names the missing files when it is used.
        """
        subfolders = sorted(root.glob("*/"))
        for found in map(cls, (root, *subfolders)):
            if any(path.is_file() for domain in FILES for path in found._paths(domain)):
                return found
        return None if subfolders else cls(root)

    @property
    def destination(self) -> Path:
        """The folder for the images."""
        return data_folder() / f"{NAME}-{digest(str(self.root))[:12]}"

    def _paths(self, domain: str) -> list[Path]:
        return [self.root / FILES[domain][0].format(part) for part in PARTS]

    def _stamp(self, folder: Path, domain: str) -> Path:
        """Return the file, beside `folder`, that marks a domain's present files as unpacked."""
        states = [(path.stat().st_size, path.stat().st_mtime_ns) for path in self._paths(domain)]
        return folder.with_name(f".{folder.name}-{domain}-{digest(states)[:12]}")

    def _to_unpack(self, folder: Path, domains: Collection[str]) -> list[str]:
        wanted = [domain for domain in FILES if domain in domains]
        paths = dict.fromkeys(path for domain in wanted for path in self._paths(domain))
        if missing := [path.name for path in paths if not path.is_file()]:
            raise InputError(
                f"{self.root}: lacks {', '.join(missing)}. Digits-five is not downloaded for you: "
                "unzip M3SDA's Digit-Five files and give their folder as dataset.root, or leave "
                "their domains out of `scenarios`"
            )
        return [
            d for d in wanted if not ((folder / d).is_dir() and self._stamp(folder, d).exists())
        ]

    def pending(self, folder: Path, domains: Collection[str]) -> list[PendingDownload]:
        paths = {domain: self._paths(domain) for domain in self._to_unpack(folder, domains)}
        sizes = {domain: sum(p.stat().st_size for p in set(own)) for domain, own in paths.items()}
        return [PendingDownload(f"the images of {d}", str(paths[d][0]), sizes[d]) for d in paths]

    def fetch(self, folder: Path, domains: Collection[str], counter: Counter) -> None:
        if not self._to_unpack(folder, domains):
            return
        with workspace(folder.with_name(f".{folder.name}"), counter) as scratch:
            folder.mkdir(exist_ok=True)
            for domain in self._to_unpack(folder, domains):
                for outdated in folder.parent.glob(f".{folder.name}-{domain}-*"):
                    outdated.unlink()
                with replace_folder(scratch, folder / domain) as draft:
                    for part, path in zip(PARTS, self._paths(domain), strict=True):
                        images, labels = read_part(path, domain, part)
                        update = counter(f"Unpacking {domain}, {part}")
                        for done in _write(images, labels, draft / part):
                            update(done, len(labels))
                self._stamp(folder, domain).touch()


def read_part(path: Path, domain: str, part: str) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Return the images, (images, height, width, 3), and the digits of one part of a domain."""
    from scipy.io import loadmat  # slow to import

    try:
        return _standardise(*_arrays(loadmat(path), domain, part))
    except MemoryError:
        raise
    except Exception as error:  # SciPy raises many types for a damaged file.
        cause = f"it has no array {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path}: is damaged, or is not Digits-five's file of that name ({cause})"
        ) from None


def _arrays(content: Mapping[str, Any], domain: str, part: str) -> tuple[Any, Any]:
    """Return a part's images, with the image as the first axis and the colour as the last."""
    images, labels = (content[key.format(part)] for key in FILES[domain][1:])
    if domain == "svhn":
        return np.moveaxis(images, -1, 0), labels
    if domain == "usps":  # One cell array, with a row for each part and values from 0 to 1.
        images, labels = images[PARTS.index(part)]
        return 255 * images.reshape(-1, 28, 28, 1), labels
    return (images.reshape(-1, 32, 32, 1) if domain == "mnist" else images), labels


def _standardise(images: Any, labels: Any) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    is_one_hot = labels.shape == (len(images), 10)
    digits = labels.argmax(axis=1) if is_one_hot else labels.ravel()
    if len(digits) != len(images) or not np.isin(digits, range(11)).all():
        raise ValueError(f"its labels are not one digit for each of its {len(images):,} images")
    if images.ndim != 4 or not (images.min() >= 0 and 1 < images.max() < 256):
        raise ValueError("its images are not arrays of values from 0 to 255")
    coloured = np.broadcast_to(images.round().astype(np.uint8), (*images.shape[:3], 3))
    return coloured, digits.astype(np.int64) % 10  # SVHN labels its zeros 10.


def _write(images: NDArray[np.uint8], labels: NDArray[np.int64], folder: Path) -> Iterator[int]:
    """Save each image in its digit's folder, and yield how many are done."""
    for digit in np.unique(labels):
        (folder / str(digit)).mkdir(parents=True)
    for row, (image, digit) in enumerate(zip(images, labels, strict=True)):
        Image.fromarray(image).save(folder / str(digit) / f"{row:06}.png", compress_level=1)
        yield row + 1
