"""What an MLflow experiment already holds, so that no result is logged twice."""

from collections import defaultdict
from dataclasses import dataclass, field

from harness.store.ledger import Result

IDENTITY = "landa.identity"
STATE = "landa.state"  # a parent run's tag: a hash of what was last logged to it
# A failed child run's tag: when its latest attempt started. A run's own start time is immutable.
STARTED = "landa.started"
REPLACED = "landa.replaced"  # marks a child run that the harness deleted, and not the user
PARENT = "mlflow.parentRunId"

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

    @property
    def closed(self) -> bool:
        """Whether the run was written completely."""
        return self.status in ("FINISHED", "FAILED")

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
    """The harness's runs in one experiment: the parents by identity, and the children by place."""

    parents: dict[str, StoredRun] = field(default_factory=dict)
    children: dict[Place, list[StoredRun]] = field(default_factory=lambda: defaultdict(list))

    def add(self, run: StoredRun) -> None:
        tags = run.tags
        if IDENTITY not in tags or (run.deleted and REPLACED in tags):
            return
        if tags.get("stage") == "cell" or PARENT not in tags:
            self.parents[tags[IDENTITY]] = run
        else:
            number = tags.get("trial") or tags.get("seed", "")
            self.children[tags[PARENT], tags.get("stage", ""), number].append(run)

    def running(self) -> list[StoredRun]:
        """The runs that are open, including those that an earlier sweep left open."""
        children = (run for runs in self.children.values() for run in runs)
        runs = (*self.parents.values(), *children)
        return [run for run in runs if run.status == "RUNNING" and not run.deleted]
