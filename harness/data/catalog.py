"""Filling in what a sweep file leaves to a built-in data set, and finding a data set's folder."""

import os.path
from pathlib import Path
from typing import Any

from harness.data.built_in import CATALOG, BuiltIn
from harness.data.downloads import digits_five
from harness.data.downloads.parquet import unpacked_layout
from harness.errors import InputError
from harness.spec.dataset import Dataset, Lists
from harness.spec.fields import Prompts
from harness.spec.names import normalise_name
from harness.store.files import data_folder


def complete(dataset: Dataset) -> Dataset:
    """Fill in a built-in data set's defaults, and check that nothing required is missing.

    Values that the user gave take precedence over the defaults.
    """
    builtin = built_in(dataset)
    if dataset.table and not dataset.root:
        folder = os.path.commonpath(table.source.parent for table in dataset.table)
        dataset = dataset.model_copy(update={"root": Path(folder)})
    is_located = dataset.root or dataset.parquet or dataset.embeddings
    if not builtin and not (is_located and dataset.prompts):
        raise InputError(
            f"dataset: {dataset.name} is not built in ({', '.join(CATALOG)}), "
            "so it needs prompts, and root, layout, table or parquet"
        )
    prompts: dict[str, Prompts] = dict(builtin.prompts if builtin else {})
    spellings = {normalise_name(domain): domain for domain in prompts}
    given: dict[str, str] = {}
    for domain, prompt in dataset.prompts.items():
        if (first := given.setdefault(normalise_name(domain), domain)) != domain:
            raise InputError(f"dataset.prompts: {first} and {domain} are the same domain; keep one")
        prompts[spellings.get(normalise_name(domain), domain)] = prompt
    if len(prompts) < 2:
        raise InputError("dataset.prompts: give at least two domains: a source and a target")
    keys: dict[str, Any] = {"prompts": prompts}
    if builtin:
        keys["parquet"] = dataset.parquet or builtin.parquet
        keys["classes"] = dataset.classes or builtin.classes
    if builtin and not (dataset.parquet or dataset.table or dataset.layout or dataset.lists):
        keys |= {"lists": builtin_lists(dataset.name), "layout": builtin.layout}
    return dataset.model_copy(update=keys)


def builtin_lists(name: str) -> Lists | None:
    """Return the local paths of a built-in data set's list files, or None if it has none."""
    if name not in CATALOG or not CATALOG[name].domainnet:
        return None
    folder = data_folder() / f"{name}_lists"
    return Lists(train=folder / "{domain}_train.txt", test=folder / "{domain}_test.txt")


def built_in(dataset: Dataset) -> BuiltIn | None:
    """Return the built-in data set that a sweep file means, before or after `complete`."""
    if not (known := CATALOG.get(dataset.name)) or not known.yields_name:
        return known
    domains, is_located = [*dataset.prompts], dataset.root or dataset.table or dataset.parquet
    has_others = len(domains) > 1 and domains[: len(known.prompts)] != [*known.prompts]
    is_own = dataset.embeddings or (is_located and has_others and not mat_files(dataset))
    return None if is_own else known


def mat_files(dataset: Dataset) -> digits_five.MatFiles | None:
    """Return Digits-five's MATLAB files, if the data set is given as those and not as images."""
    if dataset.name != digits_five.NAME or dataset.table or dataset.lists or dataset.parquet:
        return None
    root = dataset.root or data_folder() / dataset.name
    return None if dataset.embeddings else digits_five.MatFiles.find(root)


def folder_of(dataset: Dataset) -> Path:
    """Return the folder for a data set's images. DomainNet and Mini-DomainNet share one."""
    if packed := mat_files(dataset):
        return packed.destination
    shared = builtin_lists(dataset.name) and not dataset.parquet
    return dataset.root or data_folder() / ("domainnet" if shared else dataset.name)


def described(dataset: Dataset) -> Dataset:
    """Add the folder of a data set's images, and what is known of the files that were put there."""
    folder, builtin = folder_of(dataset), built_in(dataset)
    if builtin and builtin.obtain and not dataset.root and not folder.is_dir():
        raise InputError(
            f"{dataset.name} is not downloaded: {builtin.obtain}. Name your copy with "
            "--set dataset.root=FOLDER"
        )
    keys: dict[str, Any] = {"root": folder, "parquet": None}
    if dataset.parquet and not (dataset.root or dataset.layout):
        keys["layout"] = unpacked_layout(folder, dataset.parquet)
    if dataset.lists and dataset.lists == builtin_lists(dataset.name):
        keys["lists"] = dataset.lists.model_copy(update={"labels": "folders"})
    return dataset.model_copy(update=keys)


def usual_names(dataset: Dataset) -> dict[str, str]:
    """Return a built-in data set's own words for some of its class folders."""
    words = known.words if (known := built_in(dataset)) else {}
    return {normalise_name(folder): own for folder, own in words.items()}


def has_custom_classes(dataset: Dataset) -> bool:
    """Whether the user changed a built-in data set's classes, so published figures do not apply."""
    chosen = set(map(normalise_name, dataset.classes or ()))
    return chosen != set(map(normalise_name, CATALOG[dataset.name].classes or ()))
