"""Data sets stored as Parquet files with image, label and domain columns, on the hub or on disk."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import unquote

from harness.data.downloads import Counter, PendingDownload
from harness.data.downloads.staging import DamagedError, replace_folder, require_space, workspace
from harness.data.downloads.transfer import TIMEOUT, Remote, download
from harness.errors import InputError, abridge
from harness.spec.dataset import FILE, FOLDER, Files, Parquet
from harness.spec.fields import HUB
from harness.store.digests import digest

if TYPE_CHECKING:
    from harness.data.downloads.rows import Shard

# Records what a folder was unpacked from. A folder without it is never replaced.
MARKER = ".parquet.json"
SIZE_TIMEOUT = 3  # seconds to wait for the hub when only the download size is needed
NO_DOMAIN = "all images"  # the folder of a set without domains
File = TypeVar("File")


@dataclass(frozen=True)
class ParquetSet:
    """Unpacks a Parquet data set to `<folder>/<domain>/<class>/<file>`, all domains at once."""

    source: str  # hf-hub:OWNER/NAME, or the absolute path of a file or a folder
    image: str = "image"
    label: str = "label"
    domain: str | None = "domain"
    split: str | None = None  # None selects every file
    splits: Mapping[str, str] | None = None  # the part of the files named after each key
    split_column: str | None = None
    endpoint: str | None = None  # None uses HF_ENDPOINT if set, otherwise the public hub

    def pending(self, folder: Path, domains: Collection[str]) -> list[PendingDownload]:
        if self._is_unpacked(folder):
            return []
        if not self._on_hub:
            size = sum(path.stat().st_size for path in self._local().values())
            return [PendingDownload(Path(self.source).name, self.source, size)]
        try:
            sizes = [remote.size for remote in self._remote(SIZE_TIMEOUT).values()]
        except InputError:  # `fetch` waits longer, and reports the error
            sizes = [None]
        total = None if None in sizes else sum(filter(None, sizes))
        return [PendingDownload(self.source.removeprefix(HUB), self.source, total)]

    def fetch(self, folder: Path, domains: Collection[str], counter: Counter) -> None:
        if self._is_unpacked(folder):
            return
        folder = folder.resolve()  # replace a symlink's target, not the symlink itself
        # Work next to the folder, so that the result can be renamed into place atomically.
        with workspace(folder.with_name(f".{folder.name}.download"), counter) as scratch:
            if self._is_unpacked(folder):  # another process unpacked it meanwhile
                return
            # Compute this first, so that a change to the files while they are read is noticed.
            fingerprint = self._fingerprint()
            try:
                with replace_folder(scratch, folder) as draft:
                    self._write(self._shards(scratch, counter), draft, counter)
                    made = sorted(path.name for path in draft.iterdir())
                    marker = {"recipe": fingerprint, "domains": made}
                    (draft / MARKER).write_text(json.dumps(marker))
            except DamagedError as error:
                if error.path and error.path.parent == scratch:  # never delete the user's file
                    error.path.unlink()
                raise

    @property
    def _on_hub(self) -> bool:
        return self.source.startswith(HUB)

    def _is_unpacked(self, folder: Path) -> bool:
        """Whether `folder` has the current images. Raises if unpacking would replace user files."""
        if not self._on_hub and Path(self.source).resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{self.source}: is in {folder}, where its images go; move it away")
        if (folder / MARKER).is_file():
            try:
                marker = json.loads((folder / MARKER).read_bytes())
            except ValueError:
                return False
            complete = all((folder / domain).is_dir() for domain in marker["domains"])
            return complete and marker["recipe"] == self._fingerprint()
        if folder.is_file():
            raise InputError(f"{folder}: is a file, where {self.source} belongs; move it away")
        others = [path for path in sorted(folder.glob("*")) if path.name != ".DS_Store"]
        if (folder / MARKER) in others:  # another process has just finished
            return self._is_unpacked(folder)
        if self._on_hub and any(path.is_dir() and path.name[0] != "." for path in others):
            return True  # a copy that the user put there
        if others:
            raise InputError(
                f"{folder}: holds {abridge(path.name for path in others)}, where {self.source} "
                "belongs; move that away, or give the data set another name"
            )
        return False

    def _fingerprint(self) -> str:
        """Hash the source, the columns, the split and the sizes and times of any local files."""
        files = {} if self._on_hub else {name: path.stat() for name, path in self._local().items()}
        # Include ctime, because `cp -p` gives new content an old mtime.
        stamps = {name: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in files.items()}
        columns, parts = (
            (self.image, self.label, self.domain),
            filter(None, (self.splits, self.split_column)),
        )
        return digest(self.source, *columns, self.split, stamps, *parts)

    def _local(self) -> dict[str, Path]:
        return self._select_split(local_files(Path(self.source)))

    def _remote(self, timeout: float, counter: Counter | None = None) -> dict[str, Remote]:
        from harness.data.downloads.hub import parquet_files

        files = parquet_files(self.source.removeprefix(HUB), self.endpoint, timeout, counter)
        return self._select_split(files)

    def _select_split(self, files: Mapping[str, File]) -> dict[str, File]:
        """Select the files of `self.split` by name, such as `data/train-0.parquet`."""
        if not (names := sorted(name for name in files if not re.search(r"(^|/)\.", name))):
            raise InputError(f"{self.source}: has no .parquet files; choose a set that has some")
        wanted = [self.split] if self.split else list(self.splits or ())
        for split in (own for own in wanted if not any(own in name_words(name) for name in names)):
            raise InputError(
                f"{self.source}: no file is named for the split {split}; "
                f"choose one from {abridge(names)}, or none"
            )
        return {n: files[n] for n in names if not wanted or set(wanted) & set(name_words(n))}

    def _shards(self, scratch: Path, counter: Counter) -> dict[str, "Shard"]:
        from harness.data.downloads.rows import Shard

        def shard(name: str, path: Path, where: str) -> Shard:
            columns = (self.image, self.label, self.domain, self.split_column)
            return Shard(path, where, columns, path_values(name))

        if not self._on_hub:
            return {name: shard(name, path, str(path)) for name, path in self._local().items()}
        remotes = self._remote(TIMEOUT, counter)
        # Space is needed for both the Parquet files and the unpacked images.
        needed = sum(remote.remaining(scratch) + (remote.size or 0) for remote in remotes.values())
        require_space(scratch.parent, needed, self.source)
        # Open each file once it is downloaded, so that a wrong column name fails after the first.
        return {n: shard(n, download(r, scratch, counter), r.url) for n, r in remotes.items()}

    def _write(self, shards: Mapping[str, "Shard"], draft: Path, counter: Counter) -> None:
        from harness.data.downloads.class_folders import TreeWriter

        if not (total := sum(shard.rows for shard in shards.values())):
            raise InputError(f"{self.source}: has no rows; choose another data set or split")
        require_space(draft, sum(s.path.stat().st_size for s in shards.values()), self.source)
        tree, update, done = TreeWriter(draft), counter("Unpacking images"), 0
        for name, shard in shards.items():
            part = next(filter(None, map((self.splits or {}).get, name_words(name))), None)
            for row in shard:
                tree.add(row, shard.where, row.part or part)
                update(done := done + 1, total)


def local_files(source: Path) -> dict[str, Path]:
    """Return a file, or a folder's Parquet files, by their paths from it."""
    if source.is_file():
        return {source.name: source}
    if not source.is_dir():
        raise InputError(
            f"{source}: no such file or folder; give a .parquet file, a folder of them, "
            f"or {HUB}OWNER/NAME"
        )
    paths = {p.relative_to(source).as_posix(): p for p in sorted(source.rglob("*.parquet"))}
    return {name: p for name, p in paths.items() if p.is_file() and not re.search(r"(^|/)\.", name)}


def path_values(name: str) -> dict[str, str]:
    """Return the columns that a file's path stands for, as in `label=cat/0.parquet`."""
    values = {key: unquote(value) for key, value in re.findall(r"([^/=]+)=([^/]*)/", name)}
    start = re.sub(r"-\d+-of-\d+.*", "", Path(name).stem)
    return values | {FOLDER: name.partition("/")[0] * ("/" in name), FILE: start}


def name_words(name: str) -> list[str]:
    return re.split(r"[/.=-]", name)


def unpacked_layout(folder: Path, parquet: Parquet) -> list[Files] | None:
    """Return the layout of the images in `folder`, if they were unpacked from Parquet files."""
    domain = NO_DOMAIN if (folder / NO_DOMAIN).is_dir() else "{domain}"
    files = Files(
        path=f"{domain}/{'{split}/' * bool(parquet.splits or parquet.split_column)}{{class}}/**"
    )
    return [files] if (folder / MARKER).is_file() else None
