"""The ledger: an append-only file of finished work, with one JSON record per line."""

import json
import logging
import os
from pathlib import Path
from typing import Literal, NamedTuple

from filelock import FileLock

from harness.schema.cell import FrozenModel, Params
from harness.store.files import errors_with_path, require_format

FORMAT = 1
log = logging.getLogger(__name__)


class Point(NamedTuple):
    """One embedding's position in a t-SNE plot."""

    domain: str
    label: int
    x: float
    y: float


class Neighbour(NamedTuple):
    """A source test image and its nearest target test image, as row indices of their arrays."""

    source: str
    row: int
    nearest: int


class Projection(FrozenModel):
    """The data that a view contributes to the figures of embeddings."""

    points: list[Point]  # by t-SNE
    neighbours: list[Neighbour]
    same_class: float  # percent of source test images whose nearest target image has their class


class Result(FrozenModel):
    """The result of a job (a search trial, a refit or a view), stored under the job's key."""

    format: int = FORMAT
    kind: Literal["result"] = "result"
    key: str
    started: float  # Unix time
    seconds: float
    error: str | None = None
    accuracy: dict[str, float] = {}  # percent, by domain
    balanced: dict[str, float] = {}  # refits only: accuracy with each class weighted equally
    predictions: dict[str, str] = {}  # refits only, by domain; see harness.labels
    curves: dict[str, list[float]] = {}
    diagnostics: dict[str, float] = {}
    projection: Projection | None = None  # views only
    convergence: dict[int, float] = {}  # refits with snapshots: the target's accuracy, by step
    unsaved: str | None = None  # why its classifier could not be saved


class Suggestion(FrozenModel):
    """The parameters that Optuna suggested for one trial of a study.

    They are stored so that a study can be read back unchanged, without Optuna or with any later
    version of it.
    """

    format: int = FORMAT
    kind: Literal["suggestion"] = "suggestion"
    key: str
    sampled: Params
    job: str


class Ledger:
    """The results and suggestions of all sweeps in a work directory.

    If two records have the same key, the first one is used.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self.results: dict[str, Result] = {}
        self.suggestions: dict[str, Suggestion] = {}
        self._bytes_read = 0
        self._read_new_lines()

    def add(self, record: Result | Suggestion) -> None:
        """Append a record, and return once it is on disk."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with (
            errors_with_path(self._path),
            FileLock(self._path.with_suffix(".lock")),
            self._path.open("ab") as file,
        ):
            self._read_new_lines()
            # A crash may have left an incomplete last line. If so, start this record on a new one.
            separator = b"\n" if self._path.stat().st_size > self._bytes_read else b""
            file.write(separator + record.model_dump_json().encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
            self._read_new_lines()

    def _read_new_lines(self) -> None:
        """Load the lines that this sweep or another has appended since the last read."""
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            file.seek(self._bytes_read)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._bytes_read += len(line)
                try:
                    self._load_record(line)
                except (ValueError, LookupError, TypeError):
                    log.info("%s: skipping a damaged record; its work will be redone", self._path)

    def _load_record(self, line: bytes) -> None:
        record = json.loads(line)
        require_format(record["format"], FORMAT, self._path)
        if record["kind"] == "result":
            self.results.setdefault(record["key"], Result.model_validate(record))
        else:
            self.suggestions.setdefault(record["key"], Suggestion.model_validate(record))
