"""Downloading DomainNet (Peng et al., 2019): its archives, and the list files of its two splits."""

import csv
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from harness.data.downloads import Counter, PendingDownload
from harness.data.downloads.staging import DamagedError, replace_folder, require_space, workspace
from harness.data.downloads.transfer import OWN_COPY, Remote, download
from harness.data.downloads.unzipping import unzip
from harness.data.tree import Folder
from harness.errors import InputError, suggest
from harness.spec.names import normalise_name

OFFICIAL_URL = "https://csr.bu.edu/ftp/visda/2019/multi-source"
SENTRY_URL = (
    "https://raw.githubusercontent.com/virajprabhu/SENTRY/"
    "7d594a54b5d96d317f8c7be5296d8819a7f1644a/data/DomainNet/txt"
)
ARCHIVES = {
    # The list files match these two archives, not those of the same name outside groundtruth/.
    "clipart": "groundtruth/clipart.zip",
    "painting": "groundtruth/painting.zip",
    "infograph": "infograph.zip",
    "quickdraw": "quickdraw.zip",
    "real": "real.zip",
    "sketch": "sketch.zip",
}
SENTRY_DOMAINS = ("clipart", "painting", "real", "sketch")
CLASSES_FILE = ".classes.json"  # lists the classes of a domain that was only partly unpacked
# The size and SHA-256 of each file. Those of csr.bu.edu are as TensorFlow Datasets records them.
Checksums = Mapping[str, tuple[int, str]]
_ROWS = csv.DictReader(files(__package__).joinpath("domainnet.csv").read_text().splitlines())
CHECKSUMS = {row["path"]: (int(row["bytes"]), row["sha256"]) for row in _ROWS}


@dataclass(frozen=True)
class Archives:
    """Downloads DomainNet's archives and unpacks them to `<folder>/<domain>/<class>/<image>`."""

    classes: Collection[str] | None = None
    base_url: str = OFFICIAL_URL
    checksums: Checksums = field(default_factory=lambda: CHECKSUMS, repr=False, hash=False)

    def pending(self, folder: Path, domains: Collection[str]) -> list[PendingDownload]:
        return [remote.pending for remote in self._missing(folder, domains).values()]

    def fetch(self, folder: Path, domains: Collection[str], counter: Counter) -> None:
        # Each domain has its own workspace, so finishing one keeps another's partial file.
        for domain in self._missing(folder, domains):
            with workspace(_scratch(folder, domain), counter) as scratch:
                missing = self._missing(folder, domains)  # another process may have fetched it
                if domain in missing:
                    require_space(folder, self._peak_bytes(folder, missing), "DomainNet")
                    self._unpack(missing[domain], domain, folder, scratch, counter)

    def _missing(self, folder: Path, domains: Collection[str]) -> dict[str, Remote]:
        return {
            domain: _remote(self.base_url, ARCHIVES[domain], self.checksums, OWN_COPY)
            for domain in _official_names(domains)
            if not self._has(Folder(folder) / domain)
        }

    def _has(self, domain: Folder) -> bool:
        if not domain.subfolders and not domain.files:
            return False
        own, wanted = _unpacked_classes(domain.path), set(map(normalise_name, self.classes or ()))
        return own is None or (bool(wanted) and wanted <= own)

    def _peak_bytes(self, folder: Path, missing: dict[str, Remote]) -> int:
        """Return the peak disk space needed, so that a shortage is reported before downloading."""
        peak = used = 0
        for domain, remote in missing.items():
            size = remote.size or 0
            # Images barely compress, so they unpack to about the archive's size. The space for a
            # subset of the classes is checked during unpacking.
            used += remote.remaining(_scratch(folder, domain)) + (0 if self.classes else size)
            peak, used = max(peak, used), used - size
        return peak

    def _unpack(
        self, remote: Remote, domain: str, folder: Path, scratch: Path, counter: Counter
    ) -> None:
        archive, target = download(remote, scratch, counter), (Folder(folder) / domain).path
        # Keep the classes that are already unpacked, because another sweep may need them.
        wanted = set(map(normalise_name, self.classes or ()))
        classes = wanted | (_unpacked_classes(target) or set()) if wanted else None
        try:
            with replace_folder(scratch, target) as draft:
                unzip(archive, domain, classes, draft, counter(f"Unpacking {domain}"))
                if classes:
                    (draft / CLASSES_FILE).write_text(json.dumps(sorted(classes)))
        except DamagedError as error:
            archive.unlink()
            raise InputError(
                f"{remote.url}: {error}, so it was deleted; run again, or {remote.hint}"
            ) from None


@dataclass(frozen=True)
class ListFiles:
    """Downloads list files to `<folder>/<domain>_train.txt` and `<folder>/<domain>_test.txt`.

    With `mini`, SENTRY's lists are used. A domain that SENTRY lacks gets its official lists, which
    cover all 345 classes.
    """

    mini: bool
    base_url: str = OFFICIAL_URL
    sentry_url: str = SENTRY_URL
    checksums: Checksums = field(default_factory=lambda: CHECKSUMS, repr=False, hash=False)

    def pending(self, folder: Path, domains: Collection[str]) -> list[PendingDownload]:
        missing = self._missing(folder, domains).items()
        return [PendingDownload(path.name, remote.url, remote.size) for path, remote in missing]

    def fetch(self, folder: Path, domains: Collection[str], counter: Counter) -> None:
        if not self._missing(folder, domains):
            return
        from harness.data.read.lists import parse_list

        with workspace(_scratch(folder, "lists"), counter) as scratch:
            missing = self._missing(folder, domains)
            update = counter("Downloading lists")  # one bar for all, as each file is small
            for done, (path, remote) in enumerate(missing.items()):
                update(done, len(missing))
                downloaded = download(remote, scratch, lambda title: lambda done, total: None)
                try:
                    parse_list(downloaded)
                except InputError as error:
                    downloaded.unlink()
                    problem = str(error).removeprefix(f"{downloaded}: ")
                    raise InputError(f"{remote.url}: {problem}; {remote.hint}") from None
                downloaded.replace(path)
                update(done + 1, len(missing))

    def _missing(self, folder: Path, domains: Collection[str]) -> dict[Path, Remote]:
        missing, present = {}, Folder(folder)
        for domain in _official_names(domains):
            for part in ("train", "test"):
                if self.mini and domain in SENTRY_DOMAINS:
                    base, name = self.sentry_url, f"{domain}_{part}_mini.txt"
                else:
                    base, name = self.base_url, f"domainnet/txt/{domain}_{part}.txt"
                if not (path := present.file(f"{domain}_{part}.txt")).is_file():
                    missing[path] = _remote(base, name, self.checksums, f"put a copy at {path}")
        return missing


def _official_names(domains: Collection[str]) -> list[str]:
    for domain in domains:
        if normalise_name(domain) not in ARCHIVES:
            raise InputError(f"DomainNet has no domain {domain}; {suggest(domain, ARCHIVES)}")
    return sorted(set(map(normalise_name, domains)))


def _remote(base_url: str, name: str, checksums: Checksums, hint: str) -> Remote:
    size, sha256 = checksums.get(name, (None, None))
    return Remote(f"{base_url.rstrip('/')}/{name}", hint, size, sha256)


def _scratch(folder: Path, name: str) -> Path:
    return folder / ".downloads" / name


def _unpacked_classes(domain: Path) -> set[str] | None:
    """Return a partly unpacked domain's classes, or None if it is complete or user-supplied."""
    try:
        return set(json.loads((domain / CLASSES_FILE).read_bytes()))
    except FileNotFoundError:
        return None
    except ValueError:
        return set()
