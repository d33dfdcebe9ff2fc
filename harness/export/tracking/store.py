"""The harness's interface to MLflow: keep an experiment's runs equal to the ledger's results."""

import json
import logging
import re
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from harness.export.tracking import artifacts
from harness.export.tracking.client import connect, entities, paged
from harness.export.tracking.index import (
    IDENTITY,
    MODEL,
    OWNER,
    PARENT,
    REPLACED,
    STARTED,
    STATE,
    RunIndex,
    StoredRun,
    milliseconds,
)
from harness.export.tracking.runs import Run, cell_run, changed_metrics, job_run
from harness.search.progress import STAGES, CellState, JobState
from harness.store.digests import digest
from landa.model import CARD

UNLOGGED_STAGES = ("calibration", "final", "view")
ARTIFACT = "model"  # the name of a run's first model among its artifacts
NOTE = "mlflow.note.content"  # the tag of a run's description, which the user can edit
COMPARISON = re.compile(r"\[Compare this cell's trials\]\([^)]*\)")
log = logging.getLogger(__name__)


class Experiment:
    def __init__(self, uri: str, name: str, owner: str, location: str | None = None) -> None:
        """Open or create the experiment, and index its existing runs.

        `location` is the URI of the work directory's folder for a new experiment's files, or None
        if a server manages them. Only the runs of the work directory `owner` are ever changed.
        """
        self._client = connect(uri)
        self._id = self._open(name, location)
        self._index = RunIndex(owner, is_local=bool(location))
        for run in paged(self._client.search_runs, [self._id], run_view_type=entities.ViewType.ALL):
            self._remember(run)

    def _open(self, name: str, location: str | None) -> str:
        experiment = self._client.get_experiment_by_name(name)
        if experiment is None:
            # This tag makes MLflow's UI open the experiment on its table of runs.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return self._client.create_experiment(name, location, kind)
        if experiment.lifecycle_stage == "deleted":  # a deleted experiment's name cannot be reused
            self._client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    def copy(self, state: CellState, model: Path | None = None) -> None:
        """Log the cell's new results. Once it is finished, close its parent and attach `model`."""
        logged = (e for stage in STAGES if stage not in UNLOGGED_STAGES for e in state.stage(stage))
        entries = [entry for entry in logged if entry.result]
        if not entries:
            return
        described = cell_run(state)
        self._claim(described.identity, entries)
        parent = self._index.parents.get(described.identity) or self._create(
            described, min(entry.result.started for entry in entries if entry.result)
        )
        if parent.deleted:  # runs that the user deleted are not recreated
            return
        if not state.finished and parent.status != "RUNNING":
            self._client.update_run(parent.id, "RUNNING")
            parent.status = "RUNNING"
        children = [self._copy_child(state, entry, parent) for entry in entries]
        if not state.finished:
            return
        if not state.tuned and (setting := state.cell.settings[-1]) != "default":
            for seed in state.cell.seeds:  # every trial failed, so these refit an earlier winner
                self._delete_except(self._index.children[parent.id, setting, str(seed)], None)
        self._finish(parent, described, state, children, model)

    def stop(self) -> None:
        """Mark the harness's runs that are still open as killed."""
        for run in self._index.running():
            self._client.set_terminated(run.id, "KILLED")
            run.status = "KILLED"

    def _claim(self, identity: str, entries: list[JobState]) -> None:
        """Take over a parent run that has no owner, if it shows this work directory's results."""
        index = self._index
        if not (parent := index.unclaimed.pop(identity, None)) or identity in index.parents:
            return
        if any(
            entry.result and run.shows(entry.result)
            for entry in entries
            for run in index.children[parent.id, entry.stage, str(entry.number)]
        ):
            index.parents[identity] = parent
            if not parent.deleted:
                self._client.set_tag(parent.id, OWNER, index.owner)

    def _copy_child(self, state: CellState, entry: JobState, parent: StoredRun) -> StoredRun:
        """Return the run of an entry's result, after logging it if it is new.

        MLflow cannot remove a run's metrics or change its parameters, so a new result gets a new
        run, and the earlier run of that trial or seed is deleted. Only a repeated failure reuses
        its run, because every start of the sweep can add one.
        """
        result = entry.result
        assert result
        earlier = self._index.children[parent.id, entry.stage, str(entry.number)]
        run = next((run for run in earlier if run.shows(result)), None)
        logged = run and (run.closed or run.deleted)
        run = run or next((run for run in earlier if run.failed_like(result)), None)
        self._delete_except(earlier, run)
        if run and logged:
            return run
        described, tags = job_run(state, entry), {}
        if run:  # Its job has failed again, or it was not written completely.
            tags = described.tags | {STARTED: str(milliseconds(result.started)), STATE: "complete"}
        run = run or self._create(described, result.started, parent)
        status = "FAILED" if result.error else "FINISHED"
        self._close(run, described, status, result.started + result.seconds, tags)
        return run

    def _delete_except(self, runs: list[StoredRun], current: StoredRun | None) -> None:
        """Delete the runs of results that were replaced. MLflow still lists them as deleted."""
        for run in [run for run in runs if run is not current and not run.deleted]:
            self._client.set_tag(run.id, REPLACED, "true")
            self._client.delete_run(run.id)
            runs.remove(run)

    def _finish(
        self,
        parent: StoredRun,
        described: Run,
        state: CellState,
        children: list[StoredRun],
        model: Path | None,
    ) -> None:
        """Bring a finished cell's parent run and its model up to date, and close it."""
        status = "FAILED" if state.failure else "FINISHED"
        card = model and (model / CARD).read_bytes().hex()  # it has the hash of the weights
        run_ids = [run.id for run in children]
        logged_hash = digest(run_ids, described.tags, described.metrics, card)
        unchanged = (parent.status, parent.tags.get(STATE)) == (status, logged_hash)
        name = _artifact_name(parent, digest(card), unchanged)
        copy = artifacts.local_path(f"{parent.artifact_uri}/{name}")
        if unchanged and (not model or not copy or artifacts.is_intact(copy, model)):
            return

        tags = described.tags | {STATE: logged_hash}
        if trials := [r.id for r in children if r.tags["stage"] == "search" and not r.deleted]:
            link = self._comparison(trials)
            note = self._client.get_run(parent.id).data.tags.get(NOTE, link)
            tags[NOTE] = COMPARISON.sub(link, note)
        if model:
            tags |= {MODEL: f"{name} {digest(card)}"} | self._attach(parent, model, name, copy)
        elif "model_uri" in parent.tags:
            tags.setdefault(MODEL, parent.tags.get(MODEL, ARTIFACT))
        for tag in {"winner", "model_uri"} & parent.tags.keys() - tags.keys():
            self._client.delete_tag(parent.id, tag)
            del parent.tags[tag]
        metrics = changed_metrics(described, parent.metrics)
        self._close(parent, replace(described, metrics=metrics), status, time.time(), tags)
        parent.metrics |= {name: value for name, [value] in metrics.items()}

    def _attach(
        self, parent: StoredRun, model: Path, name: str, copy: Path | None
    ) -> dict[str, str]:
        """Upload the model, and return the tags that link the run to it."""
        link = {"model_uri": f"runs:/{parent.id}/{name}"}
        if copy and self._index.is_local:
            artifacts.write(copy, model)
            return link
        try:
            artifacts.remove(copy)
            self._client.log_artifacts(parent.id, str(model), name)
        except Exception as error:  # a server may accept runs but not files
            log.warning("MLflow did not accept the model in %s: %s", model, type(error).__name__)
            return {"model_uri": str(model), STATE: ""}  # the empty hash makes the next run retry
        return link

    def _create(self, described: Run, started: float, parent: StoredRun | None = None) -> StoredRun:
        tags = {IDENTITY: described.identity, **described.tags}
        if parent:
            tags[PARENT] = parent.id
        elif not self._index.is_local:  # A copy of a work directory keeps the runs of its database.
            tags[OWNER] = self._index.owner
        return self._remember(
            self._client.create_run(self._id, milliseconds(started), tags, described.name)
        )

    def _remember(self, run: entities.Run) -> StoredRun:
        info, data = run.info, run.data
        stored = StoredRun(
            info.run_id,
            info.status,
            info.start_time,
            dict(data.tags),
            dict(data.metrics),
            info.artifact_uri,
            deleted=info.lifecycle_stage == "deleted",
        )
        self._index.add(stored)
        return stored

    def _close(
        self, run: StoredRun, described: Run, status: str, ended: float, tags: Mapping[str, str]
    ) -> None:
        """Log a run's data and end the run.

        This is safe to repeat after a crash: MLflow ignores a metric with the same value and
        timestamp.
        """
        stamp = milliseconds(ended)
        self._client.log_batch(
            run.id,
            metrics=[
                entities.Metric(name, value, stamp, step)
                for name, values in described.metrics.items()
                for step, value in enumerate(values)
            ],
            params=[entities.Param(name, str(value)) for name, value in described.params.items()],
            tags=[entities.RunTag(*tag) for tag in tags.items()],
        )
        self._client.set_terminated(run.id, status, stamp)
        run.status = status
        run.tags |= tags

    def _comparison(self, run_ids: list[str]) -> str:
        """Link to the parallel coordinates plot of a cell's trials. About 100 fit in a tag."""
        runs, experiments = (
            quote(json.dumps(ids, separators=(",", ":"))) for ids in (run_ids[:100], [self._id])
        )
        return f"[Compare this cell's trials](#/compare-runs?runs={runs}&experiments={experiments})"


def _artifact_name(parent: StoredRun, model: str, unchanged: bool) -> str:
    """Name the artifact for the model with this hash. An earlier model keeps its name and URI."""
    name, _, latest = parent.tags.get(MODEL, ARTIFACT).partition(" ")
    is_first = not parent.tags.keys() & {MODEL, "model_uri"}
    return name if is_first or unchanged or latest == model else f"{ARTIFACT}-{model[:8]}"
