"""Work directories that log to one store leave each other's runs alone."""

import shutil

import pytest
from mlflow import MlflowClient
from mlflow.entities import ViewType
from tracked import run


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Point every sweep at one store, and return a function that lists its runs' ids."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/server.db")

    def listed(view=ViewType.ACTIVE_ONLY):
        client = MlflowClient()
        experiment = client.get_experiment_by_name("small").experiment_id
        return {found.info.run_id for found in client.search_runs([experiment], run_view_type=view)}

    return listed


def test_two_work_directories_keep_their_own_runs(tmp_path, runs):
    run(tmp_path / "a")
    first = runs()
    for name in "bab":
        run(tmp_path / name)
        assert first < runs() == runs(ViewType.ALL)
        assert len(runs()) == 2 * len(first)


def test_a_moved_work_directory_keeps_its_runs_and_a_copy_gets_its_own(tmp_path, runs):
    run(tmp_path / "a")
    first = runs()
    run((tmp_path / "a").rename(tmp_path / "moved"))
    assert runs() == first
    shutil.copytree(tmp_path / "moved", tmp_path / "copy")
    (tmp_path / "copy/runs/ledger.jsonl").unlink()
    run(tmp_path / "copy")
    assert first < runs() == runs(ViewType.ALL)


def test_runs_without_an_owner_go_to_the_work_directory_whose_results_they_show(tmp_path, runs):
    run(tmp_path / "a")
    first, client = runs(), MlflowClient()
    for found in map(client.get_run, first):
        if found.data.tags["stage"] == "cell":
            client.delete_tag(found.info.run_id, "landa.workdir")
    for name in "ba":
        run(tmp_path / name)
        assert first < runs() == runs(ViewType.ALL)
        assert len(runs()) == 2 * len(first)


def test_a_work_directory_keeps_the_runs_that_another_logs_to_its_database(tmp_path, monkeypatch):
    run(tmp_path / "b", log_to_mlflow=False)
    run(tmp_path / "a")
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path}/a/mlflow.db")
        run(tmp_path / "b")
    run(tmp_path / "a")
    client = MlflowClient(uri)
    assert not client.search_runs(["1"], run_view_type=ViewType.DELETED_ONLY)
    assert len(client.search_runs(["1"], "tags.stage = 'cell'")) == 2
