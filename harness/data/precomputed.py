"""A data set given as precomputed embeddings in one .npz file, with one row per image."""

import hashlib
import os
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np
from numpy.typing import NDArray

from harness.data.collection import ImageSet
from harness.data.parts import Part, kind_of, official_parts
from harness.data.splits import Image, split
from harness.errors import InputError, Problems
from harness.spec.dataset import MAX_DOMAINS, Dataset
from harness.spec.names import printable
from landa.arrays import as_embeddings, as_labels
from landa.method import IMAGENET_TEMPLATES
from landa.task import CLIP_SCALE

CLASS_TEXT = "class_text"
LOGIT_SCALE = "logit_scale"
BACKBONE = "backbone"  # the name of the model that made the embeddings
DOMAIN_ORDER = "landa_domains"  # marks a file from `landa embed`, which has its images' hashes
LABELS = "landa_labels"  # the classes as the data set's folders or table spell them
ORIGIN = "landa_dataset"  # the name of the data set that was embedded
DRAWN = "landa_drawn"  # the domains whose split was drawn by a seed, and is not official
_PROMPT_SUFFIX = " of each {}"  # appended to a domain's key to make its placeholder prompt


@dataclass(frozen=True)
class Contents:
    """The names of the domains and text arrays in a file, which is all that planning needs."""

    domains: frozenset[str]  # the domains that have labelled embeddings
    texts: frozenset[str]
    d: int
    order: tuple[str, ...] = ()  # the domains' order, if the file gives one
    origin: str = ""
    backbone: str | None = None

    @property
    def has_text(self) -> bool:
        return CLASS_TEXT in self.texts

    def prompts(self, targets: Iterable[str]) -> dict[str, str]:
        """Return a placeholder prompt for each domain.

        If the file has no text embeddings, `targets` are included even if it does not name them.
        """
        described = (key.removesuffix("_text") for key in self.texts if key.endswith("_text"))
        domains = sorted({*self.domains, *described, *(() if self.texts else targets)} - {"class"})
        domains = [*(d for d in self.order if d in domains), *domains]
        return {domain: f"{domain}_text{_PROMPT_SUFFIX}" for domain in domains}


@dataclass(frozen=True)
class Arrays:
    """The validated arrays of an .npz file."""

    path: Path
    classes: tuple[str, ...]
    # (embeddings, labels) by domain.
    images: dict[str, tuple[NDArray[np.float32], NDArray[np.int64]]]
    texts: dict[str, NDArray[np.float32]]  # by their keys in the file
    keys: dict[str, list[str]]  # by domain: what identifies each image, as a file's hash would
    splits: dict[str, NDArray[Any]]  # as the file gives them, since a sweep may ignore them
    order: tuple[str, ...]
    origin: str
    labels: tuple[str, ...]
    logit_scale: float
    backbone: str | None
    drawn: frozenset[str]

    @property
    def contents(self) -> Contents:
        d = next(iter(self.images.values()))[0].shape[1]
        names = frozenset(self.images), frozenset(self.texts)
        return Contents(*names, d, self.order, self.origin, self.backbone)

    def text(self, template: str) -> NDArray[np.float32]:
        """Return the text embeddings for a prompt template, one row per class."""
        key = CLASS_TEXT if template == "{}" else template.removesuffix(_PROMPT_SUFFIX)
        if key not in self.texts:
            what = ", averaged over CLIP's 80 templates" * (key == IMAGENET_TEMPLATES)
            advice = ", or run `landa embed` with this method in the sweep" * bool(self.order)
            raise InputError(
                f"{self.path}: has no array {key!r}, with a row for each class{what}; "
                f"add it{advice}"
            )
        return self.texts[key]


def read(path: Path) -> Arrays:
    """Read and validate an .npz file. The result is cached until the file changes."""
    try:
        return _read(path, path.stat().st_ctime_ns)
    except OSError as error:
        raise InputError(f"dataset.embeddings: {path}: {error.strerror or error}") from None


def _row_key(row: NDArray[np.float32]) -> str:
    return hashlib.sha256(row.tobytes()).hexdigest()


