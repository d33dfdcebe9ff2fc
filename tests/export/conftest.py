import shutil

import pytest
from tracked import Tracked, run


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """A work directory that tests must leave unchanged."""
    done = run(folder := tmp_path_factory.mktemp("original"))
    assert done.trials.mlflow_failure is None
    return Tracked(folder, done.findings.manifest)


@pytest.fixture
def work(original, tmp_path):
    """A copy of `original`, whose mlflow.db still has the original's paths."""
    return Tracked(shutil.copytree(original.workdir.root, tmp_path / "work"), original.manifest)
