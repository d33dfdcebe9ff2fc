import shutil

import pytest
from tracked import Tracked, run


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """A finished sweep's work directory."""
    done = run(folder := tmp_path_factory.mktemp("original"))
    assert done.exported.mlflow_failure is None
    return Tracked(folder, done.findings.manifest)


@pytest.fixture
def copied(original, tmp_path):
    """A copy of `original`, whose mlflow.db still has the original's paths."""
    return Tracked(shutil.copytree(original.workdir.root, tmp_path / "work"), original.manifest)


@pytest.fixture
def work(original, copied):
    """`original` for a test to change. It is restored afterwards, at the same path."""
    yield Tracked(original.workdir.root, original.manifest)
    shutil.rmtree(original.workdir.root)
    shutil.copytree(copied.workdir.root, original.workdir.root)
