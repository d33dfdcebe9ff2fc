"""End-to-end tests of the commands, with real Ray, Tune, Optuna and MLflow."""

import json
import re
import shutil
from collections import Counter

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml
from filelock import FileLock
from mlflow import MlflowClient
from sweeping import SHORT, both_pages, embed, resources_of, run_schedule, write_sweep

import landa
from harness import report
from harness.reports.results import results_csv
from harness.store.ledger import Ledger
from harness.sweep import main

# The shipped quickstart, with shorter fits, the controls, more trials and another scenario.
CHANGES = {"params": SHORT["params"], "seeds": [0, 1], "controls": True, "trials": 6}
CHANGES["scenarios"] = [
    {"sources": ["handwritten", "printed", "coloured"], "target": "outlined"},
    {"sources": ["printed", "outlined", "coloured"], "target": "handwritten"},
]
QUICK = ["quickstart", *(f"--set={key}={json.dumps(value)}" for key, value in CHANGES.items())]
CELL = "handwritten+printed+coloured → outlined | tiny-digits | landa"


@pytest.fixture(scope="module")
def finished(tmp_path_factory, command):
    workdir = tmp_path_factory.mktemp("work dir")
    stores = {"LANDA_CACHE": str(workdir / "cache"), "HF_HUB_OFFLINE": "1"}
    done = command("sweep", *QUICK, cwd=workdir, env=stores)
    assert (done.returncode, done.stderr) == (0, "")
    return workdir, done.stdout, stores


