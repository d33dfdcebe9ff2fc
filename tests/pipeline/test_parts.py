"""Tests of running part of a sweep, and of bounding its search."""

import numpy as np
import pandas as pd
import pytest
from sweeping import SHORT, run_in_process, write_embedded_sweep, write_method, write_sweep

from harness import api, report, status, sweep

SCENARIOS = [
    {"sources": ["a", "b"], "target": "target"},
    {"sources": ["a", "target"], "target": "b"},
]
KEYS = {"methods": ["gda", "linear_probe"], "scenarios": SCENARIOS, "trials": 3}


def outputs(run):
    return (run.report / "results.csv").read_text(), run.tables


def test_the_parts_of_a_sweep_add_up_to_the_whole(tmp_path):
    whole = run_in_process(write_embedded_sweep(tmp_path / "whole", **KEYS))
    path = write_embedded_sweep(tmp_path / "parts", **KEYS)
    first = run_in_process(path, only=["method=gda", "target=b"])
    results = pd.read_csv(first.report / "results.csv")
    assert set(zip(results.method, results.target, strict=True)) == {("gda", "b")}
    assert "1 of the sweep's 4 cells" in first.tables
    second = run_in_process(path, only=["method=linear_probe"])
    assert "3 of the sweep's 4 cells" in second.tables
    third = run_in_process(path, only=["target=target"])
    assert outputs(third) == outputs(whole)
    assert sum(run.trials.jobs_run for run in (first, second, third)) == whole.trials.jobs_run


def test_a_narrowed_run_leaves_a_full_report_and_its_models_as_they_are(tmp_path, capsys):
    path = write_embedded_sweep(tmp_path, **KEYS)
    before = outputs(whole := run_in_process(path))
    narrowed = run_in_process(path, only=["method=gda"], rerun=["all"])
    assert outputs(narrowed)[0] == before[0]
    assert 0 < narrowed.trials.jobs_run < whole.trials.jobs_run
    assert all(folder.is_dir() for folder in whole.models.values())
    assert len(narrowed.exported.old_models) == 4  # In each scenario, GDA's and the average.
    assert report.main([str(path), f"--workdir={tmp_path}"]) == 0
    assert "as it last ran" not in capsys.readouterr().out


def test_a_cell_whose_entry_has_changed_is_not_kept(tmp_path):
    path = write_embedded_sweep(tmp_path, **KEYS)
    run_in_process(path)
    run = run_in_process(path, "params.probe_epochs=1", only=["method=gda"])
    assert set(run.cells) == {"gda"}
    assert status.main([str(path), f"--workdir={tmp_path}"]) == 1


def test_another_backbones_results_are_kept_without_loading_it(tmp_path):
    other = {"model": "tiny-digits", "name": "squashed", "resize": "squash"}
    path = write_sweep(tmp_path, backbones=["tiny-digits", other], methods=["gda"], trials=1)
    run_in_process(path, only=["backbone=squashed"])
    run = run_in_process(path, only=["backbone=tiny-digits"])
    assert set(run.prepared.resources.weights) == {"tiny-digits"}
    kept = (run.report / "results.csv").read_text()
    whole = run_in_process(path)
    assert (whole.trials.jobs_run, outputs(whole)[0]) == (0, kept)
    resplit = run_in_process(path, "dataset.split_seed=1", only=["backbone=squashed"])
    assert [state.cell.backbone for state in resplit.trials.states] == ["squashed"]


def test_a_budget_is_reported_and_a_later_run_completes_the_search(tmp_path):
    keys = KEYS | {"methods": {"linear_probe": {}, "landa": SHORT}, "trials": 9}
    keys |= {"sampler": "grouped", "pruner": "halving"}
    path = write_embedded_sweep(tmp_path / "bounded", **keys)
    bounded = run_in_process(path, time_budget=1e-6)
    assert all(s.finished and s.refits("tuned") for s in bounded.trials.states)
    assert "A time budget ended the search" in bounded.tables
    assert "1 of 9" in bounded.tables
    assert status.main([str(path), f"--workdir={path.parent}"]) == 1
    whole = run_in_process(write_embedded_sweep(tmp_path / "whole", **keys))
    assert outputs(run_in_process(path)) == outputs(whole)
    assert status.main([str(path), f"--workdir={path.parent}"]) == 0


@pytest.mark.parametrize(
    ("term", "message"), [("method=gdaa", "did you mean gda"), ("seed=1", "write method=NAME")]
)
def test_a_filter_that_matches_nothing_is_refused(tmp_path, capsys, term, message):
    path = write_embedded_sweep(tmp_path, **KEYS)
    assert sweep.main([str(path), f"--workdir={tmp_path}", "--only", term]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


def test_a_rerun_of_cells_that_only_leaves_out_is_refused(tmp_path, capsys):
    path, only, rerun = write_embedded_sweep(tmp_path, **KEYS), "method=gda", "method=linear_probe"
    with pytest.raises(api.InputError, match="matches none"):
        api.run_sweep(path, workdir=tmp_path, only=only, rerun=rerun, mlflow=False)
    assert sweep.main([str(path), f"--workdir={tmp_path}", "--only", only, "--rerun", rerun]) == 2
    assert "matches none" in capsys.readouterr().err


def test_a_sweep_that_python_runs_counts_as_running(tmp_path):
    asks = "[sys.executable, '-m', 'harness.status', 'small', '--workdir', {0!r}]"
    body = f"subprocess.run({asks}, stdout=open({{0!r}} + '/said', 'w'))".format(str(tmp_path))
    path = write_embedded_sweep(
        tmp_path, methods={"mine": write_method(tmp_path / "my_asking.py", body)}
    )
    api.run_sweep(path, workdir=tmp_path, mlflow=False, progress=False)
    assert "small is running" in (tmp_path / "said").read_text()
    assert status.main(["small", f"--workdir={tmp_path}"]) == 0


def test_a_changed_data_set_is_not_kept_although_it_is_not_loaded(tmp_path):
    def write(**changes):
        dataset = {"name": "second", "embeddings": "embeddings.npz"} | changes
        write_embedded_sweep(tmp_path / "2", dataset=dataset, scenarios=SCENARIOS[1:])

    write_embedded_sweep(tmp_path / "1")
    write()
    (path := tmp_path / "both.yaml").write_text("name: both\ninclude: [1/sweep.yaml, 2/sweep.yaml]")
    run_in_process(path)
    assert len(run_in_process(path, only=["target=target"]).trials.states) == 2
    write(split_seed=1)
    assert len(run_in_process(path, only=["target=target"]).trials.states) == 1


def test_the_compared_method_may_be_left_out(tmp_path):
    path = write_embedded_sweep(tmp_path, compare="linear_probe", **KEYS)
    run_in_process(path, only=["method=gda"])
    assert report.main([str(path), f"--workdir={tmp_path}"]) == 0


def test_a_control_brings_its_method(tmp_path):
    path = write_embedded_sweep(tmp_path, methods={"gda": {}, "landa": SHORT}, controls=True)
    arrays = dict(np.load(file := tmp_path / "embeddings.npz"))
    np.savez(file, **arrays, **{"the tax code on a {}": arrays["a_text"]})
    run = run_in_process(path, only=["method=landa_alpha_0"])
    assert set(run.cells) == {"landa", "landa_alpha_0"}
