"""Results are computed again when their code changes, when they failed, and on request."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sweeping import InProcess, both_pages, run_in_process, write_embedded_sweep, write_method

from harness import report, sweep
from harness.errors import InputError
from harness.execution.worker import Worker
from harness.pipeline.display import Display
from harness.pipeline.plan import make_plan
from harness.pipeline.run import run_sweep
from harness.spec.filters import choose_cells
from harness.spec.loading import load_sweep
from harness.spec.method_code import collect_code
from harness.store.workdir import Workdir

ROOT = Path(__file__).parents[2]
READS_A_FILE = "[s.y.copy_((s.y + int(open('shift').read())) % 5) for s in task.sources]"

# Prints each cell's first key, the cache's folder and the hash on which a report depends.
KEYS = """
import json, sys
from sweeping import embed, resources_of
from harness.embeddings.cache import EmbeddingCache
from harness.store.source_code import whole_source_hash
from harness.search.jobs import refit_job
keys = {c.label: refit_job(c, {}, 0).key for c in embed(resources_of(sys.argv[1]), None)[0]}
others = {"cache": EmbeddingCache("a", "float32").folder.name, "report": whole_source_hash()}
print(json.dumps(keys | others))
"""
# Prints the built-in methods whose code is edited.
EDITED = """
from harness.spec.user_methods import METHODS, built_in_edits
print(*filter(built_in_edits, METHODS))
"""


def test_an_edit_to_built_in_code_changes_only_the_keys_that_it_can_affect(tmp_path):
    for package in ("landa", "harness"):
        shutil.copytree(ROOT / package, tmp_path / package, copy_function=shutil.copy2)
    for name in ("sweeping.py", "synthetic.py"):
        shutil.copy(ROOT / "tests" / name, tmp_path)
    methods = {"gda": {}, "lads": {}, "landa": {}, "mine": write_method(tmp_path / "own/my_gda.py")}
    command = [sys.executable, "-c", KEYS, write_embedded_sweep(tmp_path, methods=methods)]

    def keys_after(edits):
        for file, added in edits.items():
            (tmp_path / file).write_text((ROOT / file).read_text("utf-8") + added, "utf-8")
        return json.loads(subprocess.check_output(command, cwd=tmp_path))

    before = keys_after({})

    def changed(edits):
        return {name for name, key in keys_after(edits).items() if key != before[name]}

    loss, encoder = "landa/losses/alignment.py", "harness/embeddings/encoder.py"
    assert changed({loss: "X = 1\n", encoder: "X = 1\n"}) == before.keys() - {"gda"}
    harmless = {loss: "# A comment.\n", encoder: "", "harness/errors.py": "X = 1\n"}
    assert changed(harmless) == {"report"}
    assert changed({"harness/search/selection.py": "X = 1\n"}) == before.keys() - {"cache"}


def test_renaming_a_local_variable_is_no_edit_but_the_smallest_change_to_a_loss_is(tmp_path):
    for package in ("landa", "harness"):
        shutil.copytree(ROOT / package, tmp_path / package)
    loss = tmp_path / "landa/losses/alignment.py"
    original = loss.read_text("utf-8")

    def edited_methods(old, new):
        text = re.sub(old, new, original)
        assert text != original
        loss.write_text(text, "utf-8")
        return subprocess.check_output([sys.executable, "-c", EDITED], cwd=tmp_path).split()

    # The pattern finds the first local variable, whatever it is called.
    variable = re.search(r"^    (\w+) = ", original, re.MULTILINE)[1]
    assert edited_methods(rf"\b{variable}\b", "renamed") == []
    assert edited_methods(r"\(1 - ", "(1.000000001 - ") == [b"lads", b"landa"]


def test_a_worker_with_other_code_than_the_driver_runs_nothing(tmp_path):
    done = run_in_process(write_embedded_sweep(tmp_path))
    job = done.cells["gda"].job(done.cells["gda"].default[0])
    for difference in ({"edits": "edited"}, {"version": 99}):
        with pytest.raises(RuntimeError, match="other code than the driver"):
            Worker(done.prepared.blocks)(job.model_copy(update=difference).model_dump_json())


def test_damage_or_an_edit_to_report_code_rewrites_a_finished_sweeps_outputs(tmp_path, monkeypatch):
    def is_kept():
        plan = make_plan(load_sweep(str(write_embedded_sweep(tmp_path))))
        run = run_sweep(plan, Workdir(tmp_path), InProcess(), Display())
        return run.exported.up_to_date

    assert [is_kept(), is_kept()] == [False, True]
    status = (database := tmp_path / "mlflow.db").stat()
    database.write_bytes(bytes(8192) + database.read_bytes()[8192:])
    os.utime(database, ns=(status.st_atime_ns, status.st_mtime_ns))  # as a failing disk leaves it
    assert [is_kept(), is_kept()] == [False, True]
    monkeypatch.setattr("harness.pipeline.up_to_date.whole_source_hash", lambda: "edited")
    assert [is_kept(), is_kept()] == [False, True]


def test_an_edit_to_a_module_on_the_python_path_reruns_the_method(tmp_path, monkeypatch):
    (library := tmp_path / "library/my_tools").mkdir(parents=True)
    (library / "__init__.py").write_text("import my_constants\n")
    (constants := library.with_name("my_constants.py")).write_text("WIDTH = 1\n")
    monkeypatch.syspath_prepend(library.parent)
    mine = write_method(tmp_path / "study/my_user.py", top="import my_tools")
    path = write_embedded_sweep(tmp_path, methods={"gda": {}, "mine": mine})
    assert run_in_process(path).trials.jobs_run == 2
    code = collect_code(tmp_path / "study", "my_user")
    assert {file.name for file in code.elsewhere} == {"__init__.py", "my_constants.py"}

    constants.write_bytes(b"WIDTH = 1\r\n")
    assert run_in_process(path).trials.jobs_run == 0
    constants.write_text("WIDTH = 2\n")
    assert run_in_process(path).trials.jobs_run == 1
    with pytest.raises(InputError, match=r"my_constants\.py was edited while the sweep ran"):
        code.require_unchanged()


def trials(done, label="mine"):
    return [(trial.changed, trial.score) for trial in done.cells[label].search]


def test_a_search_whose_failures_have_passed_ends_as_if_they_had_never_happened(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    # The defaults succeed, but score badly, so that the trials that fail change the search.
    body = "task.class_text.neg_() if self.alpha == 1 else open('needed').close()"
    mine = write_method(tmp_path / "my_needy.py", body)
    paths = [write_embedded_sweep(tmp_path / n, methods={"mine": mine}, trials=13) for n in "ab"]
    failed = run_in_process(paths[0])
    assert [score is None for _, score in trials(failed)] == [False] + [True] * 12
    again = run_in_process(paths[0])
    assert (again.trials.jobs_run, trials(again)) == (12, trials(failed))

    Path("needed").touch()
    retried, clean = (run_in_process(path) for path in paths)
    assert trials(retried) == trials(clean)
    assert [t[0] for t in trials(retried)] != [t[0] for t in trials(failed)]
    assert retried.tables == clean.tables
    assert run_in_process(paths[0]).trials.jobs_run == 0


def test_rerun_replaces_the_results_and_the_model_of_the_chosen_cells_only(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (shift := tmp_path / "shift").write_text("0")
    methods = {"gda": {}, "mine": write_method(tmp_path / "my_reader.py", READS_A_FILE)}
    paths = [write_embedded_sweep(tmp_path / name, methods=methods, trials=8) for name in "ab"]
    first = run_in_process(paths[0])
    weights = (first.models["mine"] / "weights.safetensors").read_bytes()
    shift.write_text("1")
    rerun, clean = (
        run_in_process(paths[0], rerun=["method=mine"]),
        run_in_process(paths[1]),
    )
    assert rerun.cells["gda"] == first.cells["gda"]
    assert trials(rerun) == trials(clean) != trials(first)
    assert rerun.tables.replace(rerun.use, "") == clean.tables.replace(clean.use, "")
    new, expected = (r.models["mine"] / "weights.safetensors" for r in (rerun, clean))
    assert new.read_bytes() == expected.read_bytes() != weights
    assert run_in_process(paths[0]).cells == rerun.cells


def test_cells_are_chosen_by_any_value_of_every_key(tmp_path, capsys):
    path = write_embedded_sweep(
        tmp_path, methods=["gda", "landa", "lads"], scenarios="leave_one_out", controls=True
    )
    cells = make_plan(load_sweep(str(path))).cells

    def chosen(*terms):
        return {(cell.label, cell.target) for cell in choose_cells(cells, terms, "--rerun")}

    assert (chosen(), len(chosen("all"))) == (set(), len(cells))
    assert chosen("method=gda", "target = a", "method=lads") == {("gda", "a"), ("lads", "a")}
    assert len(chosen("method=landa", "target=b")) == 3  # with its two controls
    for term, message in [("method=gdaa", "did you mean gda?"), ("gda", "write method=NAME")]:
        assert sweep.main([str(path), f"--workdir={tmp_path}", "--rerun", term]) == 2
        assert message in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


def test_a_report_needs_only_the_runs_folder(tmp_path, capsys):
    methods = {"mine": write_method(tmp_path / "old/my_lost.py")}
    done = run_in_process(path := write_embedded_sweep(tmp_path / "old", methods=methods))
    shutil.move(tmp_path / "old/runs", tmp_path)
    (tmp_path / "old/embeddings.npz").unlink()
    (tmp_path / "old/my_lost.py").unlink()
    for reference in (str(path), "small"):
        assert report.main([reference, f"--workdir={tmp_path}"]) == 0
        assert both_pages(tmp_path / "reports/small") == done.tables
        shutil.rmtree(tmp_path / "reports")
    assert "It could not run now" in capsys.readouterr().out
    assert report.main(["runs/small", f"--workdir={tmp_path}", "--set=compare=mine"]) == 0
    assert report.main(["small", f"--workdir={tmp_path}", "--set=trials=2"]) == 2


def test_no_result_from_before_a_rerun_returns_later(tmp_path):
    path = write_embedded_sweep(tmp_path, methods=["linear_probe"], trials=4, seeds=[0, 77])
    before = run_in_process(path).cells["linear_probe"]
    run_in_process(path, "trials=2", "seeds=[0]", rerun=["all"])
    after = run_in_process(path).cells["linear_probe"]
    first, last = ([entry.result.started for entry in s.entries] for s in (before, after))
    assert max(first) < min(last)


def test_damage_to_the_ledger_does_not_undo_a_rerun(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    methods = {"mine": write_method(tmp_path / "my_shifted.py", READS_A_FILE)}
    path, ledger = write_embedded_sweep(tmp_path, methods=methods), Path("runs/ledger.jsonl")
    Path("shift").write_text("0")
    first, before = run_in_process(path), ledger.read_bytes()
    Path("shift").write_text("1")
    rerun = run_in_process(path, rerun=["all"])
    ledger.write_bytes(before)
    assert run_in_process(path).tables == rerun.tables != first.tables


def test_a_module_that_the_method_puts_on_the_path_itself_is_part_of_its_key(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (library := tmp_path / "library/my_appended.py").parent.mkdir()
    top = f"sys.path.append({str(library.parent)!r}); import my_appended"
    mine = write_method(tmp_path / "study/my_appender.py", top=top)
    path = write_embedded_sweep(tmp_path, methods={"mine": mine})
    for text in ("WIDTH = 1", "WIDTH = 2"):
        library.write_text(text)
        assert run_in_process(path).trials.jobs_run == 1
        assert run_in_process(path).trials.jobs_run == 0
