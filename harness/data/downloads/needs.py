"""Downloading or generating whatever a data set needs before its images can be loaded."""

import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from harness.data.built_in import CATALOG
from harness.data.catalog import built_in, builtin_lists, folder_of, mat_files
from harness.data.downloads import Counter, Download, PendingDownload
from harness.data.downloads.domainnet import Archives, ListFiles
from harness.data.downloads.packed import PACKED
from harness.data.downloads.parquet import ParquetSet
from harness.spec.dataset import Dataset


@dataclass(frozen=True)
class RequiredData:
    """A data set and the domains that a sweep requires from it."""

    dataset: Dataset
    domains: Collection[str]
    optional: Collection[str] = ()  # extra domains that are only targets and may have no images

    def pending(self) -> list[PendingDownload]:
        return [p for download, to in self._downloads() for p in download.pending(to, self.domains)]

    def describe_pending(self) -> list[str]:
        """Describe the pending downloads, their sizes and terms of use. Empty if there are none."""
        if not (pending := self.pending()):
            return []
        sizes = [item.size for item in pending]
        total = _format_size(None if None in sizes else sum(filter(None, sizes)))
        lines = [f"{self.dataset.name} will be fetched ({total}):"]
        lines += [f"  {one.what}, {_format_size(one.size)}, from {one.origin}" for one in pending]
        lines += [f"  Destination: {to}" for to in dict.fromkeys(to for _, to in self._downloads())]
        if builtin := built_in(self.dataset):
            lines.append(f"  Terms of use: {builtin.credit} {builtin.terms}")
        return lines

    def fetch(self, counter: Counter) -> None:
        """Download the missing files, or draw the images of the built-in digits data set."""
        for download, folder in self._downloads():
            download.fetch(folder, self.domains, counter)
        if self.dataset.name == "digits" and not self.dataset.root:
            _make_digits(folder_of(self.dataset))

    def _downloads(self) -> list[tuple[Download, Path]]:
        dataset, found = self.dataset, list[tuple[Download, Path]]()
        lists = builtin_lists(dataset.name)
        if lists and lists.train and dataset.lists == lists:
            found.append((ListFiles(mini=dataset.name != "domainnet"), lists.train.parent))
        if packed := mat_files(dataset):
            return [(packed, packed.destination)]
        if dataset.root:
            return found
        if dataset.parquet:
            found.append((ParquetSet(**dict(dataset.parquet)), folder_of(dataset)))
        elif dataset.name in PACKED:
            found.append((PACKED[dataset.name], folder_of(dataset)))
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
        if not root.is_dir():  # another sweep may have created it meanwhile
            draft.rename(root)


def _format_size(size: int | None) -> str:
    if size is None:
        return "size unknown"
    return f"{size / 1e9:.2f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
