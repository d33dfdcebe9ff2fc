"""Copy one MLflow database to a new one, through MLflow's client.

The client cannot change a stored path or choose an id. So each run is created anew, and the old
ids and paths are replaced wherever they are mentioned.
"""

import re
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path

from harness.export.tracking import artifacts
from harness.export.tracking.client import MlflowClient, entities, paged
from harness.export.tracking.index import IDENTITY, PARENT, STATE
from harness.store.workdir import Workdir

EARLIER_ID = "landa.earlier_id"  # a copied run's tag: the id that it had in the old file
EARLIER_ARTIFACTS = "landa.earlier_artifacts"  # where its artifacts are, if they are not local
ID = re.compile("[0-9a-f]{32}(?![0-9a-f])")
LINK = re.compile(r"(?<=#/experiments/)\d+")  # an experiment's id, in a link within the UI
ALL = entities.ViewType.ALL


def earlier_roots(client: MlflowClient, workdir: Workdir) -> set[Path]:
    """Return the other work directories in which the database's experiments keep artifacts."""
    experiments = paged(client.search_experiments, ALL)
    folders = filter(None, (artifacts.local_path(e.artifact_location) for e in experiments))
    roots = {f.parent.parent for f in folders if f == Workdir(f.parent.parent).artifacts}
    return roots - {workdir.root.resolve()}


