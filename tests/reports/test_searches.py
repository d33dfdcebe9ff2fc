"""Tests of trials.csv, the report's section on the searches, and the export to Optuna."""

import random

import numpy as np
import optuna
import pandas as pd
import pytest
import yaml
from sweeping import SHORT, run_in_process, write_embedded_sweep, write_sweep

from harness import report
from harness.reports.sections.curves import sensitivity
from harness.reports.sections.evidence import search_gains
from harness.reports.sections.search import edge_of
from harness.reports.sections.training import training_warnings
from harness.reports.sections.verdict import leader
from harness.reports.tables import signed
from harness.search.studies import importances

SPACE = {"probe_lr": {"low": 1e-4, "high": 10.0, "log": True}, "probe_milestones": [[], [1, 2]]}


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    methods = {"=probe": {"method": "linear_probe", "search": SPACE}, "landa": SHORT}
    keys = {"methods": methods, "trials": 12, "sampler": "grouped", "pruner": "halving"}
    path = write_embedded_sweep(tmp_path_factory.mktemp("search ?#"), **keys)
    return path, run_in_process(path)


def test_trials_csv_has_every_trial_and_agrees_with_the_winners(searched):
    run = searched[1]
    trials = pd.read_csv(run.report / "trials.csv")
    assert trials.groupby("method").trial.agg(list).to_dict() == {
        name: list(range(12)) for name in ("'=probe", "landa")
    }
    assert set(trials.state) == {"complete", "pruned"}
    assert (trials.score.isna() == (trials.state == "pruned")).all()
    complete = trials.query("state == 'complete'")
    finished = [t for state in run.trials.states for t in state.search if not t.pruned]
    pooled = [100 * np.concatenate(trial.correct).mean() for trial in finished]
    assert list(complete.score) == pytest.approx(pooled, abs=1e-3)
    assert trials.seconds.sum() > 0
    assert list(trials.query("method == 'landa'").params_logit_scale[:4]) == [1.0] * 4
    winners = yaml.safe_load((run.report / "winners.yaml").read_text())
    assert sorted(trials[trials.winner].trial) == sorted(winner["trial"] for winner in winners)
    probe = run.cells["=probe"].search[1:]
    assert list(trials.params_probe_lr[1:12]) == pytest.approx(
        [t.changed["probe_lr"] for t in probe]
    )


def test_the_report_ranks_the_parameters(searched):
    section = searched[1].tables.partition("## The searches")[2].partition("\n## ")[0]
    rows = [line.split("|") for line in section.split("###")[1].splitlines() if "%" in line]
    shares = [int(row[3].strip(" %")) for row in rows]
    assert len(shares) == 2
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(100, abs=1)
    assert "were stopped early" in section


def test_an_option_that_is_empty_text_is_visible(tmp_path):
    methods = {"coop": {"params": {"steps": 1}, "search": {"start": ["a", ""]}}}
    path = write_sweep(tmp_path, methods=methods, trials=2, seeds=[0], calibrate=False)
    assert 'a, ""' in run_in_process(path).tables


def test_the_parameter_that_decides_the_score_is_the_most_important():
    rng = random.Random(0)
    points = [{"a": rng.random(), "b": rng.random(), "c": rng.randrange(3)} for _ in range(60)]
    for name in "abc":
        found = importances(points, [p[name] + rng.gauss(0, 0.02) for p in points], {"c": 3})
        assert found[name] > 0.9


@pytest.mark.parametrize(
    ("values", "value", "edge"),
    [
        ({"low": 1, "high": 1e4, "log": True}, 1.2, "lower"),
        ({"low": 1, "high": 1e4, "log": True}, 100, None),
        ({"low": 1, "high": 1e4, "log": False}, 100, "lower"),
        ({"low": 0, "high": 1, "log": False}, 0.99, "upper"),
        ({"low": 4, "high": 64, "log": False}, "auto", None),
        ([0.5, 1.0, 0.1], 1.0, "upper"),
        ([0.5, 1.0, 0.1], 0.5, None),
        (["a", "b", "c"], "a", None),
    ],
)
def test_the_edges_of_a_range(values, value, edge):
    assert edge_of(values, value) == edge


