import os
import subprocess
import sys

import pytest
import torch

# Set these before anything imports Ray, which must never start with its default settings.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI"):
    os.environ.pop(name, None)

torch.set_num_threads(1)


@pytest.fixture(scope="session", autouse=True)
def stores(tmp_path_factory):
    """Point the cache and data folders at temporary ones, so that the user's are not touched."""
    os.environ["LANDA_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["LANDA_DATA"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LANDA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def server(monkeypatch):
    from loopback import serving

    with serving(monkeypatch) as running:
        yield running


@pytest.fixture(scope="session")
def cluster(stores):
    """A local Ray cluster shared by all tests in this process."""
    from harness.execution.ray import RayBackend

    with RayBackend(workers=2) as shared:
        yield shared


@pytest.fixture(scope="session")
def command():
    """A function that runs `python -m harness.NAME ...` in a subprocess, as a user would."""

    def run(name, *arguments, cwd=None, env=None):
        return subprocess.run(
            [sys.executable, "-m", f"harness.{name}", *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=cwd,
            env=os.environ | (env or {}),
            timeout=900,
        )

    return run


@pytest.fixture(scope="session")
def reference_run(tmp_path_factory, cluster):
    """A reference run without faults: its sweep file, results.csv text and ledger keys."""
    from sweeping import SHORT, embed, resources_of, run_schedule, write_sweep

    from harness.reports.results import results_csv
    from harness.store.ledger import Ledger

    folder = tmp_path_factory.mktemp("undisturbed")
    keys = {"device": "cpu", "precision": "float32", "trials": 7, "seeds": [0, 1, 2, 3]}
    # The default rule keeps trial 0 here, which would leave no tuned refits to interrupt.
    keys |= {"sampler": "grouped", "pruner": "halving", "selection": "held_out_source"}
    path = write_sweep(folder, methods={"linear_probe": {}, "landa": SHORT}, **keys)
    schedule = run_schedule(
        *embed(resources_of(path), cluster), ledger := Ledger(folder / "ledger.jsonl")
    )
    return path, results_csv(schedule.states.values()), sorted(ledger.results)


@pytest.fixture(scope="session")
def digits(stores):
    """The folder of the quickstart's images."""
    from harness.data.catalog import folder_of
    from harness.data.downloads.needs import RequiredData
    from harness.spec.dataset import Dataset

    RequiredData(dataset := Dataset(name="digits"), ()).fetch(None)
    return folder_of(dataset)
