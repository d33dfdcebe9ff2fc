"""Tests of reading, validating and planning sweep files."""

import random
from pathlib import Path

import pytest
from sweeping import plan, write_sweep

from harness.errors import InputError
from harness.pipeline.plan import make_plan
from harness.spec.documents import read_document
from harness.spec.loading import load_sweep

VALID = """\
name: mine
dataset:
  name: shapes
  root: images
  prompts: {no: "a photo of a {}", 007: "a sketch of a {}", 1e3: "a model of a {}"}
scenarios:
  - {sources: [no, 007], target: 1e3}
backbones: [RN50]
methods:
  linear_probe:
  landa:
    params: {lr: 1e-3, epochs: 5, lr_milestones: [2, 3], normalise: no}
    search:
      beta: {low: 1e-2, high: 5, log: true}
      batch_size: {low: 16, high: 64}
      probe: [text, converged]
"""


def write_file(tmp_path, content, name="sweep.yaml"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def error_message(path, *assignments):
    with pytest.raises(InputError) as caught:
        plan(path, *assignments)
    return str(caught.value)


def test_names_stay_text_and_parameters_get_their_types(tmp_path):
    _, landa = plan(write_file(tmp_path, VALID))
    assert (landa.sources, landa.target) == (("no", "007"), "1e3")
    assert landa.fixed == {"lr": 0.001, "epochs": 5, "lr_milestones": [2, 3], "normalise": False}
    assert landa.space == {
        "beta": {"low": 0.01, "high": 5.0, "log": True},
        "batch_size": {"low": 16, "high": 64, "log": False},
        "probe": ["text", "converged"],
    }
    assert isinstance(landa.space["beta"]["high"], float)


@pytest.mark.parametrize(
    "content",
    [
        VALID.replace("\n", "\r\n").encode("utf-8-sig"),
        VALID.encode("utf-16"),
        "---\n# mine\n\n" + VALID.replace("\n", "  \n").rstrip(),
        VALID.replace("[RN50]", "RN50").replace("linear_probe:", "linear_probe: {}"),
    ],
    ids=["windows", "utf-16", "padded", "shorthand"],
)
def test_encoding_whitespace_and_shorthand_do_not_change_the_plan(tmp_path, content):
    assert plan(write_file(tmp_path, content)) == plan(write_file(tmp_path, VALID, "clean.yaml"))


@pytest.mark.parametrize("seed", range(10))
def test_plain_scalars_are_read_as_strings(tmp_path, seed):
    draw = random.Random(seed)
    pieces = ["0", "07", "1", "e3", "x1F", ".", "_", "no", "on", "Y", "inf", "2024-01-02", "é"]
    words = ["".join(draw.choices(pieces, k=draw.randint(1, 3))) for _ in range(50)]
    assert read_document(write_file(tmp_path, f"words: [{', '.join(words)}]")) == {"words": words}


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("beta:", "gama:", "methods.landa.search.gama: no such parameter; did you mean gamma?"),
        ("backbones:", "backbone:", "backbone: no such key; did you mean backbones?"),
        ("  root:", "  rot:", "dataset.rot: no such key; did you mean root?"),
        ("params:", "parms:", "methods.landa.parms: no such key; did you mean params?"),
        ("log: true", "logs: true", "search.beta: logs: no such key; did you mean log?"),
        ("linear_probe:", "linear-probe:", "no method linear-probe; did you mean linear_probe?"),
        ("name: mine", "name: mine\nname: other", "line 2: name is given twice"),
        ("name: mine", "name: ../up", "name: becomes a folder's name"),
        ("name: mine\n", "", "name: is missing"),
        ("target: 1e3", "target: no", "the target, no, is among the sources"),
        ("target: 1e3", "target: 1e4", "1e4 has no prompt; did you mean 1e3?"),
        ("[no, 007]", "[no, NO]", "a source is named twice"),
        ("a model of a {}", "a model", "prompts.1e3: needs {} where the class name goes"),
        ("a model of a {}", "A sketch of a {}", "007 and 1e3 have the same prompt"),
        ("a photo of a {}", "a sketch of a {}", "007 and no have the same prompt"),
        ('"a model of a {}"', "a model of a {}", "put a prompt in quotes"),
        ("  root: images\n", "", "shapes is not built in"),
        ("root: ", "root:\xa0", "line 4: has a no-break space"),
        ("dataset:", "```\ndataset:", "remove any ``` lines"),
        ("name: shapes", "name:", "dataset.name: has no value"),
        ("  root", "\troot", "line 4: YAML does not allow a tab"),
        ("high: 5", "high: 0.001", "low (0.01) must be below high (0.001)"),
        ("low: 1e-2", "low: 0", "a log range must start above 0"),
        ("low: 1e-2", "low: -1", "must be a finite number, 0 or more, not -1.0"),
        ("[text, converged]", "[]", "the list of values is empty"),
        ("[text, converged]", "[txet]", "search.probe: should be 'text', 'converged' or 'random'"),
        ("[text, converged]", "{low: 1, high: 2}", "is not a number, so give a list"),
        ("probe: [text, converged]", "probe_l2: [1, 2]", "search.probe_l2: has no effect"),
        ("batch_size:", "epochs:", "search.epochs: is fixed by params too"),
        ("epochs: 5", "epochs: 2.5", "params.epochs: should be a valid integer"),
        ("lr: 1e-3", "lr: .nan", "params.lr: should be a valid number"),
        ("[RN50]", "[RN50]\nseeds: [1, 1]", "seeds: a repeated seed"),
        ("[RN50]", "[RN50]\ntrials: 0", "trials: should be greater than or equal to 1"),
        ("[RN50]", "[local-dir:a/m, local-dir:b/m]", "two are called local-dir:m"),
    ],
)
def test_a_mistake_is_reported_with_its_location(tmp_path, before, after, message):
    assert before in VALID
    found = error_message(write_file(tmp_path, VALID.replace(before, after)))
    assert found.startswith(f"{tmp_path / 'sweep.yaml'}: ")
    assert message in found


