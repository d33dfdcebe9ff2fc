"""All that the harness asks of MLflow: making an experiment hold a cell's runs, each once."""

import json
import logging
import os
import sqlite3
import tempfile
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from harness.store.digests import digest
from harness.store.files import share_storage, write_atomically
from harness.tracking.runs import Run, cell_run, job_run
from harness.trials.progress import STAGES, CellState
from landa.model import WEIGHTS

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # it would print the password too
os.environ["MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"] = "false"
# MLflow would spend minutes on a dead server, and would create a run twice if a reply were lost.
os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType

log = logging.getLogger(__name__)

IDENTITY = "landa.identity"
STATE = "landa.state"  # of a parent: a hash of what it last showed


def create_database(path: Path) -> None:
    """Unless it is there. In one step: MLflow cannot mend a schema that a crash left half made."""
    # A connection that is kept would go on writing to a file that has been deleted.
    os.environ["MLFLOW_SQLALCHEMYSTORE_POOLCLASS"] = "NullPool"
    with FileLock(path.parent / "runs" / "mlflow.lock"), tempfile.TemporaryDirectory() as scratch:
        if not path.exists() or not path.stat().st_size:
            MlflowClient(f"sqlite:///{scratch}/draft.db").search_experiments()
            with closing(sqlite3.connect(f"{scratch}/draft.db")) as draft:
                write_atomically(path, draft.serialize())


class Experiment:
    def __init__(
        self, uri: str, name: str, versions: Mapping[str, str], artifacts: Path | None = None
    ) -> None:
        """`artifacts` is where a new experiment keeps its files, unless a server sees to that."""
        self._client, self._artifacts = MlflowClient(uri), artifacts
        self._versions = {f"version/{library}": version for library, version in versions.items()}
        self._id = self._open(name)
        self._ids: dict[str, str] = {}  # run ids, by identity
        self._settled: dict[str, str] = {}  # the logged hash of each run that needs no more writing
        self._deleted: set[str] = set()  # by the user, which stands
        self._open_runs: set[str] = set()  # by id, those that an earlier run left open too
        token = None
        while True:
            page = self._client.search_runs(
                [self._id], run_view_type=ViewType.ALL, page_token=token
            )
            for run in page:
                identity = run.data.tags.get(IDENTITY, "")
                self._ids[identity] = run.info.run_id
                if run.info.lifecycle_stage == "deleted":
                    self._deleted.add(identity)
                elif run.info.status in ("FINISHED", "FAILED"):
                    self._settled[identity] = run.data.tags.get(STATE, "")
                elif identity and run.info.status == "RUNNING":
                    self._open_runs.add(run.info.run_id)
            if not (token := page.token):
                break

    def _open(self, name: str) -> str:
        experiment = self._client.get_experiment_by_name(name)
        if experiment is None:
            # This tag opens the experiment on its table of runs.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            location = self._artifacts.as_uri() if self._artifacts else None
            return self._client.create_experiment(name, location, kind)
        if experiment.lifecycle_stage == "deleted":  # its name stays taken
            self._client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    def copy(self, state: CellState, model: Path | None = None) -> None:
        """Add what is missing. The parent closes when the cell finishes, and takes its `model`."""
        parent = cell_run(state)
        logged = (entry for stage in STAGES if stage != "view" for entry in state.stage(stage))
        results = [entry for entry in logged if entry.result]
        if not results or parent.identity in self._deleted:
            return
        parent_id = self._create(parent, min(e.result.started for e in results if e.result))
        trials = []
        for entry in results:
            run, result = job_run(state, entry), entry.result
            assert result
            if run.identity in self._deleted:
                continue
            if run.identity not in self._settled:
                self._create(run, result.started, parent_id)
                self._close(
                    run, "FAILED" if result.error else "FINISHED", result.started + result.seconds
                )
            if entry.stage == "search":
                trials.append(self._ids[run.identity])

        logged_hash = digest([entry.key for entry in results], parent.tags, bool(model))
        if state.finished and self._settled.get(parent.identity) != logged_hash:
            status = "FAILED" if state.failure else "FINISHED"
            note = {"mlflow.note.content": self._comparison(trials)} if trials else {}
            link = self._attach(parent_id, model) if model else {}
            self._close(parent, status, time.time(), {STATE: logged_hash, **note, **link})

    def _attach(self, run_id: str, model: Path) -> dict[str, str]:
        """The tags that link a run to its model."""
        try:
            self._client.log_artifacts(run_id, str(model), "model")
        except Exception as error:  # a server may take runs and no files
            log.warning("MLflow did not take the model in %s: %s", model, type(error).__name__)
            return {"model_uri": str(model), STATE: ""}  # and so the next run tries again
        if self._artifacts:
            share_storage(model / WEIGHTS, self._artifacts / run_id / "artifacts/model" / WEIGHTS)
        return {"model_uri": f"runs:/{run_id}/model"}

    def stop(self) -> None:
        """Leave no run of the harness's running."""
        while self._open_runs:
            self._client.set_terminated(self._open_runs.pop(), "KILLED")

    def _create(self, run: Run, started: float, parent_id: str | None = None) -> str:
        if run.identity not in self._ids:
            tags = {IDENTITY: run.identity, **run.tags, **self._versions}
            tags |= {"mlflow.parentRunId": parent_id} if parent_id else {}
            created = self._client.create_run(self._id, int(started * 1000), tags, run.name)
            self._ids[run.identity] = created.info.run_id
            self._open_runs.add(created.info.run_id)
        return self._ids[run.identity]

    def _close(
        self, run: Run, status: str, ended: float, tags: Mapping[str, str] | None = None
    ) -> None:
        """Safe to repeat after a crash: MLflow ignores a metric that it has, time and all."""
        run_id, stamp = self._ids[run.identity], int(ended * 1000)
        self._client.log_batch(
            run_id,
            metrics=[
                Metric(name, value, stamp, step)
                for name, values in run.metrics.items()
                for step, value in enumerate(values)
            ],
            params=[Param(name, str(value)) for name, value in run.params.items()],
            tags=[RunTag(*tag) for tag in (run.tags | dict(tags)).items()] if tags else [],
        )
        self._client.set_terminated(run_id, status, stamp)
        self._open_runs.discard(run_id)
        self._settled[run.identity] = (tags or {}).get(STATE, "")

    def _comparison(self, run_ids: list[str]) -> str:
        """A link to the parallel coordinates of a cell's trials; a tag has room for about 100."""
        runs, experiments = (
            quote(json.dumps(ids, separators=(",", ":"))) for ids in (run_ids[:100], [self._id])
        )
        return f"[Compare this cell's trials](#/compare-runs?runs={runs}&experiments={experiments})"
