"""Keep an experiment's runs equal to the ledger's results."""

import re
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from harness.export.tracking import artifacts, views
from harness.export.tracking.index import (
    IDENTITY,
    MODEL,
    NOTE,
    OWNER,
    STARTED,
    STATE,
    StoredRun,
    milliseconds,
)
from harness.export.tracking.names import Names
from harness.export.tracking.runs import (
    MAIN,
    Run,
    cell_run,
    changed_metrics,
    dataset_of,
    job_run,
    recommended_run,
    users_tags,
)
from harness.export.tracking.writer import Writer
from harness.search.progress import STAGES, CellState, JobState
from harness.search.recommendation import Recommendation
from harness.spec.cell import Identity
from harness.store.digests import digest
from landa.model import CARD

UNLOGGED_STAGES = ("calibration", "final", "view")
ARTIFACT = "model"  # the name of a run's first model among its artifacts
COMPARISON = re.compile(r"\[Compare this cell's trials\]\([^)]*\)")


class Experiment:
    """The runs of a sweep's cells, of their jobs, and of its recommended models."""

    def __init__(self, writer: Writer, names: Names) -> None:
        self.writer, self._index, self._names = writer, writer.index, names

    def copy(
        self, state: CellState, repetitions: Sequence[CellState], model: Path | None = None
    ) -> None:
        """Log the cell's new results. Once it is finished, close its parent and attach `model`."""
        logged = (e for stage in STAGES if stage not in UNLOGGED_STAGES for e in state.stage(stage))
        entries = [entry for entry in logged if entry.result]
        if not entries:
            return
        described = cell_run(state, repetitions, self._names)
        self._claim(described.identity, entries)
        parent = self._parent(described, min(e.result.started for e in entries if e.result))
        if parent.deleted:  # runs that the user deleted are not recreated
            return
        if not state.finished and parent.status != "RUNNING":
            self.writer.client.update_run(parent.id, "RUNNING")
            parent.status = "RUNNING"
        children = [self._copy_child(state, entry, parent) for entry in entries]
        if not state.finished:
            return
        if not state.tuned and (setting := state.cell.settings[-1]) != "default":
            for seed in state.cell.seeds:  # every trial failed, so these refit an earlier winner
                self._delete_except(self._index.children[parent.id, setting, str(seed)], None)
        if state.cell.repetitions > 1:  # The other seeds now have splits and parents of their own.
            for run in self._index.children_of(parent):
                if run.tags.get("seed") not in (None, str(state.cell.seeds[0])) and not run.deleted:
                    self.writer.replace(run)
        searched = list(state.cell.space) if state.stage("search") else []
        status = "FAILED" if state.failure else "FINISHED"
        self._finish(parent, described, status, children, model, searched)

    def copy_recommendation(self, one: Recommendation, model: Path | None) -> None:
        assert one.result
        described = recommended_run(one, self._names)
        if not (run := self._parent(described, one.result.started)).deleted:
            self._finish(run, described, "FINISHED", [], model)

    def keep_in_main_table(self, cells: Collection[Identity]) -> None:
        """Take the runs of other cells out of the views, since the sweep no longer has them."""
        for run in (run for run in self._index.parents.values() if MAIN in run.tags):
            if (run.tags["dataset"], run.tags["cell"]) not in cells and not run.deleted:
                self.writer.tag(run, {STATE: ""})  # If it returns, it is tagged again.
                self.writer.untag(run, MAIN)

    def stop(self) -> None:
        """Mark the harness's runs that are still open as killed."""
        for run in self._index.running():
            self.writer.client.set_terminated(run.id, "KILLED")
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
                self.writer.tag(parent, {OWNER: index.owner})

    def _parent(self, described: Run, started: float) -> StoredRun:
        """Find or create a parent run, and replace those of earlier versions of its cell."""
        parent = self._index.parents.get(described.identity) or self.writer.create(
            described, started
        )
        if parent.deleted:
            return parent
        self.writer.label(parent, described.name, described.dataset)
        for earlier in self._index.earlier_versions(parent):
            note = self.writer.note(parent)
            if (kept := COMPARISON.sub("", self.writer.note(earlier)).strip()) and kept not in note:
                heading = "From an earlier version of this cell:"
                self.writer.tag(parent, {NOTE: views.joined_notes(note, heading, kept)})
            self.writer.tag(parent, users_tags(earlier.tags) | users_tags(parent.tags))
            for run in (*self._index.children_of(earlier), earlier):
                if not run.deleted:
                    self.writer.replace(run)
            views.remove_trials_view(self.writer, earlier.id)
            del self._index.parents[earlier.tags[IDENTITY]]
        return parent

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
        if not (run and logged):
            described, tags = job_run(state, entry, self._names), {}
            if run:  # Its job has failed again, or it was not written completely.
                started = str(milliseconds(result.started))
                tags = described.tags | {STARTED: started, STATE: "complete"}
            run = run or self.writer.create(described, result.started, parent)
            status = "FAILED" if result.error else "FINISHED"
            self.writer.close(run, described, status, result.started + result.seconds, tags)
        if not run.deleted:
            dataset = None if run.has_dataset else dataset_of(state.cell)
            self.writer.label(run, self._names.of_job(state.cell, entry), dataset)
        return run

    def _delete_except(self, runs: list[StoredRun], current: StoredRun | None) -> None:
        for run in [run for run in runs if run is not current and not run.deleted]:
            self.writer.replace(run)
            runs.remove(run)

    def _finish(
        self,
        parent: StoredRun,
        described: Run,
        status: str,
        children: list[StoredRun],
        model: Path | None,
        searched: Sequence[str] = (),
    ) -> None:
        """Bring a finished parent run and its model up to date, and close it."""
        card = model and (model / CARD).read_bytes().hex()  # it has the hash of the weights
        run_ids = [run.id for run in children]
        logged_hash = digest(run_ids, described.tags, described.metrics, card)
        unchanged = (parent.status, parent.tags.get(STATE)) == (status, logged_hash)
        name = _artifact_name(parent, digest(card), unchanged)
        copy = artifacts.local_path(f"{parent.artifact_uri}/{name}")
        if unchanged and (not model or not copy or artifacts.is_intact(copy, model)):
            return

        tags = described.tags | {STATE: logged_hash}
        if searched:
            address = views.save_trials_view(self.writer, parent.id, searched)
            link, note = f"[Compare this cell's trials]({address})", self.writer.note(parent)
            # The link is added once, so that the user can remove it.
            is_due = not note or not ("winner" in parent.tags or COMPARISON.search(note))
            tags[NOTE] = views.joined_notes(link, note) if is_due else COMPARISON.sub(link, note)
        if model:
            tags |= {MODEL: f"{name} {digest(card)}", "model_uri": f"runs:/{parent.id}/{name}"}
            if not self.writer.upload(parent, model, name):
                tags |= {"model_uri": str(model), STATE: ""}  # The next run then tries again.
        elif "model_uri" in parent.tags:
            tags.setdefault(MODEL, parent.tags.get(MODEL, ARTIFACT))
        for tag in {"winner", "model_uri", MAIN} - tags.keys():
            self.writer.untag(parent, tag)
        metrics = changed_metrics(described, parent.metrics)
        self.writer.close(parent, replace(described, metrics=metrics), status, time.time(), tags)
        parent.metrics |= {name: value for name, [value] in metrics.items()}


def _artifact_name(parent: StoredRun, model: str, unchanged: bool) -> str:
    """Name the artifact for the model with this hash. An earlier model keeps its name and URI."""
    name, _, latest = parent.tags.get(MODEL, ARTIFACT).partition(" ")
    is_first = not parent.tags.keys() & {MODEL, "model_uri"}
    return name if is_first or unchanged or latest == model else f"{ARTIFACT}-{model[:8]}"
