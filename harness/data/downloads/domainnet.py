"""DomainNet (Peng et al., 2019): the official archives, and the lists of its two splits."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from harness.data.discovery import parse_list
from harness.data.downloads import Counter, Offer
from harness.data.downloads.checksums import CHECKSUMS, Checksums
from harness.data.downloads.staging import DamagedError, drafting, require_space, workspace
from harness.data.downloads.transfer import Remote, download
from harness.data.downloads.unzipping import unzip
from harness.data.folders import Folder
from harness.data.names import fold
from harness.errors import InputError, suggest

OFFICIAL_URL = "https://csr.bu.edu/ftp/visda/2019/multi-source"
SENTRY_URL = (
    "https://raw.githubusercontent.com/virajprabhu/SENTRY/"
    "7d594a54b5d96d317f8c7be5296d8819a7f1644a/data/DomainNet/txt"
)
ARCHIVES = {
    # The lists describe these two, not their namesakes outside groundtruth/.
    "clipart": "groundtruth/clipart.zip",
    "painting": "groundtruth/painting.zip",
    "infograph": "infograph.zip",
    "quickdraw": "quickdraw.zip",
    "real": "real.zip",
    "sketch": "sketch.zip",
}
SENTRY_DOMAINS = ("clipart", "painting", "real", "sketch")
KEPT = ".classes.json"  # in the folder of a domain that was unpacked for some classes only


@dataclass(frozen=True)
class Archives:
    """Leaves `<folder>/<domain>/<class>/<image>`."""

    classes: tuple[str, ...] | None = None
    base_url: str = OFFICIAL_URL
    checksums: Checksums = field(default_factory=lambda: CHECKSUMS, repr=False, hash=False)

    def pending(self, folder: Path, domains: Collection[str]) -> list[Offer]:
        missing = self._missing(folder, domains)
        return [Offer(remote.name, remote.url, remote.size) for remote in missing.values()]

    def fetch(self, folder: Path, domains: Collection[str], counter: Counter) -> None:
        # A workspace for each domain: finishing one must not clear away half of another.
        for domain in self._missing(folder, domains):
            with workspace(_scratch(folder, domain), counter) as scratch:
                missing = self._missing(folder, domains)  # another process may have been quicker
                if domain in missing:
                    require_space(folder, self._peak(folder, missing), "DomainNet")
                    self._unpack(missing[domain], domain, folder, scratch, counter)

    def _missing(self, folder: Path, domains: Collection[str]) -> dict[str, Remote]:
        way_out = "unpack a copy of your own and name it with --set dataset.root=FOLDER"
        return {
            domain: _remote(self.base_url, ARCHIVES[domain], self.checksums, way_out)
            for domain in _official(domains)
            if not self._has(Folder(folder) / domain)
        }

    def _has(self, domain: Folder) -> bool:
        if not domain.children:
            return False
        kept = _kept(domain.path)
        return kept is None or (self.classes is not None and set(map(fold, self.classes)) <= kept)

    def _peak(self, folder: Path, missing: dict[str, Remote]) -> int:
        """The room needed, so that a lack of it shows now and not hours later."""
        peak = used = 0
        for domain, remote in missing.items():
            size = remote.size or 0
            # Images hardly shrink in a zip. A share of the classes is measured on unpacking.
            used += remote.remaining(_scratch(folder, domain)) + (0 if self.classes else size)
            peak, used = max(peak, used), used - size
        return peak

    def _unpack(
        self, remote: Remote, domain: str, folder: Path, scratch: Path, counter: Counter
    ) -> None:
        archive, target = download(remote, scratch, counter), (Folder(folder) / domain).path
        # Another sweep may rely on the classes that are there.
        classes = {*map(fold, self.classes), *(_kept(target) or ())} if self.classes else None
        try:
            with drafting(scratch, target) as draft:
                unzip(archive, domain, classes, draft, counter(f"Unpacking {domain}"))
                if classes:
                    (draft / KEPT).write_text(json.dumps(sorted(classes)))
        except DamagedError as error:
            archive.unlink()
            raise InputError(
                f"{remote.url}: {error}, so it was deleted; run again, or {remote.way_out}"
            ) from None


@dataclass(frozen=True)
class ListFiles:
    """Leaves `<folder>/<domain>_train.txt` and `<folder>/<domain>_test.txt`.

    With `mini`, a domain that SENTRY lacks gets its official lists, which name all 345 classes.
    """

    mini: bool
    base_url: str = OFFICIAL_URL
    sentry_url: str = SENTRY_URL
    checksums: Checksums = field(default_factory=lambda: CHECKSUMS, repr=False, hash=False)

    def pending(self, folder: Path, domains: Collection[str]) -> list[Offer]:
        missing = self._missing(folder, domains)
        return [Offer(path.name, remote.url, remote.size) for path, remote in missing.items()]

    def fetch(self, folder: Path, domains: Collection[str], counter: Counter) -> None:
        if not self._missing(folder, domains):
            return
        with workspace(_scratch(folder, "lists"), counter) as scratch:
            missing = self._missing(folder, domains)
            update = counter("Downloading lists")  # one bar for all: each takes a moment
            for done, (path, remote) in enumerate(missing.items()):
                update(done, len(missing))
                arrived = download(remote, scratch, lambda title: lambda done, total: None)
                try:
                    parse_list(arrived)
                except InputError as error:
                    arrived.unlink()
                    problem = str(error).removeprefix(f"{arrived}: ")
                    raise InputError(f"{remote.url}: {problem}; {remote.way_out}") from None
                arrived.replace(path)
                update(done + 1, len(missing))

    def _missing(self, folder: Path, domains: Collection[str]) -> dict[Path, Remote]:
        missing, present = {}, Folder(folder)
        for domain in _official(domains):
            for part in ("train", "test"):
                if self.mini and domain in SENTRY_DOMAINS:
                    base, name = self.sentry_url, f"{domain}_{part}_mini.txt"
                else:
                    base, name = self.base_url, f"domainnet/txt/{domain}_{part}.txt"
                if not (path := (present / f"{domain}_{part}.txt").path).is_file():
                    missing[path] = _remote(base, name, self.checksums, f"put a copy at {path}")
        return missing


def _official(domains: Collection[str]) -> list[str]:
    for domain in domains:
        if fold(domain) not in ARCHIVES:
            raise InputError(f"DomainNet has no domain {domain}; {suggest(domain, ARCHIVES)}")
    return sorted(set(map(fold, domains)))


def _remote(base_url: str, name: str, checksums: Checksums, way_out: str) -> Remote:
    size, sha256 = checksums.get(name, (None, None))
    return Remote(f"{base_url.rstrip('/')}/{name}", way_out, size, sha256)


def _scratch(folder: Path, name: str) -> Path:
    return folder / ".downloads" / name


def _kept(domain: Path) -> set[str] | None:
    """The classes that a domain was unpacked for. None if it is whole, or the user's own."""
    try:
        return set(json.loads((domain / KEPT).read_bytes()))
    except FileNotFoundError:
        return None
    except ValueError:
        return set()