def load_rows(spec: Dataset, needed: Collection[str], optional: Collection[str]) -> ImageSet:
    """Split a file's embeddings as `load_images` splits images, treating each row as an image."""
    assert spec.embeddings
    arrays = read(spec.embeddings)
    if missing := sorted(set(needed) - arrays.images.keys()):
        raise InputError(*(f"{arrays.path}: a source needs {d}_x and {d}_y" for d in missing))
    parts = {domain: _parts(arrays, domain) for domain in arrays.splits if spec.official_split}
    # The split that `landa embed` wrote is final, even if a domain is too small to have every part.
    final = parts.keys() if arrays.order else set[str]()
    if "split_seed" in spec.model_fields_set and final == arrays.images.keys():
        raise InputError(f"dataset.split_seed: has no use, because {arrays.path} gives the split")

    def images(domain: str) -> Iterator[Image]:
        y, given = arrays.images[domain][1], parts.get(domain)
        own = official_parts(set(given or ()))
        for row in y.argsort(kind="stable"):
            part = own.get(given[row], "train") if given else "train"
            path = arrays.path / domain / str(row)
            yield Image(path, domain, int(y[row]), arrays.keys[domain][row], part)

    rows = [image for domain in sorted(arrays.images) for image in images(domain)]
    used = (*needed, *optional)
    official = {i.domain for i in rows if i.part == "test" or i.domain in final}.intersection(used)
    kept = [image for image in rows if image.domain in final]
    rest = split([image for image in rows if image.domain not in final], spec.split_seed)
    return ImageSet(
        spec,
        arrays.path,
        arrays.classes,
        tuple(sorted((i for i in kept + rest if i.domain in used), key=lambda i: i.domain)),
        absent=tuple(domain for domain in optional if domain not in arrays.images),
        official=frozenset(official),
        drawn=arrays.drawn,
        labels=arrays.labels,
    )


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
    keys, splits = {}, {d: given[f"{d}_split"] for d in domains if f"{d}_split" in given}
    is_complete = DOMAIN_ORDER in given
    for key in [*(f"{d}_x" for d in domains), *described]:
        try:
            x = as_embeddings(given[key], key, d).numpy()
            # Scaling the unit vectors that `landa embed` wrote would change their last bits.
            is_own = is_complete and given[key].dtype == x.dtype
            x = given[key] if is_own and np.allclose(given[key], x, atol=1e-6) else x
            d = x.shape[1]
            if key.endswith("_x"):
                domain, labels = key[:-2], f"{key[:-2]}_y"
                images[domain] = x, as_labels(given[labels], labels, len(x), count).numpy()
                ids = _strings(given, f"{domain}_id", len(x)) if is_complete else None
                keys[domain] = ids or list(map(_row_key, x))
            elif len(x) == (count or len(x)):
                texts[key] = x
            else:
                problems.add(f"{path}: {key} has {len(x)} rows, but there are {count} classes")
        except ValueError as error:
            problems.add(f"{path}: {error}")
    problems.raise_if_any()
    if is_complete:
        _require_one_row_per_key(path, images, keys)
    if names is None:
        names = np.arange(count or 1 + max(int(y.max(initial=0)) for _, y in images.values()))
    classes = tuple(map(printable, names.astype(str).ravel().tolist()))
    order = tuple(given[DOMAIN_ORDER].astype(str).ravel().tolist()) if is_complete else ()
    origin, spellings = str(given.get(ORIGIN, "")), tuple(map(str, given.get(LABELS, classes)))
    scale = _logit_scale(path, given.get(LOGIT_SCALE, np.array(CLIP_SCALE)))
    about = (order, origin, spellings, scale, _backbone(path, given.get(BACKBONE)))
    drawn = frozenset(np.ravel(given.get(DRAWN, ())).astype(str).tolist())
    return Arrays(path, classes, images, texts, keys, splits, *about, drawn)


def _backbone(path: Path, given: NDArray[Any] | None) -> str | None:
    if given is None:
        return None
    if given.size != 1 or given.dtype.kind not in "US":
        raise InputError(f'{path}: {BACKBONE} should be one name, as in {BACKBONE}="RN50"')
    name = given.item()
    return printable(os.fsdecode(name)).strip() or None


def _logit_scale(path: Path, given: NDArray[Any]) -> float:
    if given.size != 1 or given.dtype.kind not in "fiu" or not 5 <= given.item() < np.inf:
        raise InputError(
            f"{path}: {LOGIT_SCALE} should be one number of 5 or more, such as CLIP's 100. A model "
            "stores its logarithm, so write model.logit_scale.exp()"
        )
    return round(float(given.item()), 2)


def _strings(given: Mapping[str, Any], key: str, count: int) -> list[str] | None:
    if key not in given:
        return None
    if given[key].shape not in ((count,), (count, 1)) or given[key].dtype.kind not in "US":
        raise ValueError(f"{key} should be {count} strings, one for each image")
    return list(given[key].astype(str).ravel().tolist())


def _parts(arrays: Arrays, domain: str) -> list[Part]:
    """Return the part of each of a domain's rows."""
    key, rows = f"{domain}_split", len(arrays.keys[domain])
    try:
        names = _strings({key: arrays.splits[domain]}, key, rows) or []
        kinds = {name: kind_of(name) for name in set(names)}
        if unknown := [name for name, kind in kinds.items() if kind not in get_args(Part)]:
            raise ValueError(f"{key} should hold train, validation or test, not {min(unknown)!r}")
    except ValueError as error:
        advice = "To ignore it, write `official_split: false` under dataset"
        raise InputError(f"{arrays.path}: {error}. {advice}") from None
    return [cast(Part, kinds[name]) for name in names]


def _require_one_row_per_key(
    path: Path, images: Mapping[str, tuple[Any, Any]], keys: Mapping[str, list[str]]
) -> None:
    rows: dict[str, NDArray[np.float32]] = {}
    for domain, (x, _) in images.items():
        for key, row in zip(keys[domain], x, strict=True):
            if not np.array_equal(rows.setdefault(key, row), row):
                raise InputError(f"{path}: {domain}_id gives {key!r} to two different embeddings")
