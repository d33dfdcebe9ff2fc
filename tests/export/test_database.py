"""An mlflow.db that is moved, copied, damaged, locked, or in a folder with an unusual name."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing

import mlflow
import numpy as np
import pytest
from alembic import command
from mlflow.entities import Dataset, DatasetInput, ViewType
from mlflow.store.db.utils import _get_alembic_config
from tracked import Tracked, run

from harness.export.tracking import database
from harness.export.tracking.address import experiment_name
from harness.export.tracking.rebuild import EARLIER_ID
from harness.store.workdir import Workdir

PAGE = 4096


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def model_loads(work, monkeypatch, **options):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", database.database_uri(work.workdir.mlflow))
    model = mlflow.pyfunc.load_model(work.named()["cell"].data.tags["model_uri"], **options)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    return len(model.predict(np.eye(2, 64))) == 2


def contents(work):
    return {
        name: (run.info.status, run.data.params, run.data.metrics, run.data.tags.get("ledger_key"))
        for name, run in work.named().items()
    }


def execute(work, script):
    with closing(sqlite3.connect(work.workdir.mlflow)) as connection:
        connection.executescript(script)


def add_own_things(work, folder):
    """Use MLflow as a user might. `folder` is outside the work directory."""
    client, runs = work.client, work.named()
    cell = runs["cell"].info
    client.set_tag(cell.run_id, "mlflow.note.content", "Promising")
    client.set_tag(runs["trial 01"].info.run_id, "verdict", "odd")
    client.delete_run(runs["trial 02"].info.run_id)
    client.log_text(cell.run_id, "cell", "notes.txt")
    mine = client.create_experiment("mine", (folder / "mine").as_uri(), {"team": "ours"})
    own = client.create_run(mine, 5, run_name="own").info.run_id
    client.log_param(own, "rate", "0.1")
    for step in range(3):
        client.log_metric(own, "loss", 1 / (1 + step), step=step)
    client.log_text(own, "own", "notes.txt")
    client.log_inputs(own, [DatasetInput(Dataset("birds", "abc", "local", "{}"))])
    client.set_terminated(own, "FAILED", 9)
    logged = client.create_logged_model(mine, "logged", own)
    client.log_model_artifacts(logged.model_id, str(work.model))
    client.finalize_logged_model(logged.model_id, "READY")
    client.delete_experiment(client.create_experiment("dropped", (folder / "dropped").as_uri()))
    client.create_registered_model("best", {"task": "toy"})
    for source in ("first", f"{cell.artifact_uri}/model", logged.artifact_location):
        client.create_model_version("best", source, cell.run_id, description="Use this")
    client.delete_model_version("best", "1")
    client.set_registered_model_alias("best", "champion", "2")


def assert_has_own_things(work, folder):
    client, runs = work.client, work.named()
    cell = runs["cell"]
    assert cell.data.tags["mlflow.note.content"] == "Promising"
    assert runs["trial 01"].data.tags["verdict"] == "odd"
    assert runs["trial 01"].data.tags["mlflow.parentRunId"] == cell.info.run_id
    assert "trial 02" not in runs
    assert len(work.runs(ViewType.DELETED_ONLY)) == 1
    assert (work.copy.parent / "notes.txt").read_text() == "cell"
    mine = client.get_experiment_by_name("mine")
    assert (mine.artifact_location, mine.tags) == ((folder / "mine").as_uri(), {"team": "ours"})
    [own] = client.search_runs([mine.experiment_id])
    info = own.info
    assert (info.run_name, info.status, info.start_time, info.end_time) == ("own", "FAILED", 5, 9)
    assert own.data.params == {"rate": "0.1"}
    assert [m.value for m in client.get_metric_history(info.run_id, "loss")] == [1, 1 / 2, 1 / 3]
    assert [file.path for file in client.list_artifacts(info.run_id)] == ["notes.txt"]
    assert [used.dataset.name for used in own.inputs.dataset_inputs] == ["birds"]
    [logged] = client.search_logged_models([mine.experiment_id])
    assert (logged.source_run_id, logged.status) == (info.run_id, "READY")
    assert "MLmodel" in [file.path for file in client.list_logged_model_artifacts(logged.model_id)]
    assert client.get_experiment_by_name("dropped").lifecycle_stage == "deleted"
    champion = client.get_model_version_by_alias("best", "champion")
    assert (int(champion.version), champion.run_id) == (2, cell.info.run_id)
    assert champion.description == "Use this"
    assert client.get_model_version_download_uri("best", "2") == work.copy.as_uri()
    assert client.get_model_version_download_uri("best", "3") == logged.artifact_location
    assert len(client.search_model_versions()) == 2


def test_a_moved_work_directory_is_mended_by_running_the_sweep_again(tmp_path, monkeypatch):
    work = Tracked(tmp_path / "work", run(tmp_path / "work").findings.manifest)
    add_own_things(work, tmp_path)
    ids = {name: found.info.run_id for name, found in work.named().items()}
    expected, old = contents(work), work.workdir.mlflow.read_bytes()
    moved = Tracked(work.workdir.root.rename(tmp_path / "moved"), work.manifest)
    assert contents(moved) == expected  # This leaves a connection open, as `mlflow ui` would.
    for _ in range(2):
        assert run(moved.workdir.root).exported.mlflow_failure is None
    assert not work.workdir.root.exists()
    assert contents(moved) == expected
    assert {name: found.data.tags[EARLIER_ID] for name, found in moved.named().items()} == ids
    assert all("/moved/" in found.info.artifact_uri for found in moved.runs())
    assert model_loads(moved, monkeypatch)
    assert_has_own_things(moved, tmp_path)
    assert [path.read_bytes() for path in moved.workdir.root.glob("mlflow.db.*")] == [old]


def test_a_copy_does_not_write_into_the_original(original, copied):
    before = files(original.workdir.root)
    shutil.rmtree(copied.workdir.artifacts)
    copied.repeat(copied.state.tuned[0])
    assert copied.track().failure is None
    assert (copied.copy / "MLmodel").exists()
    assert files(original.workdir.root) == before


def test_relocate_corrects_the_paths_and_links_without_the_sweep(original, copied, monkeypatch):
    assert database.relocate(copied.workdir).read_bytes() == original.workdir.mlflow.read_bytes()
    assert contents(copied) == contents(original)
    runs = copied.named()
    assert runs["cell"].info.run_id in runs["cell"].data.tags["mlflow.note.content"]
    assert model_loads(copied, monkeypatch)


def test_a_rebuild_that_is_stopped_leaves_the_database_as_it_was(copied):
    def stop():
        raise TimeoutError

    before = copied.workdir.mlflow.read_bytes()
    with pytest.raises(TimeoutError):
        database.prepare(copied.workdir, check=stop)
    assert [path.read_bytes() for path in copied.workdir.root.glob("mlflow.db*")] == [before]


def test_mlflow_is_imported_only_if_needed_and_the_environment_is_left_as_it_was(work):
    script = """
