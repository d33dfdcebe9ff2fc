"""The harness's interface to MLflow: write each cell's runs to an experiment exactly once."""

import json
import logging
import os
import sqlite3
import tempfile
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from harness.store.digests import digest
from harness.store.files import hard_link, write_atomically
from harness.tracking.runs import Run, cell_run, job_run
from harness.trials.progress import STAGES, CellState
from landa.model import WEIGHTS

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # the URL may hold a password
os.environ["MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"] = "false"
# With retries, MLflow would wait minutes for a dead server, and duplicate a run if a reply were
# lost.
os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType

log = logging.getLogger(__name__)

IDENTITY = "landa.identity"
STATE = "landa.state"  # a parent run's tag: a hash of what was last logged to it


def create_database(path: Path) -> None:
    """Create MLflow's SQLite database if it does not exist.

    The file is written atomically, because MLflow cannot fix a schema that a crash left incomplete.
    """
    # Disable pooling: a pooled connection would keep writing to a deleted file.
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
        """Open or create the experiment, and index its existing runs.

        `artifacts` is the folder for a new experiment's files, or None if a server manages them.
        """
        self._client, self._artifacts = MlflowClient(uri), artifacts
        self._versions = {f"version/{library}": version for library, version in versions.items()}
        self._id = self._open(name)
        self._ids: dict[str, str] = {}  # run ids, by identity
        self._completed: dict[str, str] = {}  # the logged hash of each fully written run
        self._deleted: set[str] = set()  # runs that the user deleted; they are not recreated
        self._open_runs: set[str] = set()  # run ids, including runs that an earlier sweep left open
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
                    self._completed[identity] = run.data.tags.get(STATE, "")
                elif identity and run.info.status == "RUNNING":
                    self._open_runs.add(run.info.run_id)
            if not (token := page.token):
                break

    def _open(self, name: str) -> str:
        experiment = self._client.get_experiment_by_name(name)
        if experiment is None:
            # This tag makes MLflow's UI open the experiment on its table of runs.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            location = self._artifacts.as_uri() if self._artifacts else None
            return self._client.create_experiment(name, location, kind)
        if experiment.lifecycle_stage == "deleted":  # a deleted experiment's name cannot be reused
            self._client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    def copy(self, state: CellState, model: Path | None = None) -> None:
        """Log the cell's missing runs. Once it is finished, close its parent and attach `model`."""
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
            if run.identity not in self._completed:
                self._create(run, result.started, parent_id)
                self._close(
                    run, "FAILED" if result.error else "FINISHED", result.started + result.seconds
                )
            if entry.stage == "search":
                trials.append(self._ids[run.identity])

        logged_hash = digest([entry.key for entry in results], parent.tags, bool(model))
        if state.finished and self._completed.get(parent.identity) != logged_hash:
            status = "FAILED" if state.failure else "FINISHED"
            note = {"mlflow.note.content": self._comparison(trials)} if trials else {}
            link = self._attach(parent_id, model) if model else {}
            self._close(parent, status, time.time(), {STATE: logged_hash, **note, **link})

    def _attach(self, run_id: str, model: Path) -> dict[str, str]:
        """Upload the model, and return the tags that link the run to it."""
        try:
            if copy := self._local_weights(run_id):
                # MLflow would overwrite an earlier copy in place, and so all that is linked to it.
                copy.unlink(missing_ok=True)
            self._client.log_artifacts(run_id, str(model), "model")
        except Exception as error:  # a server may accept runs but not files
            log.warning("MLflow did not accept the model in %s: %s", model, type(error).__name__)
            return {"model_uri": str(model), STATE: ""}  # the empty hash makes the next run retry
        if copy and self._artifacts:
            hard_link(model / WEIGHTS, copy)
        return {"model_uri": f"runs:/{run_id}/model"}

    def _local_weights(self, run_id: str) -> Path | None:
        """The path of the run's copy of its model's weights, if MLflow keeps it on this machine."""
        location = urlsplit(self._client.get_run(run_id).info.artifact_uri)
        local = location.scheme == "file"
        return Path(url2pathname(location.path), "model", WEIGHTS) if local else None

    def stop(self) -> None:
        """Mark the harness's runs that are still open as killed."""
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
        """Log a run's data and end the run.

        This is safe to repeat after a crash: MLflow ignores a metric with the same value and
        timestamp.
        """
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
        self._completed[run.identity] = (tags or {}).get(STATE, "")

    def _comparison(self, run_ids: list[str]) -> str:
        """Link to the parallel coordinates plot of a cell's trials. About 100 fit in a tag."""
        runs, experiments = (
            quote(json.dumps(ids, separators=(",", ":"))) for ids in (run_ids[:100], [self._id])
        )
        return f"[Compare this cell's trials](#/compare-runs?runs={runs}&experiments={experiments})"