def test_all_mistakes_are_reported_together(tmp_path):
    wrong = VALID.replace("beta", "bet").replace("lr:", "rate:").replace("target: 1e3", "target: x")
    assert len(error_message(write_file(tmp_path, wrong)).splitlines()) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "should hold keys and values"),
        ("name: café".encode("cp1252"), "is not plain UTF-8"),
        ("#" * 1_000_001, "is over 1,000,000 bytes"),
        ("a: &a [*a]", "expands to more than"),
        ("a: " + "[" * 5000, "nested too deeply"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "expands to more than",
        ),
    ],
    ids=["empty", "cp1252", "large", "circular", "deep", "aliases"],
)
def test_malformed_or_oversized_files_are_refused(tmp_path, content, message):
    assert message in error_message(write_file(tmp_path, content))


def test_paths_are_relative_to_the_file_and_set_paths_to_the_current_directory(
    tmp_path, monkeypatch
):
    path = write_file(tmp_path, VALID.replace("[RN50]", "[local-dir:model]"))
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    [file] = load_sweep(str(path)).parts.values()
    assert (file.dataset.root, file.backbones[0].folder) == (
        tmp_path / "images",
        tmp_path / "model",
    )
    [file] = load_sweep(str(path), ["dataset.root=x", "backbones=[local-dir:y]"]).parts.values()
    assert (file.dataset.root, file.backbones[0].folder) == (here / "x", here / "y")
    [file] = load_sweep(str(path), ["dataset.root=~/x"]).parts.values()
    assert file.dataset.root == Path.home().resolve() / "x"


def test_set_changes_nested_values_without_affecting_yaml_aliases(tmp_path):
    text = "name: a\ndataset: pacs\nscenarios: [{sources: photo, target: sketch}]\n"
    path = write_file(
        tmp_path,
        text + "backbones: RN50\nmethods: {lads: &short {params: {epochs: 2}}, landa: *short}",
    )
    lads, landa = plan(path, "methods.lads.params.epochs=7", "scenarios.0.target=cartoon")
    assert (lads.fixed, landa.fixed, landa.target) == ({"epochs": 7}, {"epochs": 2}, "cartoon")
    assert "write KEY=VALUE" in error_message(path, "trials")
    assert "there is no 3 to set" in error_message(path, "scenarios.3.target=x")


def test_landas_default_search_covers_the_expected_parameters_except_fixed_ones(tmp_path):
    methods = {
        "landa": {},
        "no_transport": {"method": "landa", "params": {"gamma": 0}},
        "lads": {"search": {}},
    }
    full, variant, unsearched = plan(write_sweep(tmp_path, methods=methods))
    wanted = {
        "beta",
        "gamma",
        "epsilon",
        "lam",
        "sigma",
        "zeta",
        "logit_scale",
        "probe",
        "prediction",
    }
    assert wanted <= set(full.space)
    assert set(full.space) - set(variant.space) == {"gamma", "zeta"}
    assert (full.title, variant.title, variant.method) == ("LanDA", "no_transport", "landa")
    assert unsearched.searched_trials == 0


