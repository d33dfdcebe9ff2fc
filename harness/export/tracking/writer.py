"""Create, change and delete an experiment's runs, and keep their index up to date."""

import logging
from collections.abc import Mapping
from pathlib import Path

from harness.export.tracking import artifacts
from harness.export.tracking.client import MlflowException, connect, entities, paged
from harness.export.tracking.index import (
    IDENTITY,
    NAME,
    NOTE,
    OWNER,
    PARENT,
    REPLACED,
    RUN_NAME,
    RunIndex,
    StoredRun,
    milliseconds,
)
from harness.export.tracking.runs import MAIN, Run

log = logging.getLogger(__name__)


class Writer:
    def __init__(self, uri: str, name: str, owner: str, location: str | None = None) -> None:
        """Open or create the experiment, and index its existing runs.

        `location` is the URI of the work directory's folder for a new experiment's files, or None
        if a server manages them. Only the runs of the work directory `owner` are ever changed.
        """
        self.client = connect(uri)
        self.experiment = self._open(name, location)
        self.index = RunIndex(owner, is_local=bool(location))
        every = entities.ViewType.ALL
        for run in paged(self.client.search_runs, [self.experiment], run_view_type=every):
            self._remember(run)

    def _open(self, name: str, location: str | None) -> str:
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            kind = {"mlflow.experimentKind": "custom_model_development"}  # and not one of traces
            return self.client.create_experiment(name, location, kind)
        if experiment.lifecycle_stage == "deleted":  # a deleted experiment's name cannot be reused
            self.client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    def create(self, described: Run, started: float, parent: StoredRun | None = None) -> StoredRun:
        tags = {IDENTITY: described.identity, NAME: described.name, **described.tags}
        if described.colour:
            tags["mlflow.runColor"] = described.colour
        if parent:
            tags[PARENT] = parent.id
        elif not self.index.is_local:  # A copy of a work directory keeps the runs of its database.
            tags[OWNER] = self.index.owner
        return self._remember(
            self.client.create_run(self.experiment, milliseconds(started), tags, described.name)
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
            has_dataset=bool(run.inputs and run.inputs.dataset_inputs),
        )
        self.index.add(stored)
        return stored

    def label(self, run: StoredRun, name: str, dataset: tuple[str, str] | None) -> None:
        """Give a run its data set, and its current name unless the user has renamed it."""
        if run.has_own_name and run.tags[RUN_NAME] != name:
            self.tag(run, {NAME: name, RUN_NAME: name})
        if dataset and not run.has_dataset:
            entity = entities.Dataset(*dataset, source_type="code", source='{"tags": {}}')
            self.client.log_inputs(run.id, [entities.DatasetInput(entity)])
            run.has_dataset = True

    def tag(self, run: StoredRun, tags: Mapping[str, str]) -> None:
        self.client.log_batch(run.id, tags=[entities.RunTag(*tag) for tag in tags.items()])
        run.tags |= tags

    def untag(self, run: StoredRun, name: str) -> None:
        if name in run.tags:
            self.client.delete_tag(run.id, name)
            del run.tags[name]

    def note(self, run: StoredRun) -> str:
        """Read a run's description anew, because the user may have just edited it."""
        return str(self.client.get_run(run.id).data.tags.get(NOTE, ""))

    def close(
        self, run: StoredRun, described: Run, status: str, ended: float, tags: Mapping[str, str]
    ) -> None:
        """Log a run's data and end the run.

        This is safe to repeat after a crash: MLflow ignores a metric with the same value and
        timestamp.
        """
        stamp = milliseconds(ended)
        self.client.log_batch(
            run.id,
            metrics=[
                entities.Metric(name, value, stamp, step)
                for name, values in described.metrics.items()
                for step, value in enumerate(values)
            ],
            params=[entities.Param(name, str(value)) for name, value in described.params.items()],
            tags=[entities.RunTag(*tag) for tag in tags.items()],
        )
        self.client.set_terminated(run.id, status, stamp)
        run.status = status
        run.tags |= tags

    def replace(self, run: StoredRun) -> None:
        """Retire a run whose result was replaced. It is deleted, unless the user has used it."""
        is_annotated = not run.has_own_name or (PARENT in run.tags and NOTE in run.tags)
        name = {RUN_NAME: f"replaced | {run.tags[RUN_NAME]}"} if run.has_own_name else {}
        self.untag(run, MAIN)
        self.tag(run, {REPLACED: "true"} | name)
        if not is_annotated and ("model_uri" not in run.tags or run.id not in self._registered):
            self.client.delete_run(run.id)  # MLflow still lists it, until `mlflow gc`.
        run.deleted = True

    @property
    def _registered(self) -> str:
        """The runs and the paths that registered models refer to."""
        try:
            return " ".join(
                f"{v.run_id} {v.source}" for v in paged(self.client.search_model_versions)
            )
        except MlflowException:  # The server has no registry.
            return ""

    def upload(self, run: StoredRun, folder: Path, name: str) -> bool:
        """Make a folder's files the run's artifact `name`. Return whether MLflow accepted them."""
        copy = artifacts.local_path(f"{run.artifact_uri}/{name}")
        if copy and self.index.is_local:
            artifacts.write(copy, folder)
            return True
        try:
            artifacts.remove(copy)
            self.client.log_artifacts(run.id, str(folder), name)
        except Exception as error:  # a server may accept runs but not files
            log.warning("MLflow did not accept the files in %s: %s", folder, type(error).__name__)
            return False
        return True
