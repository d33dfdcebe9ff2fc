"""A later run loses nothing that an earlier one handed over, and none of the user's files."""

import shutil
import sys
from importlib import metadata

import pytest
import torch
from sweeping import run_in_process, write_embedded_sweep, write_method

import landa
from harness import report

RANDOM = "task.class_text.add_(torch.tensor(np.random.default_rng().normal(size=(5, 64))) / 9)"


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    names = ((path.relative_to(folder), path) for path in paths)
    return {str(n): p.read_bytes() for n, p in names if not str(n).startswith((".", "earlier"))}


def earlier_reports(done):
    return [files_in(folder) for folder in sorted(done.report.glob("earlier/*"))]


@pytest.mark.parametrize("linked", [False, True])
def test_only_figures_that_landa_wrote_are_deleted(tmp_path, linked):
    path = write_embedded_sweep(tmp_path, methods=["gda", "zero_shot_generic"], figures=True)
    (mine := tmp_path / ("paper" if linked else "reports/small/figures")).mkdir(parents=True)
    if linked:
        (tmp_path / "reports/small").mkdir(parents=True)
        (tmp_path / "reports/small/figures").symlink_to(mine)
    for name in ("mine.png", "mine.pdf", "tsne-7.png", "gains.png"):
        (mine / name).write_text(name)
    first = run_in_process(path)
    assert earlier_reports(first) == [{"figures/gains.png": b"gains.png"}]
    (mine / "gains.pdf").write_text("edited")
    run_in_process(path, "figures=false")
    assert set(files_in(mine)) == {"mine.png", "mine.pdf", "tsne-7.png", "gains.pdf"}


@pytest.mark.parametrize("change", ["params.alpha=50", "seeds=[0, 1]", "trials=6"])
def test_another_configuration_keeps_the_earlier_report_and_model(tmp_path, change):
    first = run_in_process(path := write_embedded_sweep(tmp_path))
    before = files_in(first.report), files_in(first.models["gda"])
    second = run_in_process(path, change)
    assert files_in(second.report) != before[0]
    assert (*earlier_reports(second), files_in(first.models["gda"])) == before
    assert landa.load(second.models["gda"]).about["ledger_key"] == second.cells["gda"].model.key
    for assignments in ((), (change,), ()):
        again = run_in_process(path, *assignments)
    assert (again.models, len(earlier_reports(again))) == (first.models, 2)


def test_another_file_of_the_same_name_keeps_the_first_ones_model(tmp_path):
    first = run_in_process(path := write_embedded_sweep(tmp_path))
    before = files_in(first.models["gda"])
    (other := tmp_path / "other.yaml").write_text(path.read_text() + "params: {alpha: 9}\n")
    second = run_in_process(other)
    assert files_in(first.models["gda"]) == before != files_in(second.models["gda"])


def test_resuming_or_completing_a_sweep_keeps_no_copy(tmp_path):
    path = write_embedded_sweep(tmp_path, methods=["gda", "zero_shot_generic"])
    for only in (["method=gda"], (), ()):
        done = run_in_process(path, only=only)
    assert report.main([str(path), f"--workdir={tmp_path}"]) == 0
    assert earlier_reports(done) == []


def test_a_report_that_has_lost_results_keeps_the_one_that_had_them(tmp_path):
    done = run_in_process(path := write_embedded_sweep(tmp_path))
    before = files_in(done.report)
    (tmp_path / "runs/ledger.jsonl").write_text("")
    assert report.main([str(path), f"--workdir={tmp_path}"]) == 1
    assert earlier_reports(done) == [before]


def test_only_points_to_the_model_of_the_result_that_it_keeps(tmp_path):
    path = write_embedded_sweep(tmp_path, methods=["gda", "zero_shot_generic"])
    first = run_in_process(path)
    assert run_in_process(path, "params.alpha=9").models != first.models
    assert run_in_process(path, only=["method=zero_shot_generic"]).models == first.models


def test_what_the_user_changed_in_a_models_folder_stays(tmp_path):
    folder = run_in_process(path := write_embedded_sweep(tmp_path)).models["gda"]
    (folder / "requirements.txt").write_text("landa @ file:///my/copy\n")
    assert run_in_process(path).models["gda"] == folder
    assert (folder / "requirements.txt").read_text() == "landa @ file:///my/copy\n"
    landa.Model(landa.Linear(torch.eye(2), torch.zeros(2)), ("a", "b"), 2).save(folder)
    new = run_in_process(path).models["gda"]
    assert (landa.load(folder).d, landa.load(new).d) == (2, 64)


def test_a_rerun_leaves_other_sweeps_and_the_earlier_model_as_they_are(tmp_path):
    methods = {"mine": write_method(tmp_path / "my_random.py", RANDOM)}
    path = write_embedded_sweep(tmp_path, methods=methods, trials=7)
    other = ("name=other", "seeds=[0, 1, 2]")
    theirs, ours = run_in_process(path, *other), run_in_process(path)
    before = [files_in(f) for f in (theirs.report, theirs.models["mine"], ours.models["mine"])]
    rerun = run_in_process(path, rerun=["all"])
    assert rerun.cells["mine"].default[0].result != ours.cells["mine"].default[0].result
    assert report.main(["other", f"--workdir={tmp_path}"]) == 0
    assert run_in_process(path, *other).trials.jobs_run == 0
    assert [
        files_in(f) for f in (theirs.report, theirs.models["mine"], ours.models["mine"])
    ] == before
    assert run_in_process(path, "name=new").cells == rerun.cells
    renamed = write_embedded_sweep(tmp_path, methods={"renamed": methods["mine"]}, trials=7)
    found = run_in_process(renamed, "dataset.name=another").cells["renamed"]
    assert found.default == rerun.cells["mine"].default


def test_results_and_models_keep_the_versions_that_computed_them(tmp_path, monkeypatch):
    path, old = write_embedded_sweep(tmp_path), metadata.version("torch")
    run_in_process(path)
    monkeypatch.setattr(sys, "path", [str(tmp_path / "upgraded"), *sys.path])
    (info := tmp_path / "upgraded/torch-99.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: torch\nVersion: 99.0\n")
    shutil.rmtree(tmp_path / "runs/small/models")
    later = run_in_process(path)
    assert f"torch {old}, " in later.tables
    requirements = (later.models["gda"] / "requirements.txt").read_text()
    assert f"torch=={old.partition('+')[0]}\n" in requirements
    mixed = run_in_process(path, "methods=[gda, zero_shot_generic]")
    assert f"torch {old} and 99.0, " in mixed.tables
    assert "torch==99.0" in (mixed.models["zero_shot_generic"] / "requirements.txt").read_text()
