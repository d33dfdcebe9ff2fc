"""A small sweep on synthetic embeddings that logs to a real mlflow.db, without starting Ray."""

import numpy as np
import yaml
from mlflow import MlflowClient
from mlflow.entities import ViewType
from sweeping import InProcess
from synthetic import World

from harness.export.tracking.database import database_uri
from harness.export.tracking.tracker import Tracker
from harness.pipeline.display import Display
from harness.pipeline.plan import make_plan
from harness.pipeline.run import run_sweep
from harness.search.progress import read_state
from harness.spec.loading import load_sweep
from harness.store.ledger import Ledger
from harness.store.workdir import Workdir

SWEEP = {
    "name": "small",
    "dataset": {"name": "toy", "embeddings": "embeddings.npz"},
    "scenarios": [{"sources": ["a", "b"], "target": "target"}],
    "methods": {"linear_probe": {"params": {"probe_epochs": 2}}},
    "trials": 3,
    "seeds": [0],
    "figures": False,
    "device": "cpu",
    "precision": "float32",
}


def run(folder, log_to_mlflow=True, **keys):
    """Run or resume the sweep in `folder`, which is also its work directory."""
    if not (folder / "sweep.yaml").exists():
        folder.mkdir(exist_ok=True)
        world = World()
        arrays = {"class_text": world.text()}
        for name in ("a", "b", "target"):
            x, y = world.images(name, 60)
            arrays |= {f"{name}_x": x, f"{name}_y": y, f"{name}_text": world.text(name)}
        np.savez(folder / "embeddings.npz", **arrays)
        (folder / "sweep.yaml").write_text(yaml.safe_dump(SWEEP | keys))
    plan = make_plan(load_sweep(str(folder / "sweep.yaml")))
    return run_sweep(plan, Workdir(folder), InProcess(), Display(), log_to_mlflow)


class Tracked:
    """A finished sweep's work directory, with its ledger's records in memory for a test to edit."""

    def __init__(self, folder, manifest):
        self.workdir, self.manifest = Workdir(folder), manifest
        ledger = Ledger(self.workdir.ledger)
        self.results, self.suggestions = dict(ledger.results), dict(ledger.suggestions)
        self.model = self.workdir.model("small", manifest.cells[0])

    @property
    def state(self):
        return read_state(self.manifest.cells[0], self)

    def track(self, state=None):
        """Copy the cell to MLflow, as one start of the sweep does."""
        tracker = Tracker(self.manifest, self.workdir)
        tracker.finish([state or self.state])
        return tracker

    def repeat(self, entry, **changes):
        """Give an entry's job a later result. With `error`, it is a failure."""
        nothing = {"accuracy": {}, "balanced": {}, "curves": {}, "diagnostics": {}}
        later = {"started": self.results[entry.key].started + 100}
        changes = later | (nothing if "error" in changes else {}) | changes
        self.results[entry.key] = entry.result.model_copy(update=changes)

    @property
    def client(self):
        return MlflowClient(database_uri(self.workdir.mlflow))

    def runs(self, view=ViewType.ACTIVE_ONLY):
        experiment = self.client.get_experiment_by_name("small").experiment_id
        return self.client.search_runs([experiment], run_view_type=view)

    def named(self):
        """The active runs, by names such as `cell`, `trial 01` and `tuned seed 0`."""
        runs = [run for run in self.runs() if run.data.tags["stage"] != "summary"]
        by_name = {
            "cell" if r.data.tags["stage"] == "cell" else r.info.run_name.partition(" | ")[0]: r
            for r in runs
        }
        assert len(by_name) == len(runs)
        return by_name

    @property
    def copy(self):
        """The folder of MLflow's copy of the model."""
        return self.workdir.artifacts / self.named()["cell"].info.run_id / "artifacts/model"
