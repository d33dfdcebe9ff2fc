"""A job's recorded time is its method's, without work that the harness does only once."""

from types import SimpleNamespace

import pytest
from sweeping import SHORT, write_embedded_sweep
from test_isolation import jobs_of

from harness import api
from harness.execution import worker
from harness.store.fits import Outcome

WATCHING = """
import sys
from dataclasses import dataclass
import landa

@dataclass(frozen=True, kw_only=True)
class Mine(landa.Landa):
    def fit(self, task, seed):
        before = set(sys.modules)
        fit = super().fit(task, seed)
        packages = {name for name in set(sys.modules) - before if "." not in name}
        assert not packages, packages
        return fit
"""


def test_the_reference_probe_is_not_counted(tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0, time=lambda: 0, perf_counter=lambda: clock.now)

    def taking(seconds, function):
        def slowed(*arguments):
            clock.now += seconds
            return function(*arguments)

        return slowed

    build, jobs = jobs_of(tmp_path, linear_probe={"params": {"probe_epochs": 1}})
    monkeypatch.setattr(worker, "time", clock)
    monkeypatch.setattr(worker, "reference_probe", taking(100, worker.reference_probe))
    monkeypatch.setattr(worker.Worker, "run", taking(1, worker.Worker.run))
    found = Outcome.model_validate_json(build()(jobs["linear_probe"].model_dump_json()))
    assert (found.error, clock.now, found.seconds) == (None, 101, 1)


@pytest.mark.filterwarnings("ignore:mine may be undertrained")
def test_a_new_workers_first_job_has_no_library_left_to_import(tmp_path):
    (tmp_path / "my_watching.py").write_text(WATCHING)
    methods = {"mine": {"method": "my_watching.py:Mine", "params": SHORT["params"]}}
    path = write_embedded_sweep(tmp_path, methods=methods, trials=1, seeds=[0], calibrate=False)
    assert api.run_sweep(path, workdir=tmp_path, mlflow=False).complete
