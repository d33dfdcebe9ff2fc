"""The built-in data sets: what a bare `dataset: {name: ...}` brings."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness import demo
from harness.errors import InputError
from harness.names import fold
from harness.schema.sweep_file import Dataset
from harness.storage import data_folder


@dataclass(frozen=True)
class BuiltIn:
    prompts: dict[str, str]
    credit: str
    origin: str = ""  # where a user gets it
    make: Callable[[Path], None] | None = None  # or how the package makes it


def _make_digits(root: Path) -> None:
    from harness.demo.digits import write_digits  # scikit-learn is slow to import

    write_digits(root)


CATALOG = {
    "office_home": BuiltIn(
        {
            "art": "art of a {}",
            "clipart": "clipart of a {}",
            "product": "a stock photo of a {}",
            "real_world": "a real world photo of a {}",
        },
        credit="Office-Home is by Venkateswara et al. (2017), for research use only.",
        origin="unpack its authors' archive, OfficeHomeDataset_10072016",
    ),
    "pacs": BuiltIn(
        {
            "art_painting": "a painting of a {}",
            "cartoon": "a cartoon of a {}",
            "photo": "a photo of a {}",
            "sketch": "a sketch of a {}",
        },
        credit="PACS is by Li, Yang, Song and Hospedales (2017), for research use only.",
        origin="unpack a copy of PACS",
    ),
    "digits": BuiltIn(
        demo.PROMPTS,
        credit="The handwritten digits are scikit-learn's copy of Alpaydin and Kaynak's; "
        "the others are drawn by the package.",
        make=_make_digits,
    ),
}


def complete(dataset: Dataset) -> Dataset:
    """Add a built-in set's prompts under the user's own, and check that there are enough."""
    builtin = CATALOG.get(dataset.name)
    if not builtin and not (dataset.root and dataset.prompts):
        raise InputError(
            f"dataset: {dataset.name} is not built in ({', '.join(CATALOG)}), "
            "so it needs root and prompts"
        )
    prompts = dict(builtin.prompts if builtin else {})
    spellings = {fold(domain): domain for domain in prompts}
    given: dict[str, str] = {}
    for domain, prompt in dataset.prompts.items():
        if (twin := given.setdefault(fold(domain), domain)) != domain:
            raise InputError(f"dataset.prompts: {twin} and {domain} are one domain; keep one")
        prompts[spellings.get(fold(domain), domain)] = prompt
    if len(prompts) < 2:
        raise InputError("dataset.prompts: give two domains or more: a source and a target")
    return dataset.model_copy(update={"prompts": prompts})


def locate(dataset: Dataset) -> Path:
    """The folder that holds the domains."""
    root = dataset.root or data_folder() / dataset.name
    if root.is_dir():
        return root
    if dataset.root:
        raise InputError(f"dataset.root: there is no folder {root}")
    builtin = CATALOG[dataset.name]
    if not builtin.make:
        raise InputError(
            f"dataset: {dataset.name} is not in {root}; {builtin.origin}, and name the folder "
            "that holds its domains with --set dataset.root=FOLDER"
        )
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        builtin.make(draft := Path(scratch, "draft"))
        if not root.is_dir():  # another sweep may have been quicker
            draft.rename(root)
    return root
