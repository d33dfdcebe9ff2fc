"""A set of Parquet files with image, label and domain columns, on the hub or on disk."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from harness.data.downloads import Counter, Offer
from harness.data.downloads.staging import DamagedError, drafting, require_space, workspace
from harness.data.downloads.transfer import TIMEOUT, Remote, download
from harness.errors import InputError, abridge
from harness.schema.sweep_file import HUB
from harness.store.digests import digest

if TYPE_CHECKING:
    from harness.data.downloads.rows import Shard

RECEIPT = ".parquet.json"  # what a tree was made from; only a folder with one is ever replaced
OFFER_TIMEOUT = 3  # seconds that a size is worth waiting for
File = TypeVar("File")


@dataclass(frozen=True)
class ParquetSet:
    """Leaves `<folder>/<domain>/<class>/<file>`, for all domains at once."""

    source: str  # hf-hub:OWNER/NAME, or the absolute path of a file or a folder
    image: str = "image"
    label: str = "label"
    domain: str = "domain"
    split: str | None = None  # None: every file
    endpoint: str | None = None  # None: HF_ENDPOINT, or else the hub itself

    def pending(self, folder: Path, domains: Collection[str]) -> list[Offer]:
        if self._is_in(folder):
            return []
        if not self._on_hub:
            size = sum(path.stat().st_size for path in self._local().values())
            return [Offer(Path(self.source).name, self.source, size)]
        try:
            sizes = [remote.size for remote in self._remote(OFFER_TIMEOUT).values()]
        except InputError:  # `fetch` is more patient, and says what is wrong
            sizes = [None]
        total = None if None in sizes else sum(filter(None, sizes))
        return [Offer(self.source.removeprefix(HUB), self.source, total)]

    def fetch(self, folder: Path, domains: Collection[str], counter: Counter) -> None:
        if self._is_in(folder):
            return
        folder = folder.resolve()  # a link to a larger disk stays a link
        # Beside the folder, which can then appear in one step.
        with workspace(folder.with_name(f".{folder.name}.download"), counter) as scratch:
            if self._is_in(folder):  # another process was quicker
                return
            recipe = self._recipe()  # before the reading, so that a change during it shows
            try:
                with drafting(scratch, folder) as draft:
                    self._write(self._shards(scratch, counter), draft, counter)
                    made = sorted(path.name for path in draft.iterdir())
                    (draft / RECEIPT).write_text(json.dumps({"recipe": recipe, "domains": made}))
            except DamagedError as error:
                if error.path and error.path.parent == scratch:  # never the user's own file
                    error.path.unlink()
                raise

    @property
    def _on_hub(self) -> bool:
        return self.source.startswith(HUB)

    def _is_in(self, folder: Path) -> bool:
        if not self._on_hub and Path(self.source).resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{self.source}: is in {folder}, where its images go; move it out")
        if (folder / RECEIPT).is_file():
            try:
                receipt = json.loads((folder / RECEIPT).read_bytes())
            except ValueError:
                return False
            whole = all((folder / domain).is_dir() for domain in receipt["domains"])
            return whole and receipt["recipe"] == self._recipe()
        if folder.is_file():
            raise InputError(f"{folder}: is a file, where {self.source} belongs; move it away")
        others = [path for path in sorted(folder.glob("*")) if path.name != ".DS_Store"]
        if (folder / RECEIPT) in others:  # another process has just finished
            return self._is_in(folder)
        if self._on_hub and any(path.is_dir() and path.name[0] != "." for path in others):
            return True  # a copy that the user put there
        if others:
            raise InputError(
                f"{folder}: holds {abridge(path.name for path in others)}, where {self.source} "
                "belongs; move that away, or give the data set another name"
            )
        return False

    def _recipe(self) -> str:
        files = {} if self._on_hub else {name: path.stat() for name, path in self._local().items()}
        # The change time too: `cp -p` puts an old modification time on new content.
        stamps = {name: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in files.items()}
        return digest(self.source, self.image, self.label, self.domain, self.split, stamps)

    def _local(self) -> dict[str, Path]:
        source = Path(self.source)
        if source.is_file():
            return self._of_split({source.name: source})
        if not source.is_dir():
            raise InputError(
                f"{source}: no such file or folder; give a .parquet file, a folder of them, "
                f"or {HUB}OWNER/NAME"
            )
        paths = (path for path in source.rglob("*.parquet") if path.is_file())
        return self._of_split({path.relative_to(source).as_posix(): path for path in paths})

    def _remote(self, timeout: float) -> dict[str, Remote]:
        from harness.data.downloads.hub import parquet_files

        return self._of_split(parquet_files(self.source.removeprefix(HUB), self.endpoint, timeout))

    def _of_split(self, files: Mapping[str, File]) -> dict[str, File]:
        """A split's files are named as `data/train-00000-of-00003.parquet` or `train/0.parquet`."""
        names = sorted(name for name in files if not re.search(r"(^|/)\.", name))
        if not names:
            raise InputError(f"{self.source}: has no .parquet files; name a set that has")
        chosen = [name for name in names if self.split in (None, *re.split(r"[/.-]", name))]
        if not chosen:
            raise InputError(
                f"{self.source}: no file is named for the split {self.split}; "
                f"choose one from {abridge(names)}, or none"
            )
        return {name: files[name] for name in chosen}

    def _shards(self, scratch: Path, counter: Counter) -> list["Shard"]:
        from harness.data.downloads.rows import Shard

        columns = (self.image, self.label, self.domain)
        if not self._on_hub:
            return [Shard(path, str(path), *columns) for path in self._local().values()]
        remotes = self._remote(TIMEOUT).values()
        # The files, and their images once more.
        needed = sum(remote.remaining(scratch) + (remote.size or 0) for remote in remotes)
        require_space(scratch.parent, needed, self.source)
        # Each is opened as it arrives, so that a wrong column costs one file's download.
        return [Shard(download(r, scratch, counter), r.url, *columns) for r in remotes]

    def _write(self, shards: list["Shard"], draft: Path, counter: Counter) -> None:
        from harness.data.downloads.tree import Tree

        if not (total := sum(shard.rows for shard in shards)):
            raise InputError(f"{self.source}: has no rows; name a set or a split that has")
        require_space(draft, sum(shard.path.stat().st_size for shard in shards), self.source)
        tree, update = Tree(draft), counter("Unpacking images")
        rows = ((row, shard.where) for shard in shards for row in shard)
        for done, (row, where) in enumerate(rows, start=1):
            tree.add(row, where)
            update(done, total)