def test_optuna_opens_the_exported_studies(searched, capsys):
    path, run = searched
    for _ in range(2):  # A second export replaces the first.
        assert report.main([str(path), f"--workdir={path.parent}", "--optuna"]) == 0
    uri = capsys.readouterr().out.rpartition("optuna-dashboard ")[2].splitlines()[0].strip("'")
    assert len(optuna.get_all_study_names(uri)) == 2
    for state in run.trials.states:
        study = optuna.load_study(study_name=f"synthetic | {state.cell.name}", storage=uri)
        assert [trial.value for trial in study.trials] == [trial.score for trial in state.search]
        assert [t.state.name == "PRUNED" for t in study.trials] == [t.pruned for t in state.search]
        assert study.trials[study.user_attrs["winner"]].value == state.winner.score


def test_the_report_says_what_a_search_changed_and_plots_each_parameter(tmp_path):
    methods = {
        "poor": {
            "method": "linear_probe",
            "params": {"probe_epochs": 1},
            "search": {"probe": ["converged"]},
        },
        "gda": {"search": {"alpha": {"low": 0.9, "high": 1.1}}},
    }
    path = write_embedded_sweep(tmp_path, methods=methods, trials=3, figures=True)
    arrays = dict(np.load(tmp_path / "embeddings.npz"))
    np.savez(tmp_path / "embeddings.npz", **arrays | {"class_text": -arrays["class_text"]})
    done = run_in_process(path)
    poor, gda = (done.cells[label] for label in methods)
    gain = poor.tuned[0].accuracy["target"] - poor.default[0].accuracy["target"]
    assert (poor.winner.changed, gda.winner.changed) == ({"probe": "converged"}, {})
    assert "probe from text to converged" in done.tables
    assert f"by +{gain:.2f} points" in done.tables
    assert "the defaults won 1 of 1" in done.tables
    assert all((done.report / f"figures/search-parameters-{n}.png").exists() for n in (1, 2))


def test_the_gains_of_a_search_and_of_a_curve_are_differences_from_the_defaults(tmp_path):
    entry = {"params": {"alpha": 1e-4}, "curves": {"alpha": [1e-4, 100]}}
    poor = {"method": "linear_probe", "params": {"probe": "random", "probe_epochs": 1}}
    poor["search"] = {"probe_lr": [0.1]}
    keys = {"methods": {"gda": entry, "poor": poor}, "trials": 2, "seeds": [0, 1]}
    run = run_in_process(write_embedded_sweep(tmp_path, selection="held_out_source", **keys))
    refits = run.findings.refits
    means = refits.groupby(["method", "setting"]).accuracy.mean()
    [_, table] = search_gains(refits)
    gain = means["poor", "tuned"] - means["poor", "default"]
    assert gain
    assert [(title, text.split()[0], count) for title, text, count in table.rows] == [
        ("poor", signed(gain), "1 of 1")
    ]
    *_, table = sensitivity(refits)
    gain = means["gda, alpha = 100.0", "default"] - means["gda", "default"]
    assert gain
    assert [text.split()[0] for text in table.rows[-1][1:]] == ["+0.00", signed(gain)]


def test_a_search_that_keeps_the_defaults_has_no_interval_and_repeats_no_finding(tmp_path):
    # With no milestones the decay has no effect, and two steps draw a warning.
    short = {"method": "linear_probe", "search": {"probe_decay": [0.5]}}
    short["params"] = {"probe_epochs": 1, "probe_epoch_steps": 2, "probe_milestones": []}
    methods = {"short": short, "gda": {"search": {"alpha": [1.001]}}}
    path = write_embedded_sweep(tmp_path, methods=methods, trials=2)
    refits = run_in_process(path).findings.refits
    [_, table] = search_gains(refits)
    assert [row[2] for row in table.rows] == ["0 of 1"] * 2
    assert not any(map(str.isdigit, "".join(row[1] for row in table.rows)))
    untuned = refits[refits.setting == "default"]
    assert list(training_warnings(refits)) == list(training_warnings(untuned)) != []
    assert leader(refits) == leader(untuned) != ""
