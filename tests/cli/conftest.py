import pytest


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("LANDA_DATA", str(tmp_path / "unpacked"))
    (tmp_path / "set").mkdir()
    return tmp_path / "set"
