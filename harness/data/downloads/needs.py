"""What a data set needs fetched or made before its images can be looked for."""

import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from harness.data.catalog import CATALOG, folder_of, own_lists
from harness.data.downloads import Counter, Download
from harness.data.downloads.domainnet import Archives, ListFiles
from harness.data.downloads.parquet import ParquetSet
from harness.schema.sweep_file import Dataset


@dataclass(frozen=True)
class Need:
    dataset: Dataset
    domains: Collection[str]
    optional: Collection[str] = ()  # further ones, which are only targets and may have no images

    def announce(self) -> list[str]:
        """What `meet` would fetch, its size and its terms of use. Empty when all is there."""
        offers = [
            o for download, to in self._downloads() for o in download.pending(to, self.domains)
        ]
        if not offers:
            return []
        sizes = [offer.size for offer in offers]
        total = _size(None if None in sizes else sum(filter(None, sizes)))
        lines = [f"{self.dataset.name} is to be fetched ({total}):"]
        lines += [f"  {offer.what}, {_size(offer.size)}, from {offer.origin}" for offer in offers]
        lines += [f"  It goes to {to}" for to in dict.fromkeys(to for _, to in self._downloads())]
        if builtin := CATALOG.get(self.dataset.name):
            lines.append(f"  Terms of use: {builtin.credit} {builtin.terms}")
        return lines

    def meet(self, counter: Counter) -> None:
        for download, folder in self._downloads():
            download.fetch(folder, self.domains, counter)
        if self.dataset.name == "digits" and not self.dataset.root:
            _make_digits(folder_of(self.dataset))

    def _downloads(self) -> list[tuple[Download, Path]]:
        dataset, found = self.dataset, list[tuple[Download, Path]]()
        lists = own_lists(dataset.name)
        if lists and lists.train and dataset.lists == lists:
            found.append((ListFiles(mini=dataset.name != "domainnet"), lists.train.parent))
        if dataset.root:
            return found
        if dataset.parquet:
            found.append((ParquetSet(**dict(dataset.parquet)), folder_of(dataset)))
        elif lists:
            found.append((Archives(CATALOG[dataset.name].classes), folder_of(dataset)))
        return found


def _make_digits(root: Path) -> None:
    if root.is_dir():
        return
    from harness.demo.digits import write_digits  # scikit-learn is slow to import

    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        write_digits(draft := Path(scratch, "draft"))
        if not root.is_dir():  # another sweep may have been quicker
            draft.rename(root)


def _size(size: int | None) -> str:
    if size is None:
        return "size unknown"
    return f"{size / 1e9:.2f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
