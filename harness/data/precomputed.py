"""A data set given as precomputed embeddings in one .npz file, with one row per image."""

import hashlib
import zipfile
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.data.collection import ImageSet
from harness.data.names import printable
from harness.data.splits import Image, split
from harness.errors import InputError, Problems
from harness.schema.sweep_file import MAX_DOMAINS, Dataset
from landa.arrays import as_embeddings, as_labels
from landa.method import IMAGENET_TEMPLATES

CLASS_TEXT = "class_text"
_PROMPT_SUFFIX = " of each {}"  # appended to a domain's key to make its placeholder prompt


@dataclass(frozen=True)
class Contents:
    """The names of the domains and text arrays in a file, which is all that planning needs."""

    domains: frozenset[str]  # the domains that have labelled embeddings
    texts: frozenset[str]

    @property
    def has_text(self) -> bool:
        return CLASS_TEXT in self.texts

    def prompts(self, targets: Iterable[str]) -> dict[str, str]:
        """Return a placeholder prompt for each domain.

        If the file has no text embeddings, `targets` are included even if it does not name them.
        """
        described = (key.removesuffix("_text") for key in self.texts if key.endswith("_text"))
        domains = sorted({*self.domains, *described, *(() if self.texts else targets)} - {"class"})
        return {domain: f"{domain}_text{_PROMPT_SUFFIX}" for domain in domains}


@dataclass(frozen=True)
class Arrays:
    """The validated arrays of an .npz file."""

    path: Path
    classes: tuple[str, ...]
    # (embeddings, labels) by domain.
    images: dict[str, tuple[NDArray[np.float32], NDArray[np.int64]]]
    texts: dict[str, NDArray[np.float32]]  # by their keys in the file

    @property
    def contents(self) -> Contents:
        return Contents(frozenset(self.images), frozenset(self.texts))

    def text(self, template: str) -> NDArray[np.float32]:
        """Return the text embeddings for a prompt template, one row per class."""
        key = CLASS_TEXT if template == "{}" else template.removesuffix(_PROMPT_SUFFIX)
        if key not in self.texts:
            raise InputError(
                f"{self.path}: has no array {key!r}, with a row for each class; add it"
            )
        return self.texts[key]


def read(path: Path) -> Arrays:
    """Read and validate an .npz file. The result is cached until the file changes."""
    try:
        return _read(path, path.stat().st_ctime_ns)
    except OSError as error:
        raise InputError(f"dataset.embeddings: {path}: {error.strerror or error}") from None


def row_key(row: NDArray[np.float32]) -> str:
    return hashlib.sha256(row.tobytes()).hexdigest()


def load_rows(spec: Dataset, needed: Collection[str], optional: Collection[str]) -> ImageSet:
    """Split a file's embeddings as `load_images` splits images, treating each row as an image."""
    assert spec.embeddings
    arrays = read(spec.embeddings)
    if missing := sorted(set(needed) - arrays.images.keys()):
        raise InputError(*(f"{arrays.path}: a source needs {d}_x and {d}_y" for d in missing))
    rows = [
        Image(arrays.path / domain / str(row), domain, int(y[row]), row_key(x[row]), "train")
        for domain, (x, y) in sorted(arrays.images.items())
        for row in y.argsort(kind="stable")
    ]
    own = (i for i in split(rows, spec.split_seed) if i.domain in (*needed, *optional))
    absent = tuple(domain for domain in optional if domain not in arrays.images)
    return ImageSet(spec, arrays.path, arrays.classes, tuple(own), absent=absent)


def _load_arrays(path: Path) -> dict[str, Any]:
    with path.open("rb") as raw:
        try:
            with np.lib.npyio.NpzFile(raw) as file:  # NpzFile rejects pickles
                if any(name.endswith("/data.pkl") for name in file.files):
                    raise InputError(
                        f"{path}: was written by torch.save, and is not read; write the same "
                        "keys with numpy.savez(FILE, **{k: v.numpy() for k, v in tensors.items()})"
                    )
                _require_domain_limit(path, file.files)
                # NumPy skips the CRC of an array whose damaged header makes it stop reading early.
                # It writes no comments: one means that a damaged index is hiding later arrays.
                assert file.zip
                if file.zip.testzip() or any(entry.comment for entry in file.zip.infolist()):
                    raise zipfile.BadZipFile("its checksums or its index do not match its content")
                return dict(file)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # zipfile, zlib and NumPy's header parser raise many types
            raise InputError(
                f"{path}: should be plain arrays from numpy.savez, but is damaged or of another "
                f"kind ({error})"
            ) from None


def _require_domain_limit(path: Path, keys: Iterable[str]) -> None:
    domains = {key.rpartition("_")[0] for key in keys if key.endswith(("_x", "_text"))} - {"class"}
    if len(domains) > MAX_DOMAINS:
        raise InputError(f"{path}: has {len(domains):,} domains; the limit is {MAX_DOMAINS}")


@lru_cache(1)
def _read(path: Path, version: int) -> Arrays:
    given = _load_arrays(path)
    domains = [k[:-2] for k in given if k.endswith("_x") and f"{k[:-2]}_y" in given]
    described = [k for k in given if k.endswith("_text") or "{}" in k or k == IMAGENET_TEMPLATES]
    if not domains:
        raise InputError(
            f"{path}: has no labelled images; they go under DOMAIN_x, and labels under DOMAIN_y"
        )
    names = given.pop("classes", None)
    count = np.size(names) if names is not None else len(given.get(CLASS_TEXT, ())) or None
    problems, images, texts, d = Problems(), {}, {}, None
    for key in [*(f"{d}_x" for d in domains), *described]:
        try:
            x = as_embeddings(given[key], key, d).numpy()
            d = x.shape[1]
            if key.endswith("_x"):
                labels = f"{key[:-2]}_y"
                images[key[:-2]] = x, as_labels(given[labels], labels, len(x), count).numpy()
            elif len(x) == (count or len(x)):
                texts[key] = x
            else:
                problems.add(f"{path}: {key} has {len(x)} rows, but there are {count} classes")
        except ValueError as error:
            problems.add(f"{path}: {error}")
    problems.raise_if_any()
    if names is None:
        names = np.arange(count or 1 + max(int(y.max(initial=0)) for _, y in images.values()))
    return Arrays(path, tuple(map(printable, names.astype(str).ravel().tolist())), images, texts)
