"""The record of all finished work: one JSON line each, appended and never changed."""

import json
import logging
import os
from pathlib import Path
from typing import Literal, NamedTuple

from filelock import FileLock

from harness.schema.cell import Frozen, Params
from harness.store.files import naming, require_format

FORMAT = 1
log = logging.getLogger(__name__)


class Point(NamedTuple):
    domain: str
    label: int
    x: float
    y: float


class Neighbour(NamedTuple):
    """A source's test image and the target's nearest one, as rows of their test parts."""

    source: str
    row: int
    nearest: int


class Projection(Frozen):
    points: list[Point]  # by t-SNE
    neighbours: list[Neighbour]
    same_class: float  # percent of all source test images whose nearest target image has theirs


class Result(Frozen):
    """What came of a job: a search trial, a refit or a view. `key` is the job's."""

    format: int = FORMAT
    kind: Literal["result"] = "result"
    key: str
    started: float  # Unix time
    seconds: float
    error: str | None = None
    accuracy: dict[str, float] = {}  # percent, by domain
    balanced: dict[str, float] = {}  # of a refit: the same, with each class weighted equally
    predictions: dict[str, str] = {}  # of a refit, by domain; see harness.labels
    curves: dict[str, list[float]] = {}
    diagnostics: dict[str, float] = {}
    projection: Projection | None = None  # of a view
    convergence: dict[int, float] = {}  # of a refit with snapshots: the target's accuracy, by step
    unsaved: str | None = None  # why its classifier could not be saved


class Suggestion(Frozen):
    """What Optuna proposed as one trial of one study.

    Kept so that a study reads the same without Optuna, and under any later Optuna.
    """

    format: int = FORMAT
    kind: Literal["suggestion"] = "suggestion"
    key: str
    sampled: Params
    job: str


class Ledger:
    """Shared by all sweeps of a work directory. Of two records with one key, the first counts."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.results: dict[str, Result] = {}
        self.suggestions: dict[str, Suggestion] = {}
        self._read = 0
        self._catch_up()

    def add(self, record: Result | Suggestion) -> None:
        """Return once the record is on disk."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with (
            naming(self._path),
            FileLock(self._path.with_suffix(".lock")),
            self._path.open("ab") as file,
        ):
            self._catch_up()
            # After a crash the last line may be cut short, and must not swallow this one.
            torn = b"\n" if self._path.stat().st_size > self._read else b""
            file.write(torn + record.model_dump_json().encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
            self._catch_up()

    def _catch_up(self) -> None:
        """Take in the lines written since the last look, by this sweep or by another."""
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            file.seek(self._read)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._read += len(line)
                try:
                    self._take(line)
                except (ValueError, LookupError, TypeError):
                    log.info("%s: passing over a damaged record; its work is redone", self._path)

    def _take(self, line: bytes) -> None:
        record = json.loads(line)
        require_format(record["format"], FORMAT, self._path)
        if record["kind"] == "result":
            self.results.setdefault(record["key"], Result.model_validate(record))
        else:
            self.suggestions.setdefault(record["key"], Suggestion.model_validate(record))