import os, pathlib, sys
import harness.export.models  # Its libraries set variables of their own.
before = dict(os.environ)
from harness.export.tracking.database import relocate
from harness.export.tracking.tracker import Tracker
from harness.spec.manifest import Manifest
from harness.store.workdir import Workdir
relocate(workdir := Workdir(pathlib.Path(sys.argv[1])))
assert "mlflow" not in sys.modules
import harness.export.tracking.rebuild, harness.export.tracking.store
assert dict(os.environ) == before
with Tracker(Manifest.model_construct(name="small", cells=()), workdir) as tracker:
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
assert tracker.failure is None
assert dict(os.environ) == before
"""
    own = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    own |= {"DO_NOT_TRACK": "1", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "5"}
    subprocess.run([sys.executable, "-c", script, work.workdir.root], env=own, check=True)


@pytest.mark.parametrize("state", ["absent", "empty", "text", "last page zeroed", "right"])
def test_relocate_leaves_alone_a_database_that_it_cannot_or_need_not_mend(copied, tmp_path, state):
    path = copied.workdir.mlflow
    zeroed = path.read_bytes()[:-PAGE] + bytes(PAGE)
    if state == "absent":
        path.unlink()
    elif state == "right":
        database.relocate(copied.workdir)
    else:
        path.write_bytes({"empty": b"", "text": b"text" * 99, "last page zeroed": zeroed}[state])
    before = files(copied.workdir.root)
    database.relocate(copied.workdir)
    (link := tmp_path / "link").symlink_to(copied.workdir.root)
    database.relocate(Workdir(link))
    assert files(copied.workdir.root) == before


def damage(content, rng):
    """Cut the file short, or overwrite its header or a span of pages with zeros or noise."""
    start = rng.choice([0, rng.randrange(len(content) // PAGE) * PAGE, rng.randrange(len(content))])
    if start and rng.random() < 0.4:
        return content[:start]
    length = min(rng.randrange(2 * PAGE, 8 * PAGE), len(content) - start)
    filler = rng.choice([bytes, rng.randbytes])(length)
    return content[:start] + filler + content[start + length :]


@pytest.mark.parametrize("seed", range(8))
def test_a_database_damaged_at_random_is_rebuilt_and_kept(work, seed):
    expected = contents(work)
    damaged = damage(work.workdir.mlflow.read_bytes(), random.Random(seed))
    work.workdir.mlflow.write_bytes(damaged)
    tracker = work.track()
    assert tracker.failure is None
    assert contents(work) == expected
    assert (work.copy / "MLmodel").exists()
    assert tracker.old_database.read_bytes() == damaged


def test_damage_that_passes_the_integrity_check_is_rebuilt_and_each_file_is_kept(work):
    expected = contents(work)
    for script in [
        "UPDATE params SET value = CAST(x'ff' AS TEXT) WHERE rowid = 1",
        "ALTER TABLE runs RENAME COLUMN user_id TO tser_id",
    ]:
        execute(work, script)
        assert work.track().failure is None
        assert contents(work) == expected
    assert len(list(work.workdir.root.glob("mlflow.db.damaged-*"))) == 2


def test_what_the_user_added_is_kept_as_far_as_it_can_be_read(work, tmp_path):
    add_own_things(work, tmp_path)
    expected = contents(work)
    with closing(sqlite3.connect(work.workdir.mlflow)) as connection:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'trace_info'"
        [(page,)] = connection.execute(query)
        with connection:  # A damaged index can hide rows without an error.
            connection.execute("DELETE FROM params WHERE key = 'probe_lr'")
    with work.workdir.mlflow.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(bytes(PAGE))
    work = Tracked(shutil.copytree(work.workdir.root, tmp_path / "restored"), work.manifest)
    tracker = work.track()
    assert (tracker.failure, "damaged" in tracker.old_database.name) == (None, True)
    assert contents(work) == expected
    assert_has_own_things(work, tmp_path)


def test_a_locked_database_is_not_replaced(work, monkeypatch):
    monkeypatch.setattr(database, "BUSY_TIMEOUT", 0)
    with closing(sqlite3.connect(work.workdir.mlflow)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert "locked" in work.track().failure
    assert work.track().failure is None
    assert not list(work.workdir.root.glob("mlflow.db.*"))


def test_a_moved_database_that_another_program_is_editing_is_not_replaced(copied, monkeypatch):
    monkeypatch.setattr(database, "BUSY_TIMEOUT", 0)
    with closing(sqlite3.connect(copied.workdir.mlflow)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert database.relocate(copied.workdir) is None
    assert not list(copied.workdir.root.glob("mlflow.db.*"))


def test_a_database_of_a_newer_mlflow_is_not_replaced(copied):
    execute(copied, "UPDATE alembic_version SET version_num = 'newer'")
    before = copied.workdir.mlflow.read_bytes()
    assert "newer" in copied.track().failure
    assert [path.read_bytes() for path in copied.workdir.root.glob("mlflow.db*")] == [before]


def test_a_database_of_an_older_mlflow_is_upgraded(original, copied):
    command.downgrade(_get_alembic_config(database.database_uri(copied.workdir.mlflow)), "-1")
    assert copied.track().failure is None
    assert contents(copied) == contents(original)


def test_a_full_disk_is_not_damage(work):
    with closing(sqlite3.connect(work.workdir.mlflow)) as connection:
        connection.execute("PRAGMA max_page_count = 1")  # the file may not grow
        with pytest.raises(sqlite3.Error, match="disk is full") as error:
            connection.execute("UPDATE tags SET value = zeroblob(100000)")
    assert not database.shows_damage(error.value)


def test_special_characters_in_the_work_directory_and_the_temporary_folder(tmp_path, monkeypatch):
    folders = [tmp_path / f"{name} a?b=c#d%20e%" for name in ("current", "temporary", "work")]
    current, temporary, folder = folders
    for path in folders:
        path.mkdir()
    monkeypatch.chdir(current)
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    done = run(folder)
    assert done.exported.mlflow_failure is None
    assert list(temporary.iterdir()) == []
    work = Tracked(folder, done.findings.manifest)
    assert (work.copy / "weights.safetensors").samefile(work.model / "weights.safetensors")
    assert (sorted(tmp_path.iterdir()), list(current.iterdir())) == (folders, [])
    # MLflow decodes the %20 in a local model's path, so it must first copy the model elsewhere.
    (plain := tmp_path / "plain").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(plain))
    assert model_loads(work, monkeypatch, dst_path=str(plain))


def test_a_model_loads_in_place_if_no_percent_sign_precedes_two_hex_digits(copied, monkeypatch):
    folder = copied.workdir.root.rename(copied.workdir.root.with_name("a?b=c #d 50%"))
    database.relocate(Workdir(folder))
    assert model_loads(Tracked(folder, copied.manifest), monkeypatch)


@pytest.mark.parametrize(
    ("uri", "folder", "name"),
    [
        ("databricks", "", "/Shared/paper"),
        ("databricks://profile", "/Users/me@example.com/", "/Users/me@example.com/paper"),
        ("databricks", "Shared//lab", "/Shared/lab/paper"),
        ("http://databricks:5000", "/Shared", "paper"),
        ("sqlite:///databricks", "", "paper"),
    ],
)
def test_only_databricks_gets_a_workspace_path_as_the_experiments_name(
    monkeypatch, uri, folder, name
):
    monkeypatch.setenv("LANDA_DATABRICKS_FOLDER", folder)
    assert experiment_name("paper", uri) == name
