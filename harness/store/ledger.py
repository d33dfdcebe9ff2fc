"""The ledger: an append-only file of finished work, with one JSON record per line."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from filelock import FileLock
from pydantic import Field, TypeAdapter

from harness.store.checksums import with_checksum
from harness.store.digests import digest
from harness.store.files import errors_with_path, write_atomically
from harness.store.migrate import EarlierRecords, read_document
from harness.store.records import FrozenModel, Params

FORMAT = 3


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


class Calibration(FrozenModel):
    """What a trial's held-out images show about its probabilities and its mistakes."""

    temperature: float
    images: int  # how many it was chosen on
    error_before: float  # the expected calibration error, in percentage points
    error_after: float
    # Three arrays of one length, joined and packed by harness.labels: a true class, a predicted
    # class, and the number of images with both.
    confusions: str


class Result(FrozenModel):
    """The result of a job (a search trial, a refit or a view), stored under the job's key.

    A recommended model has one too, with the fields of both a trial and a refit.
    """

    format: int = FORMAT
    kind: Literal["result"] = "result"
    key: str
    started: float  # Unix time
    seconds: float
    versions: dict[str, str] = {}  # of Python and the worker's libraries
    error: str | None = None
    accuracy: dict[str, float] = {}  # percent, by domain
    pruned: bool = False  # trials only: True if it was stopped before its last fold
    # Trials only: for each fold, 1 for every image that it got right; see harness.labels.
    correct: list[str] = []
    score: float | None = None  # a trial's selection score, unless that is the mean of `accuracy`
    balanced: dict[str, float] = {}  # refits only: accuracy with each class weighted equally
    predictions: dict[str, str] = {}  # refits only, by domain; see harness.labels
    curves: dict[str, list[float]] = {}
    diagnostics: dict[str, float] = {}
    projection: Projection | None = None  # views only
    convergence: dict[int, float] = {}  # refits with snapshots: the target's accuracy, by step
    unsaved: str | None = None  # why its classifier could not be saved
    calibration: Calibration | None = None  # trials only
    # Refits only: the calibration error on the target, at each of landa.calibration.TEMPERATURES.
    calibration_errors: list[float] = []
    members: list[str] = []  # recommended models only: the labels of the cells that it averages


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
    history: str | None = None  # a hash of the scores that it was sampled from, if recorded
    thresholds: tuple[float, ...] = ()  # see harness.search.pruning


class Rerun(FrozenModel):
    """A request to run cells again. Their jobs get new keys, so no earlier record is touched."""

    format: int = FORMAT
    kind: Literal["rerun"] = "rerun"
    requested: float  # Unix time, which becomes part of the jobs' keys
    cells: list[str]  # hashes that identify them
    spared: list[str]  # the other sweeps of the work directory, which keep their results


Record = Result | Suggestion | Rerun
_RECORDS = TypeAdapter[Record](Annotated[Record, Field(discriminator="kind")])


class Ledger:
    """The results and suggestions of all sweeps in a work directory.

    A later record replaces an earlier one with the same key. A successful result is never
    replaced, so sweeps that run the same job at once agree on its result.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.results: dict[str, Result] = {}
        self.suggestions: dict[str, Suggestion] = {}
        self.damaged_lines = 0
        self._bytes_read = 0
        self.reruns: dict[float, Rerun] = {}  # by the time of the request
        self._earlier = EarlierRecords()
        # Each request is also kept in a file of its own. Otherwise damage to its line would
        # silently bring the old results back.
        self._copies = path.with_name(".withdrawals")
        for copy in self._copies.glob("*.json"):
            with suppress(ValueError, LookupError, TypeError):
                self._apply(copy.read_bytes())
        self.refresh()

    def add(self, record: Record) -> None:
        """Append a record, and return once it is on disk."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with (
            errors_with_path(self.path),
            FileLock(self.path.with_suffix(".lock")),
            self.path.open("ab") as file,
        ):
            self.refresh()
            earlier = self.results.get(record.key) if isinstance(record, Result) else None
            if earlier and not earlier.error:
                return
            # A crash may have left an incomplete last line. If so, start this record on a new one.
            separator = b"\n" if self.path.stat().st_size > self._bytes_read else b""
            file.write(separator + with_checksum(record.model_dump_json()) + b"\n")
            file.flush()
            os.fsync(file.fileno())
            self.refresh()

    def request_rerun(self, cells: Collection[str], spared: Collection[str]) -> None:
        """Record that the `cells` start afresh in every sweep, now or later, but the `spared`."""
        now = max(time.time(), max(self.reruns, default=0) + 0.001)  # Clocks can differ.
        record = Rerun(requested=now, cells=sorted(cells), spared=sorted(spared))
        text = record.model_dump_json()
        write_atomically(self._copies / f"{digest(text)}.json", with_checksum(text))
        self.add(record)

    def forget_failures(self) -> None:
        """Drop the failed results from memory, so that their jobs run again. The file is kept."""
        self.results = {key: result for key, result in self.results.items() if not result.error}

    def refresh(self) -> None:
        """Load the lines that this sweep or another has appended since the last read."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self._bytes_read)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._bytes_read += len(line)
                try:
                    self._apply(line)
                except (ValueError, LookupError, TypeError):
                    self.damaged_lines += 1

    def _apply(self, line: bytes) -> None:
        document = read_document(line, FORMAT, self.path)
        if (cancelled := self._earlier.cancelled_keys(document)) is not None:
            for key in cancelled:
                self.results.pop(key, None)
                self.suggestions.pop(key, None)
            return
        match record := _RECORDS.validate_python(document):
            case Rerun():
                self.reruns[record.requested] = record
            case Result() if self._earlier.replaces(document, self.results):
                self.results[record.key] = record
            case Suggestion() if self._earlier.replaces(document, self.suggestions):
                self.suggestions[record.key] = record


def describe_damage(ledger: Ledger) -> str:
    return f"{ledger.path} has damaged lines ({ledger.damaged_lines:,}), which were skipped."