class Rebuild:
    """A copy of the experiments, runs, logged models and registered models of `old` to `new`.

    If `old` is damaged, what cannot be read is left out. Otherwise any error is raised. `check` is
    called before each run, and may raise to stop the copy.
    """

    def __init__(
        self,
        old: MlflowClient,
        new: MlflowClient,
        workdir: Workdir,
        is_damaged: bool,
        check: Callable[[], None],
    ) -> None:
        self._old, self._new, self._workdir, self._check = old, new, workdir, check
        self._is_damaged = is_damaged
        self._skip_damage = suppress(Exception) if is_damaged else nullcontext()
        self._roots: set[Path] = set()
        self._ids: dict[str, str] = {}  # the new id of each run and logged model
        self._experiments: dict[str, str] = {}  # and of each experiment
        self._folders: dict[Path, Path] = {}  # the new folder of their artifacts

    def run(self) -> None:
        experiments, copied = {}, []
        with self._skip_damage:
            self._roots = earlier_roots(self._old, self._workdir)
            found = paged(self._old.search_experiments, ALL)
            for experiment in sorted(found, key=lambda e: int(e.experiment_id)):
                with self._skip_damage:
                    experiments[new_id := self._create_experiment(experiment)] = experiment
                    self._experiments[experiment.experiment_id] = new_id
                    copied += self._copy_runs(experiment.experiment_id, new_id)
        for new_id, experiment in experiments.items():
            with self._skip_damage:
                for model in paged(self._old.search_logged_models, [experiment.experiment_id]):
                    self._copy_logged_model(model, new_id)
        for run in copied:
            with self._skip_damage:
                self._finish_run(run)
        for new_id, experiment in experiments.items():
            for tag in experiment.tags.items():  # A saved view has a run's id in its key too.
                with self._skip_damage:
                    self._new.set_experiment_tag(new_id, *map(self._with_new_ids, tag))
            if experiment.lifecycle_stage == "deleted":
                self._new.delete_experiment(new_id)
        with self._skip_damage:
            for model in paged(self._old.search_registered_models):
                self._copy_registered_model(model)

    def _create_experiment(self, experiment: entities.Experiment) -> str:
        if experiment.experiment_id == "0":  # Every database has this one.
            self._new.rename_experiment("0", experiment.name)
            return "0"
        location = self._new_uri(experiment.artifact_location)
        return self._new.create_experiment(experiment.name, location)

    def _copy_runs(self, old_experiment: str, new_experiment: str) -> list[entities.Run]:
        runs = paged(self._old.search_runs, [old_experiment], run_view_type=ALL)
        copied = []
        for run in sorted(runs, key=lambda run: PARENT in run.data.tags):
            self._check()
            with self._skip_damage:
                self._copy_run(run, new_experiment)
                copied.append(run)
        return copied

    def _copy_run(self, run: entities.Run, experiment: str) -> None:
        info, tags = run.info, run.data.tags | {EARLIER_ID: run.info.run_id}
        if self._is_damaged and IDENTITY in tags:
            tags[STATE] = ""  # It may be incomplete, so its sweep logs it again from the ledger.
        if not artifacts.local_path(info.artifact_uri):
            tags.setdefault(EARLIER_ARTIFACTS, info.artifact_uri)
        new = self._new.create_run(experiment, info.start_time, self._new_tags(tags)).info
        self._ids[info.run_id] = new.run_id
        self._copy_artifacts(info.artifact_uri, new.artifact_uri)

    def _finish_run(self, run: entities.Run) -> None:
        """Log a run's data, now that every run and model that it may mention has its new id."""
        self._check()
        info, data, new_id = run.info, run.data, self._ids[run.info.run_id]
        metrics = []
        with self._skip_damage:
            for name in data.metrics:
                metrics += self._old.get_metric_history(info.run_id, name)
        tags = self._new_tags(data.tags).items() - data.tags.items()
        self._new.log_batch(
            new_id,
            metrics,
            [entities.Param(*param) for param in data.params.items()],
            [entities.RunTag(*tag) for tag in tags],
        )
        if run.inputs and run.inputs.dataset_inputs:
            self._new.log_inputs(new_id, run.inputs.dataset_inputs)
        if info.end_time:
            self._new.set_terminated(new_id, info.status, info.end_time)
        if info.lifecycle_stage == "deleted":
            self._new.delete_run(new_id)

    def _copy_logged_model(self, model: entities.LoggedModel, experiment: str) -> None:
        run_id, tags = self._ids.get(model.source_run_id or ""), self._new_tags(model.tags)
        new = self._new.create_logged_model(
            experiment, model.name, run_id, tags, model.params, model.model_type
        )
        self._ids[model.model_id.removeprefix("m-")] = new.model_id.removeprefix("m-")
        self._copy_artifacts(model.artifact_location, new.artifact_location)
        if model.status != new.status:
            self._new.finalize_logged_model(new.model_id, model.status)
        if run_id:  # This makes runs:/RUN/NAME find the model.
            self._new.log_outputs(run_id, [entities.LoggedModelOutput(new.model_id, 0)])

    def _copy_registered_model(self, model: entities.model_registry.RegisteredModel) -> None:
        name, new = model.name, self._new
        new.create_registered_model(name, model.tags, model.description)
        found = paged(self._old.search_model_versions)
        versions = {int(version.version): version for version in found if version.name == name}
        for number in range(1, max(versions, default=0) + 1):
            if not (version := versions.get(number)):  # Leave the gap, to keep the later numbers.
                new.delete_model_version(name, new.create_model_version(name, "deleted").version)
                continue
            source = self._new_uri(self._old.get_model_version_download_uri(name, str(number)))
            run_id, tags = self._ids.get(version.run_id), self._new_tags(version.tags)
            new.create_model_version(
                name, source, run_id, tags, version.run_link, version.description
            )
            if version.current_stage != "None":
                new.transition_model_version_stage(name, str(number), version.current_stage)
        for alias, number in model.aliases.items():
            new.set_registered_model_alias(name, alias, str(number))

    def _copy_artifacts(self, old_uri: str, new_uri: str) -> None:
        old, new = artifacts.local_path(old_uri), artifacts.local_path(new_uri)
        if old and new and (source := next(filter(Path.is_dir, [self._moved(old), old]), None)):
            artifacts.write(new, source)
            self._folders[old] = new

    def _moved(self, path: Path) -> Path:
        """Return where a path of an earlier work directory is in this one."""
        root = max(filter(path.is_relative_to, self._roots), default=None)
        return self._workdir.root.resolve() / path.relative_to(root) if root else path

    def _new_uri(self, uri: str) -> str:
        if not (path := artifacts.local_path(uri)):
            return self._with_new_ids(uri) if uri.startswith("runs:") else uri
        folder = next((f for f in (path, *path.parents) if f in self._folders), None)
        new = self._folders[folder] / path.relative_to(folder) if folder else self._moved(path)
        return uri if new == path else new.as_uri()

    def _new_tags(self, tags: dict[str, str]) -> dict[str, str]:
        return {
            key: value if key in (EARLIER_ID, EARLIER_ARTIFACTS) else self._with_new_ids(value)
            for key, value in tags.items()
        }

    def _with_new_ids(self, text: str) -> str:
        text = LINK.sub(lambda match: self._experiments.get(match[0], match[0]), text)
        return ID.sub(lambda match: self._ids.get(match[0], match[0]), text)
