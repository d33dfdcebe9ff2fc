"""Tests of copying the ledger to a real MLflow database, as a sweep is stopped and extended."""

import socket
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from mlflow import MlflowClient
from sweeping import InProcess, prepared_from, resources_of, run_schedule, write_sweep
from tracked import Tracked, run

from harness.export.tracking.tracker import Tracker
from harness.pipeline.display import Display
from harness.pipeline.manifest import build_manifest
from harness.pipeline.plan import make_plan
from harness.pipeline.run import run_sweep
from harness.spec.loading import load_sweep
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir


def track(folder, cluster, trials, limit=None):
    resources = resources_of(write_sweep(folder, methods=["linear_probe"], trials=trials))
    prepared = prepared_from(resources, cluster)
    schedule = run_schedule(
        prepared.cells, prepared.blocks, Ledger(Workdir(folder).ledger), limit=limit
    )
    with Tracker(build_manifest(prepared), Workdir(folder)) as tracker:
        tracker.update(0, schedule.states[0])
    return tracker


def test_a_stopped_and_then_extended_sweep_has_each_run_once(tmp_path, cluster):
    tracker = track(tmp_path, cluster, trials=3, limit=3)
    client = MlflowClient(tracker.uri)
    experiment = [client.get_experiment_by_name("small").experiment_id]

    def runs():
        return Counter(
            (r.data.tags["stage"], r.info.status) for r in client.search_runs(experiment)
        )

    assert runs() == {("cell", "KILLED"): 1, ("default", "FINISHED"): 2, ("search", "FINISHED"): 1}
    # Simulate a crash between creating a run and closing it.
    client.update_run(
        client.search_runs(experiment, "tags.stage = 'search'")[0].info.run_id, "RUNNING"
    )
    assert track(tmp_path, cluster, trials=1).failure is None
    assert track(tmp_path, cluster, trials=6).failure is None
    assert runs() == {
        (s, "FINISHED"): n for s, n in [("cell", 1), ("default", 2), ("search", 6), ("tuned", 2)]
    }


@pytest.mark.parametrize(
    "uri",
    ["http://me:s3cret@HOST", "me:s3cret@HOST", "http://me:s3cret x@HOST", "http://s3cret@HOST"],
)
def test_a_dead_server_does_not_fail_the_sweep_or_reveal_the_password(
    tmp_path, cluster, monkeypatch, uri
):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{not_listening.getsockname()[1]}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.replace("HOST", host))
        tracker = track(tmp_path, cluster, trials=1)
    assert "127.0.0.1" in tracker.failure
    assert "s3cret" not in tracker.failure + tracker.uri


def test_the_database_is_created_in_a_work_directory_with_special_characters(tmp_path, cluster):
    (folder := tmp_path / "a%20b?c é").mkdir()
    assert track(folder, cluster, trials=1).failure is None
    with closing(sqlite3.connect(folder / "mlflow.db")) as database:
        assert database.execute("select count(*) from runs").fetchone() == (3,)
    assert list(tmp_path.iterdir()) == [folder]


def test_extending_a_sweep_adds_a_model_to_mlflow_and_leaves_the_earlier_one_intact(
    tmp_path, cluster
):
    def run(**keys):
        # From a random start the default rate is too small, so a searched value wins.
        probe = {"params": {"probe": "random"}, "search": {"probe_lr": [0.03]}}
        path = write_sweep(
            tmp_path, methods={"linear_probe": probe}, device="cpu", precision="float32", **keys
        )
        done = run_sweep(
            make_plan(load_sweep(str(path))), Workdir(tmp_path), InProcess(), Display()
        )
        model = Workdir(tmp_path).model("small", done.trials.states[0].cell) / "weights.safetensors"
        [parent] = MlflowClient(done.exported.mlflow_uri).search_runs(["1"], "tags.stage = 'cell'")
        _, run_id, name = parent.data.tags["model_uri"].split("/")
        copy = tmp_path / "runs/.artifacts" / run_id / "artifacts" / name / model.name
        assert copy.samefile(model)
        return copy, model.read_bytes()

    first, untuned = run(trials=1)
    assert run(trials=1, seeds=[0, 1, 2])[1] == untuned
    second, tuned = run(trials=2)
    assert (first.parent.name, first.read_bytes()) == ("model", untuned)
    assert tuned != untuned
    assert run(trials=2) == (second, tuned)


def test_the_winner_and_its_refit_are_the_trial_that_beats_poor_defaults(tmp_path):
    poor = {"params": {"probe": "random", "probe_epochs": 1}, "search": {"probe_lr": [0.1, 0.3]}}
    done = run(tmp_path, methods={"linear_probe": poor}, selection="held_out_source")
    runs = Tracked(tmp_path, done.findings.manifest).named()
    trials = [runs[name] for name in sorted(runs) if name.startswith("trial")]
    best = max(trials, key=lambda trial: trial.data.metrics["selection_score"])
    assert runs["cell"].data.tags["winner"] == f"trial {best.data.tags['trial']}" != "trial 0"
    assert runs["tuned seed 0"].data.params == best.data.params
    assert runs["default seed 0"].data.params == trials[0].data.params != best.data.params
