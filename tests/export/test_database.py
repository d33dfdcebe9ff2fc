"""An mlflow.db that is moved, copied, damaged, locked, or in a folder with an unusual name."""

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
from tracked import Tracked, run

from harness.export.tracking import database
from harness.export.tracking.address import experiment_name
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


def test_a_moved_work_directory_is_mended_by_running_the_sweep_again(work, tmp_path, monkeypatch):
    run(work.workdir.root)
    ids = {name: found.info.run_id for name, found in work.named().items()}
    moved = Tracked(work.workdir.root.rename(tmp_path / "moved"), work.manifest)
    assert run(moved.workdir.root).trials.mlflow_failure is None
    assert not work.workdir.root.exists()
    assert {name: found.info.run_id for name, found in moved.named().items()} == ids
    assert all("/moved/" in found.info.artifact_uri for found in moved.runs())
    assert model_loads(moved, monkeypatch)


def test_a_copy_does_not_write_into_the_original(original, work):
    before = files(original.workdir.root)
    shutil.rmtree(work.workdir.artifacts)
    work.repeat(work.state.tuned[0])
    assert work.track().failure is None
    assert (work.copy / "MLmodel").exists()
    assert files(original.workdir.root) == before


def test_relocate_needs_no_mlflow_and_changes_only_the_harnesss_paths(work, tmp_path):
    client, elsewhere = work.client, (tmp_path / "mine").as_uri()
    mine = client.create_experiment("mine", elsewhere)
    client.create_registered_model("best")
    client.create_model_version("best", f"{work.named()['cell'].info.artifact_uri}/model")
    script = """
import pathlib, sys
from harness.store.workdir import Workdir
from harness.export.tracking.database import relocate
relocate(Workdir(pathlib.Path(sys.argv[1])))
assert not {"mlflow", "sqlalchemy", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, work.workdir.root], check=True)
    assert f"{work.named()['cell'].info.artifact_uri}/model" == work.copy.as_uri()
    assert client.get_model_version_download_uri("best", "1") == work.copy.as_uri()
    assert client.get_experiment(mine).artifact_location == elsewhere


@pytest.mark.parametrize("state", ["absent", "empty", "text", "last page zeroed", "right"])
def test_relocate_leaves_alone_a_database_that_it_cannot_or_need_not_mend(work, tmp_path, state):
    path = work.workdir.mlflow
    zeroed = path.read_bytes()[:-PAGE] + bytes(PAGE)
    if state == "absent":
        path.unlink()
    elif state == "right":
        database.relocate(work.workdir)
    else:
        path.write_bytes({"empty": b"", "text": b"text" * 99, "last page zeroed": zeroed}[state])
    before = files(work.workdir.root)
    database.relocate(work.workdir)
    (link := tmp_path / "link").symlink_to(work.workdir.root)
    database.relocate(Workdir(link))
    assert files(work.workdir.root) == before


def damage(content, rng):
    """Cut the file short, or overwrite its header or a span of pages with zeros or noise."""
    start = rng.choice([0, rng.randrange(len(content) // PAGE) * PAGE, rng.randrange(len(content))])
    if start and rng.random() < 0.4:
        return content[:start]
    length = min(rng.randrange(2 * PAGE, 8 * PAGE), len(content) - start)
    filler = rng.choice([bytes, rng.randbytes])(length)
    return content[:start] + filler + content[start + length :]


@pytest.mark.parametrize("seed", range(8))
def test_a_database_damaged_at_random_is_rebuilt_and_kept(original, work, seed):
    damaged = damage(work.workdir.mlflow.read_bytes(), random.Random(seed))
    work.workdir.mlflow.write_bytes(damaged)
    tracker = work.track()
    assert tracker.failure is None
    assert contents(work) == contents(original)
    assert (work.copy / "MLmodel").exists()
    assert tracker.old_database.read_bytes() == damaged


def test_damage_that_passes_the_integrity_check_is_rebuilt_and_each_file_is_kept(original, work):
    for script in [
        "UPDATE params SET value = CAST(x'ff' AS TEXT) WHERE rowid = 1",
        "ALTER TABLE runs RENAME COLUMN user_id TO tser_id",
    ]:
        execute(work, script)
        assert work.track().failure is None
        assert contents(work) == contents(original)
    assert len(list(work.workdir.root.glob("mlflow.db.damaged-*"))) == 2


def test_a_locked_database_is_not_replaced(work, monkeypatch):
    monkeypatch.setattr(database, "BUSY_TIMEOUT", 0)
    with closing(sqlite3.connect(work.workdir.mlflow)) as other:
        other.execute("BEGIN EXCLUSIVE")
        database.relocate(work.workdir)
        assert "locked" in work.track().failure
    assert work.track().failure is None
    assert not list(work.workdir.root.glob("mlflow.db.*"))


def test_a_database_of_another_mlflow_version_is_not_replaced(work):
    execute(work, "UPDATE alembic_version SET version_num = 'newer'")
    assert "mlflow db upgrade" in work.track().failure
    assert not list(work.workdir.root.glob("mlflow.db.*"))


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
    assert done.trials.mlflow_failure is None
    assert list(temporary.iterdir()) == []
    work = Tracked(folder, done.findings.manifest)
    assert (work.copy / "weights.safetensors").samefile(work.model / "weights.safetensors")
    assert (sorted(tmp_path.iterdir()), list(current.iterdir())) == (folders, [])
    # MLflow decodes the %20 in a local model's path, so it must first copy the model elsewhere.
    (plain := tmp_path / "plain").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(plain))
    assert model_loads(work, monkeypatch, dst_path=str(plain))


def test_a_model_loads_in_place_if_no_percent_sign_precedes_two_hex_digits(work, monkeypatch):
    folder = work.workdir.root.rename(work.workdir.root.with_name("a?b=c #d 50%"))
    database.relocate(Workdir(folder))
    assert model_loads(Tracked(folder, work.manifest), monkeypatch)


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