def mlflow_runs(workdir, query=""):
    client = MlflowClient(f"sqlite:///{workdir}/mlflow.db")
    return client, client.search_runs(
        [client.get_experiment_by_name("quickstart").experiment_id], query
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_terminal_shows_progress_and_results_and_library_output_goes_to_the_log(finished):
    workdir, shown, _ = finished
    for text in (
        "Embedding digits",
        "36/36",
        "Accuracy on the target (%): digits, tiny-digits",
        "LanDA, tuned",
        "tables.md",
        "mlflow ui",
    ):
        assert text in shown
    log = (workdir / "runs/quickstart/sweep.log").read_text()
    assert "Started a local Ray instance" in log
    assert "Ray instance" not in shown
    assert "study" not in shown
    assert {path.name for path in workdir.iterdir()} == {"cache", "mlflow.db", "reports", "runs"}


def test_the_report_is_complete_and_says_it_is_a_demonstration(finished):
    folder = finished[0] / "reports/quickstart"
    results = pd.read_csv(folder / "results.csv")
    assert ",".join(results.columns).startswith(
        "dataset,backbone,sources,target,method,setting,seed,domain,accuracy"
    )
    assert len(results) == 2 * 7 * 2 * 2 * 4  # scenarios, rows, settings, seeds, domains
    assert results.equals(results.sort_values(list(results.columns), ignore_index=True))
    assert results.query("method == 'zero_shot_adapted'").accuracy.min() > 60
    tables = (folder / "tables.md").read_text()
    assert tables.index("demonstration") < tables.index("## Accuracy on the target")
    pictures = {
        "accuracy",
        "gains",
        "gains-by-scenario",
        "confusion-1",
        "tsne-1",
        "nearest-1",
        "search",
        *(f"search-parameters-{number}" for number in (1, 2, 3)),
        "parameters",
    }
    files = {f"{stem}.{suffix}" for stem in pictures for suffix in ("png", "pdf")}
    assert {path.name for path in (folder / "figures").iterdir()} == files
    for text in (both_pages(folder), (folder / "tables.tex").read_text()):
        assert all(f"figures/{stem}.png" in text for stem in pictures)
    assert len(tables.splitlines()) < 50
    assert len(yaml.safe_load((folder / "winners.yaml").read_text())) == 2 * 3
    splits = pd.read_csv(finished[0] / "runs/quickstart/splits/digits.csv")
    assert Counter(splits.part) == {"train": 480, "validation": 80, "test": 240}


def test_mlflow_has_a_parent_per_cell_and_a_child_per_trial_and_refit(finished):
    workdir = finished[0]
    client, runs = mlflow_runs(workdir)
    assert Counter(run.data.tags["stage"] for run in runs) == {
        "cell": 14,
        "search": 36,
        "default": 28,
        "tuned": 28,
        "recommended": 2,
        "summary": 1,
    }
    assert {run.info.status for run in runs} == {"FINISHED"}

    _, runs = mlflow_runs(
        workdir,
        "tags.method = 'landa' and tags.target = 'outlined' and tags.backbone = 'tiny-digits'",
    )
    by_name = {run.info.run_name.removesuffix(" | LanDA → outlined"): run for run in runs}
    parent, refit = by_name.pop("LanDA → outlined"), by_name["tuned seed 1"]
    assert {run.data.tags["mlflow.parentRunId"] for run in by_name.values()} == {parent.info.run_id}
    trials = [by_name[f"trial {number:02}"] for number in range(6)]
    assert not any("OD" in trial.data.metrics for trial in trials)
    assert all(("pruned" in t.data.tags) != ("selection_score" in t.data.metrics) for t in trials)
    [winner] = (trial for trial in trials if trial.data.params == refit.data.params)
    assert parent.data.tags["winner"] == f"trial {winner.data.tags['trial']}"
    assert parent.data.metrics["best_selection_score"] == winner.data.metrics["selection_score"]

    results = pd.read_csv(workdir / "reports/quickstart/results.csv")
    rows = results.query(
        "method == 'landa' and target == 'outlined' and setting == 'tuned' and seed == 1"
    )
    in_domain, out_of_domain = (
        rows.query("domain != target").accuracy.mean(),
        rows.query("domain == target").accuracy.item(),
    )
    scores = [refit.data.metrics[name] for name in ("ID", "OD", "EXT")]
    assert scores == pytest.approx(
        [in_domain, out_of_domain, (in_domain + out_of_domain) / 2], abs=1e-3
    )
    assert [m.step for m in client.get_metric_history(refit.info.run_id, "train/loss")] == [0, 1, 2]
    assert refit.data.tags["prompt/outlined"] == "an outlined {}"
    assert refit.data.tags["version/torch"]


def test_rerunning_a_finished_sweep_trains_nothing_and_adds_no_mlflow_run(finished, command):
    workdir, _, stores = finished

    def state():
        runs = {run.info.run_id: run.to_dictionary() for run in mlflow_runs(workdir)[1]}
        log = (workdir / "runs/quickstart/sweep.log").read_text()
        ledger = (workdir / "runs/ledger.jsonl").read_bytes()
        return (
            runs,
            ledger,
            contents(workdir / "reports/quickstart"),
            log.count("Started a local Ray"),
        )

    before = state()
    again = command("sweep", *QUICK, "--workdir", workdir, env=stores)
    assert again.returncode == 0
    assert "Ran 0 of them now" in again.stdout
    assert state() == before

    # Deleting an output fails the up-to-date check. It is restored, and nothing else changes.
    (workdir / "reports/quickstart/figures/gains.png").unlink()
    assert command("sweep", *QUICK, "--workdir", workdir, env=stores).returncode == 0
    assert state() == before


def test_the_report_command_needs_only_the_runs_folder(finished, command, tmp_path):
    shutil.copytree(finished[0] / "runs", tmp_path / "runs")
    nowhere = {"LANDA_CACHE": str(tmp_path / "no cache"), "LANDA_DATA": str(tmp_path / "no data")}
    assert command("report", "quickstart", "--workdir", tmp_path, env=nowhere).returncode == 0
    assert contents(tmp_path / "reports/quickstart") == contents(finished[0] / "reports/quickstart")


def test_the_report_command_can_give_the_verdict_on_another_method(finished, tmp_path, capsys):
    shutil.copytree(finished[0] / "runs", tmp_path / "runs")
    arguments = [*QUICK, "--workdir", str(tmp_path), "--set=compare=lads"]
    assert report.main(arguments) == 0
    assert "LADS minus its main rivals" in both_pages(tmp_path / "reports/quickstart")
    assert "as it last ran" not in capsys.readouterr().out
    for change in ("trials=50", "main_comparisons=[landa]"):
        assert report.main([*arguments, f"--set={change}"]) == 0
        assert "as it last ran" in capsys.readouterr().out


def test_a_failed_cell_gives_status_1_and_tune_matches_a_single_process_run(
    tmp_path, command, cluster
):
    diverging = {
        "method": "landa",
        "params": SHORT["params"] | {"normalise": False, "lr": 1e30},
        "search": {},
    }
    path = write_sweep(
        tmp_path,
        methods={"landa": SHORT, "diverging": diverging},
        device="cpu",
        precision="float32",
    )
    single_process = run_schedule(
        *embed(resources_of(path), cluster), Ledger(tmp_path / "alone.jsonl")
    )
    done = command("sweep", path, "--workdir", tmp_path, "--workers", 2)
    assert done.returncode == 1
    assert "diverging: the default refit failed: FloatingPointError" in done.stdout
    assert (tmp_path / "reports/small/results.csv").read_text() == results_csv(
        single_process.states.values()
    )


def test_unavailable_weights_give_one_error_message(tmp_path, command):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    done = command(
        "sweep", "quickstart", "--set", "backbones=[ViT-L/14, RN50]", cwd=tmp_path, env=offline
    )
    [message] = done.stderr.splitlines()
    assert done.returncode == 2
    assert message.startswith(
        "backbone ViT-L/14: the weights of ViT-L-14/openai could not be downloaded"
    )


def test_bad_input_gives_status_2_and_writes_nothing(tmp_path, capsys):
    assert main(["pacs", "--workdir", str(tmp_path), "--set", "dataset.root=/no/such/folder"]) == 2
    assert "dataset.root: there is no folder" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_a_dry_run_lists_the_cells_and_writes_nothing(tmp_path, capsys):
    assert main(["quickstart", "--dry-run", "--workdir", str(tmp_path)]) == 0
    assert "5 cells, 12 search trials, 30 refits" in (shown := capsys.readouterr().out)
    assert re.search(r"Time +about \d+ (s|min): .*for search.*\n +Memory .*\n +Disk ", shown)
    assert not any(tmp_path.iterdir())


def test_a_dry_run_reports_finished_work(finished, monkeypatch, capsys):
    monkeypatch.setenv("LANDA_CACHE", finished[2]["LANDA_CACHE"])

    def shown(*more):
        assert main([*QUICK, "--dry-run", "--no-estimate", f"--workdir={finished[0]}", *more]) == 0
        return " ".join(capsys.readouterr().out.split())

    assert "14 of 14 cells are done" in shown()
    assert f"{CELL} digits 6 of 9 2 of 4" in shown("--set=trials=9")
    assert "0 images and 10 prompts of digits" in shown("--set=unrelated_prompt=a tax on {}")


def test_a_second_start_of_a_running_sweep_is_refused(tmp_path, capsys):
    with FileLock(tmp_path / "runs/quickstart/lock"):
        assert main(["quickstart", "--workdir", str(tmp_path)]) == 2
    assert "quickstart is already running" in capsys.readouterr().err


def test_data_and_backbone_errors_are_reported_together_before_ray_starts(tmp_path, capsys):
    (tmp_path / "images").mkdir()
    dataset, models = {"name": "digits", "root": "images"}, ["local-dir:a", "local-dir:b"]
    path = write_sweep(tmp_path, dataset=dataset, backbones=models)
    assert main([str(path), "--workdir", str(tmp_path / "work")]) == 2
    errors = capsys.readouterr().err
    assert (errors.count("has no folder for"), errors.count("not an open_clip folder")) == (1, 2)
    assert not (tmp_path / "work").exists()


def test_a_cells_mlflow_run_links_a_pyfunc_model(finished, digits, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{finished[0]}/mlflow.db")
    _, runs = mlflow_runs(finished[0], "tags.stage = 'cell'")
    links = {run.data.tags["cell"]: run.data.tags.get("model_uri") for run in runs}
    assert sum(map(bool, links.values())) == 2 * 5  # Controls have no model.
    model = mlflow.pyfunc.load_model(links[CELL])

    test = pd.read_csv(finished[0] / "runs/quickstart/splits/digits.csv", dtype=str).query(
        "domain == 'outlined' and part == 'test'"
    )
    found = model.predict(pd.DataFrame({"image": [str(digits / path) for path in test.path]}))
    scored = pd.read_csv(finished[0] / "reports/quickstart/results.csv").query(
        "method == 'landa' and domain == target == 'outlined' and setting == 'tuned' and seed == 0"
    )
    right = found["class"].to_numpy() == test["class"].to_numpy()
    assert 100 * right.mean() == pytest.approx(scored.accuracy.item(), abs=1e-3)
    assert (
        model.predict([(digits / test.path.iloc[0]).read_bytes()])["class"][0] == found["class"][0]
    )
    assert list(
        model.predict(np.ones((3, landa.load(next(finished[0].glob("runs/*/models/*"))).d)))
    ) == ["class", "probability", "label"]
