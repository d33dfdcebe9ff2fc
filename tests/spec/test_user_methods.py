"""Tests of user-defined methods, loaded from a file or a package."""

import shlex
from pathlib import Path

import pytest
from sweeping import plan, run_in_process, write_sweep

from harness import predict, trial
from harness.errors import InputError

CODE = """
from dataclasses import dataclass
import landa
{imports}

@dataclass(frozen=True)
class Sharp(landa.Classifier):
    text: object

    def predict_proba(self, x):
        return (100 * x @ self.text.T).softmax(dim=1)

@dataclass(frozen=True, kw_only=True)
class Mine(landa.Method):
    space = {{"turn": landa.Choice((0, 1))}}
    turn: int = 0

    def fit(self, task, seed):
        {body}
        return Sharp(task.class_text.roll(self.turn, 0))
"""


def write(path, imports="", body="pass"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(CODE.format(imports=imports, body=body))


def sweep_of(folder, reference, **entry):
    methods = {"gda": {"search": {}}, "mine": {"method": reference, **entry}}
    return write_sweep(folder, methods=methods, trials=2, seeds=[0])


def test_editing_a_method_or_its_imports_reruns_only_its_cells(tmp_path):
    write(tmp_path / "code/my_idea.py", body="from my_parts import WIDTH")
    (tmp_path / "code/my_parts.py").write_text("WIDTH = 1\n")
    path = sweep_of(tmp_path, "code/my_idea.py:Mine")
    first = run_in_process(path)
    assert first.cells["mine"].tuned[0].accuracy["outlined"] > 50
    own_jobs = len({entry.key for entry in first.cells["mine"].entries})

    (tmp_path / "code/unrelated.py").write_text("1 / 0\n")
    (tmp_path / "code/my_parts.py").write_bytes(b"WIDTH = 1\r\n")
    assert run_in_process(path).trials.jobs_run == 0
    (tmp_path / "code/my_parts.py").write_text("WIDTH = 1 / 0\n")
    broken = run_in_process(path)
    assert "ZeroDivisionError" in broken.cells["mine"].failure
    assert 0 < broken.trials.jobs_run <= own_jobs + 1
    assert broken.cells["gda"].default == first.cells["gda"].default


@pytest.mark.faults
def test_a_package_is_sent_to_workers_that_cannot_import_it(tmp_path, command, digits):
    # Neither the folder nor the current directory is on a worker's path.
    body = "assert 'landa-method' in __file__, __file__"
    write(tmp_path / "study/my_package/ideas.py", imports="from . import parts", body=body)
    (tmp_path / "study/my_package/parts.py").write_text("")
    done = command("sweep", sweep_of(tmp_path / "study", "my_package.ideas:Mine"), cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not list(tmp_path.rglob("__pycache__"))

    [model] = tmp_path.glob("runs/small/models/mine-*")
    refused = command("predict", model, digits / "outlined/7")
    assert "its classifier is a Sharp, which is not landa's" in refused.stderr
    method = "--method=my_package.ideas:Mine"
    assert (
        command("predict", model, digits / "outlined/7", method, cwd=tmp_path / "study").returncode
        == 0
    )


PLAIN = """
class Plain(landa.Classifier):
    def __init__(self, text):
        super().__init__()
        object.__setattr__(self, "text", text)

    def predict_proba(self, x):
        return (x @ self.text.T).softmax(dim=1)
"""


@pytest.mark.parametrize(
    ("kind", "made"),
    [
        ("dict_values", "landa.classifier.Average({0: Sharp(task.class_text)}.values())"),
        ("Plain", "Plain(task.class_text)"),
    ],
)
def test_a_classifier_that_cannot_be_saved_is_still_scored(tmp_path, kind, made):
    write(tmp_path / "my_odd.py", imports=PLAIN, body=f"return {made}")
    done = run_in_process(path := sweep_of(tmp_path, "my_odd.py:Mine"))
    assert f"a {kind} cannot be saved" in done.cells["mine"].model.result.unsaved
    assert not done.cells["mine"].failure
    assert predict.main([str(done.models["mine"]), str(tmp_path)]) == 2
    assert run_in_process(path).trials.jobs_run == 0


def test_modifying_inputs_in_place_affects_neither_other_methods_nor_later_folds(tmp_path):
    body = (
        "assert all(s.x.any() for s in task.sources); [s.x.zero_() for s in task.sources]; "
        "text = task.class_text.clone(); task.class_text.neg_(); return Sharp(text)"
    )
    write(tmp_path / "my_rude.py", body=body)
    methods = {"mine": {"method": "my_rude.py:Mine"}, "zero_shot_generic": {}}
    cells = run_in_process(write_sweep(tmp_path, methods=methods, trials=2)).cells
    assert cells["mine"].search[0].score > 50
    assert cells["mine"].default[1].accuracy == cells["zero_shot_generic"].default[0].accuracy
    assert cells["zero_shot_generic"].default[0].accuracy["outlined"] > 50


def test_the_recommended_command_names_the_code_and_an_edit_is_noticed(
    tmp_path, digits, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "my_best.py")
    keys = {
        "dataset": {"name": "digits", "prompts": {"night": "a dark {}"}},
        "scenarios": [{"sources": ["printed", "coloured"], "target": "night"}],
        "methods": {"mine": {"method": "my_best.py:Mine"}},
    }
    done = run_in_process(path := write_sweep(tmp_path, trials=1, **keys))
    arguments = [*shlex.split(done.use)[2:-1], str(digits / "printed/7")]
    assert arguments[:2] == ["--method", f"{tmp_path}/my_best.py:Mine"]
    assert predict.main(arguments) == 0
    assert done.exported.old_models == []

    write(tmp_path / "my_best.py", body="1 / 0")
    with pytest.warns(UserWarning, match="has been edited since"):
        predict.main(arguments)
    broken = run_in_process(path)
    assert broken.exported.old_models == [done.models["mine"].name, Path(arguments[2]).name]
    assert "Not ranked, because they failed" in broken.tables


def test_one_trial_runs_in_this_process_and_raises_from_the_users_file(tmp_path, capsys):
    write(tmp_path / "my_bug.py", body="len(task.sources) == 3 or open('a fold')")
    path = sweep_of(tmp_path, "my_bug.py:Mine")
    run_in_process(path)
    ledger = (tmp_path / "runs/ledger.jsonl").read_bytes()
    arguments = [str(path), f"--workdir={tmp_path}", "--set=device=cpu", "--set=precision=float32"]
    assert trial.main([*arguments, "--method=mine"]) == 0
    assert "Accuracy on outlined" in capsys.readouterr().out
    with pytest.raises(FileNotFoundError, match="a fold") as raised:
        trial.main([*arguments, "--method=mine", "--trial=1"])
    assert raised.traceback[-1].path == tmp_path / "my_bug.py"
    assert trial.main([*arguments, "--method=mien"]) == 2
    assert "did you mean mine" in capsys.readouterr().err
    assert (tmp_path / "runs/ledger.jsonl").read_bytes() == ledger


@pytest.mark.parametrize(
    ("reference", "edit", "message"),
    [
        ("gone.py:Mine", None, "there is no file .*gone.py"),
        ("my_absent.module:Mine", None, "there is no module my_absent"),
        ("my_try.py:Mien", None, "no landa.Method called Mien; did you mean Mine"),
        ("my_try.py", None, "write file.py:Class"),
        ("random.py:Mine", None, "random is the name of a library"),
        (
            "my_try.py:Mine",
            ("import landa", "import landa, nowhere"),
            "my_try.py: line 3: ModuleNotFound",
        ),
        ("my_try.py:Mine", ("turn: int = 0", "turn: int ="), r"SyntaxError.*my_try.py, line \d+"),
        ("my_try.py:Mine", ("turn: int = 0", "turn: int"), "a default for each field"),
        ("my_try.py:Mine", ("turn: int = 0", "trun: int = 0"), "not fields: turn"),
        ("my_try.py:Mine", ("landa.Choice((0, 1))", "[0, 1]"), "space takes landa.Range"),
        ("numpy.py:Mine", None, "numpy is the name of a library"),
        ("my_try.py:Mine", ("    turn: int", "    controls = [1]\n    turn: int"), "landa.Control"),
        (
            "my_try.py:Mine",
            ("    turn: int", "    ablations = [landa.Ablation('A', {'trun': 1})]\n    turn: int"),
            "not fields: trun",
        ),
        ("my_try.py:Mine", ("@dataclass(frozen=True, kw_only=True)", ""), "needs @dataclass"),
    ],
)
def test_a_method_that_cannot_be_used_is_refused_at_planning(tmp_path, reference, edit, message):
    for path in (tmp_path / "my_try.py", tmp_path / "random.py", tmp_path / "numpy.py"):
        write(path)
        path.write_text(path.read_text().replace(*edit or ("", "")))
    with pytest.raises(InputError, match=f"methods.mine: .*{message}"):
        plan(sweep_of(tmp_path, reference))


SUBCLASS = """
from dataclasses import dataclass, replace
import landa

@dataclass(frozen=True, kw_only=True)
class Mine(landa.Landa):
    {body}
"""


@pytest.mark.parametrize(
    ("body", "milestones"),
    [("pass", [2, 4, 7, 10, 15, 20, 30, 40]), ("lr_milestones: tuple[int, ...] = (3,)", [3])],
)
def test_a_subclass_gets_the_data_sets_published_settings_unless_it_has_its_own(
    tmp_path, body, milestones
):
    (tmp_path / "my_subclass.py").write_text(SUBCLASS.format(body=body))
    keys = {"dataset": "mini_domainnet", "scenarios": [{"sources": "real", "target": "sketch"}]}
    [cell] = plan(
        write_sweep(tmp_path, methods={"mine": {"method": "my_subclass.py:Mine"}}, **keys)
    )
    assert cell.defaults["lr_milestones"] == milestones


def test_the_report_says_why_a_panel_of_the_figures_is_missing(tmp_path):
    body = "def fit(self, task, seed): return landa.ZeroShotGeneric().fit(task, seed)"
    (tmp_path / "my_subclass.py").write_text(SUBCLASS.format(body=body))
    methods = {"mine": {"method": "my_subclass.py:Mine"}}
    done = run_in_process(write_sweep(tmp_path, methods=methods, trials=1, figures=True))
    assert "the figures lack “mine: DA”, whose fit failed" in done.tables