@pytest.mark.parametrize(
    ("sources", "selection", "rule", "sees_transport"),
    [
        (3, "held_out_source", "held_out_source", True),
        (2, "held_out_source", "held_out_source", False),
        (2, "source_validation", "source_validation", True),
        (1, "held_out_source", "source_validation", False),
    ],
)
def test_a_search_omits_parameters_that_cannot_affect_its_selection_score(
    tmp_path, sources, selection, rule, sees_transport
):
    scenario = {"sources": ["handwritten", "printed", "coloured"][:sources], "target": "outlined"}
    [cell] = plan(
        write_sweep(tmp_path, scenarios=[scenario], selection=selection, methods=["landa"])
    )
    transport = {"gamma", "lam", "sigma", "zeta"}
    assert cell.rule == rule
    assert (transport & set(cell.space), set(cell.unseen)) == (
        (transport, set()) if sees_transport else (set(), transport)
    )


def test_one_trial_runs_only_the_default_setting(tmp_path):
    cells = plan(write_sweep(tmp_path, trials=1))
    assert {(cell.settings, cell.searched_trials) for cell in cells} == {(("default",), 0)}


def test_a_scenario_may_name_its_own_backbones(tmp_path):
    scenarios = [
        {"sources": ["Printed"], "target": "out_lined"},
        {"sources": ["printed"], "target": "coloured", "backbones": ["RN50"]},
    ]
    cells = plan(write_sweep(tmp_path, scenarios=scenarios, methods=["lads"]))
    assert [cell.name for cell in cells] == [
        "printed → outlined | tiny-digits | lads",
        "printed → coloured | RN50 | lads",
    ]


def test_an_include_runs_several_files_as_one(tmp_path):
    own = write_sweep(tmp_path)
    both = write_file(tmp_path, "name: both\ninclude: [sweep.yaml, pacs, sweep.yaml]", "both.yaml")
    cells = plan(both, "trials=3")
    assert len(cells) == len(plan(own)) + len(plan("pacs"))
    assert {cell.trials for cell in cells} == {3}
    assert "includes itself" in error_message(
        write_file(tmp_path, "name: a\ninclude: [a.yaml]", "a.yaml")
    )
    clash = write_file(tmp_path, "name: clash\ninclude: [sweep.yaml, quickstart]", "clash.yaml")
    assert "| landa differs from that of" in error_message(clash)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("quickstart", 5),
        ("pacs", 4 * 3 * 14),
        ("office_home_standard", 4 * 3 * 11),
        ("domainnet", 6 * 3 * 11),
        ("office_caltech10", 4 * (4 + 13)),
        ("digits_five", 5 * 3),
    ],
)
def test_shipped_sweeps_can_be_planned_by_name(name, cells):
    assert len(plan(name)) == cells


def test_a_misspelt_shipped_sweep_gets_a_suggestion():
    assert error_message("quikstart").endswith("did you mean quickstart?")


def test_setting_one_methods_key_keeps_the_other_methods_and_adds_none(tmp_path):
    change = "methods.landa.params.epochs=7"
    for methods in ("", "methods: [lads, landa]"):
        path = write_file(tmp_path, f"name: a\ndataset: pacs\nbackbones: RN50\n{methods}")
        assert [cell.name for cell in plan(path, change)] == [cell.name for cell in plan(path)]
    changed = plan("paper", change)
    assert len(changed) == len(plan("paper"))
    assert {cell.defaults["epochs"] for cell in changed if cell.label == "landa"} == {7}
    assert "no included file has that method" in error_message(
        "paper", "methods.lnda.params.epochs=7"
    )


def test_there_is_a_warning_if_no_searched_parameter_can_affect_the_score(tmp_path):
    scenarios = [{"sources": ["printed", "coloured"], "target": "outlined"}]
    methods = {"landa": {"search": {"gamma": [0.1, 1]}}, "lads": {}}
    path = write_sweep(tmp_path, scenarios=scenarios, methods=methods)
    assert not make_plan(load_sweep(str(path))).warnings
    [warning] = make_plan(load_sweep(str(path), ["selection=held_out_source"])).warnings
    assert warning.startswith("With 2 sources, LanDA is not tuned")
    assert "(gamma)" in warning


@pytest.mark.parametrize(
    ("domains", "backbones", "trials", "message"),
    [
        (101, 1, 1, "at most 100 items"),
        (100, 5000, 1, "over 20,000 cells"),
        (100, 1, 10_000, "over 1,000,000 trials"),
    ],
)
def test_a_grid_over_the_size_limits_is_refused(tmp_path, domains, backbones, trials, message):
    dataset = {"name": "a", "root": ".", "prompts": {f"d{n}": f"{n} {{}}" for n in range(domains)}}
    models = [f"hf-hub:m/{number}" for number in range(backbones)]
    keys = {"scenarios": "leave_one_out", "backbones": models, "trials": trials}
    assert message in error_message(write_sweep(tmp_path, dataset=dataset, **keys))
