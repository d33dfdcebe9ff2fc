"""What an MLflow experiment already holds, so that no result is logged twice."""

from collections import defaultdict
from dataclasses import dataclass, field

from harness.store.ledger import Result

IDENTITY = "landa.identity"
# On a parent run, a hash of what was last logged to it. If empty, a run is logged again.
STATE = "landa.state"
# A failed child run's tag: when its latest attempt started. A run's own start time is immutable.
STARTED = "landa.started"
REPLACED = "landa.replaced"  # marks a run that the harness has retired, and no longer changes
OWNER = "landa.workdir"  # a parent run's tag on a server: the work directory that logs to it
MODEL = "landa.model"  # a parent run's tag: the name and the hash of its latest model
NAME = "landa.name"  # the name that the harness gave a run, to tell if the user has renamed it
PARENT = "mlflow.parentRunId"
RUN_NAME = "mlflow.runName"
NOTE = "mlflow.note.content"  # the description of a run or an experiment, which the user can edit

# A child run's place: its parent's run id, its stage, and its trial's number or its seed.
Place = tuple[str, str, str]


def milliseconds(seconds: float) -> int:
    return int(seconds * 1000)


@dataclass
class StoredRun:
    """A run as MLflow has it."""

    id: str
    status: str
    start_time: int  # in milliseconds
    tags: dict[str, str]
    metrics: dict[str, float]  # the latest value of each; kept up to date for parent runs only
    artifact_uri: str
    deleted: bool
    has_dataset: bool

    @property
    def has_own_name(self) -> bool:
        """Whether it has the name that the harness gave it. That once ended in its cell's name."""
        name = self.tags.get(RUN_NAME, "")
        return name == self.tags[NAME] if NAME in self.tags else name.endswith(self.tags["cell"])

    @property
    def closed(self) -> bool:
        """Whether the run was written completely."""
        return self.status in ("FINISHED", "FAILED") and self.tags.get(STATE) != ""

    def shows(self, result: Result) -> bool:
        """Whether this is the run of `result`, and not of another attempt at the same job."""
        started = self.tags.get(STARTED, str(self.start_time))
        same_job = self.tags.get("ledger_key") == result.key
        return same_job and started == str(milliseconds(result.started))

    def failed_like(self, result: Result) -> bool:
        """Whether this run and `result` are both failures of one job."""
        failed = self.status == "FAILED" and not self.deleted and bool(result.error)
        return failed and self.tags.get("ledger_key") == result.key


@dataclass
class RunIndex:
    """One work directory's runs in an experiment: parents by identity, and children by place."""

    owner: str  # the work directory's id
    is_local: bool  # True for its own database, where the runs without an owner are its too
    parents: dict[str, StoredRun] = field(default_factory=dict)
    children: dict[Place, list[StoredRun]] = field(default_factory=lambda: defaultdict(list))
    # The parents on a server that an earlier release logged, without an owner, by identity.
    unclaimed: dict[str, StoredRun] = field(default_factory=dict)
    _by_cell: dict[tuple[str, str], list[StoredRun]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def add(self, run: StoredRun) -> None:
        tags = run.tags
        if IDENTITY not in tags or REPLACED in tags:  # If it is active, the user wants to keep it.
            return
        if tags.get("stage") != "cell" and PARENT in tags:
            number = tags.get("trial") or tags.get("seed", "")
            self.children[tags[PARENT], tags.get("stage", ""), number].append(run)
            return
        self._by_cell[tags.get("dataset", ""), tags.get("cell", "")].append(run)
        if tags.get(OWNER) == self.owner or (self.is_local and OWNER not in tags):
            self.parents[tags[IDENTITY]] = run
        elif OWNER not in tags:
            self.unclaimed[tags[IDENTITY]] = run

    def earlier_versions(self, parent: StoredRun) -> list[StoredRun]:
        """The other active parents of the same cell, from before its code or data changed."""
        same = self._by_cell[parent.tags["dataset"], parent.tags["cell"]]
        own = (run for run in same if self.parents.get(run.tags[IDENTITY]) is run)
        return [run for run in own if run is not parent and not run.deleted]

    def children_of(self, parent: StoredRun) -> list[StoredRun]:
        return [
            run for place, runs in self.children.items() if place[0] == parent.id for run in runs
        ]

    def running(self) -> list[StoredRun]:
        """The runs that are open, including those that an earlier sweep left open."""
        own = {run.id for run in self.parents.values()}
        children = (run for place, runs in self.children.items() if place[0] in own for run in runs)
        runs = (*self.parents.values(), *children)
        return [run for run in runs if run.status == "RUNNING" and not run.deleted]
