"""The manual's examples are run as they are printed, and its links lead somewhere."""

import importlib
import json
import re
import shlex
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import torch
import yaml
from sweeping import SHORT, plan, run_in_process, write_sweep
from synthetic import World

import landa
from harness import table, trial
from harness.__main__ import NAMES
from harness.spec import sweep_file
from harness.spec.dataset import Dataset
from harness.spec.documents import parse_document
from harness.spec.loading import validate
from landa import METHODS
from landa.contract import check
from scripts import write_schema

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REPORTS = [ROOT / "reports/README.md"] + [
    sweep.with_name("tables.md") for sweep in sorted(ROOT.glob("reports/*/sweep.yaml"))
]
MANUAL = "".join(page.read_text(encoding="utf-8") for page in PAGES)


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(page):
    """The arguments of each, after `landa NAME`."""
    lines = "".join(blocks(page, "bash")).splitlines()
    return [shlex.split(line)[2:] for line in lines]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def test_your_own_embeddings(here):
    world = World(lean=0)
    arrays = {"class_text": world.text()}
    for name, style in {"day": "a", "studio": "b", "night": "target"}.items():
        x, y = world.images(style, 60)
        arrays |= {f"{name}_x": x, f"{name}_y": y, f"{name}_text": world.text(style)}
    np.savez("embeddings.npz", **arrays)
    [code] = blocks("library.md", "python")
    exec(code, names := {})
    assert np.mean(names["labels"] == y.numpy()) > 0.9
    assert np.array_equal(names["model"].predict(x.numpy()), names["probabilities"].argmax(axis=1))

    (here / "sweep.yaml").write_text(*blocks("library.md", "yaml"))
    done = run_in_process(here / "sweep.yaml", "params.epochs=3", "figures=false")
    assert done.cells["linear_probe"].tuned[0].accuracy["night"] > 90


def test_adding_a_method(here, capsys):
    method, contract, *_ = blocks("adding-a-method.md", "python")
    (here / "my_method.py").write_text(method)
    exec(contract, {})
    [file], debugging = commands("adding-a-method.md")
    (here / file).write_text(*blocks("adding-a-method.md", "yaml"))
    done = run_in_process(here / file, "figures=false")
    assert done.cells["prototypes"].tuned[0].accuracy["outlined"] > 50
    assert "prototypes" in done.tables.partition("## Verdict")[2].partition("##")[0]
    assert trial.main([*debugging, "--set=device=cpu", "--set=precision=float32"]) == 0
    pull = done.cells["prototypes"].search[2].changed["pull"]
    assert f"pull = {pull}" in capsys.readouterr().out


def test_the_example_that_learns_a_prompt_passes_the_contract_and_runs_in_a_sweep(here):
    (here / "my_prompt.py").write_text(blocks("adding-a-method.md", "python")[2])
    check(importlib.import_module("my_prompt").LearnedPrompt(steps=10))
    learned = {"method": "my_prompt.py:LearnedPrompt"}
    methods = {"learned": learned, "untrained": learned | {"params": {"steps": 0}}}
    done = run_in_process(write_sweep(here, methods=methods, trials=1, seeds=[0]))
    after, before = (landa.load(folder).classifier.weight for folder in done.models.values())
    assert (after - before).abs().max() > 0.01
    assert done.cells["learned"].default[0].accuracy["outlined"] > 50


def test_your_own_classifier_predicts_and_is_saved(here):
    method, _, _, classifier = blocks("adding-a-method.md", "python")
    (here / "nearest.py").write_text(method + classifier)
    means = torch.eye(3)
    fitted = importlib.import_module("nearest").Nearest(means)
    landa.Model(fitted, ("a", "b", "c"), 3).save("model")
    assert landa.load("model").predict(means).tolist() == [0, 1, 2]


def test_a_subclass_that_changes_one_loss_gets_other_results_its_controls_and_its_figures(here):
    code = blocks("extending.md", "python")[0]
    (here / "squared.py").write_text(code)
    (here / "squared.yaml").write_text(blocks("extending.md", "yaml")[0])
    done = run_in_process(here / "squared.yaml", f"params={json.dumps(SHORT['params'])}")

    ours, original = (done.cells[label].default[0].result for label in ("squared", "landa"))
    assert ours.predictions != original.predictions
    assert ours.curves["domain_alignment"] != original.curves["domain_alignment"]
    for label in ("squared_unrelated_prompt", "squared_alpha_0"):
        assert done.cells[label].default[0].result.predictions != ours.predictions
    # Without domain alignment, the changed loss has no effect.
    without = [done.cells[f"{label}_alpha_0"].default[0].accuracy for label in ("squared", "landa")]
    assert without[0] == pytest.approx(without[1], abs=2)
    for title in ("LanDA", "squared"):
        assert re.search(f"^#+ .*{title} .*controls", done.tables, re.MULTILINE)

    panels = dict(done.cells["squared"].projections)
    assert list(panels) == ["Raw embeddings", "squared: DA", "squared: DA+CA", "squared: DA+CA+DC"]
    assert panels["squared: DA"] != dict(done.cells["landa"].projections)["LanDA: DA"]
    assert (done.report / "figures/tsne-1.png").exists()
    assert (done.report / "figures/nearest-1.png").exists()
    assert "| squared" in done.tables.partition("## Source weights")[2].partition("## Figures")[0]


def test_the_example_of_a_table_lists_each_methods_time(here):
    exec(blocks("extending.md", "python")[-1], names := {})
    done = run_in_process(write_sweep(here, methods=["gda", "linear_probe"], trials=1))
    _, table = names["fit_times"](done.findings.refits)
    assert [row[0] for row in table.rows] == ["GDA", "CLIP LP"]


@pytest.mark.parametrize("page", ["sweep-file.md", "paper.md"])
def test_sweep_files_that_need_downloads_are_planned(tmp_path, page):
    (tmp_path / "sweep.yaml").write_text(*blocks(page, "yaml"))
    assert "linear_probe" in {cell.label for cell in plan(tmp_path / "sweep.yaml")}


def test_every_command_line_is_one_that_its_command_takes(monkeypatch):
    lines = re.findall(r"^ *landa (\w+) (?!SWEEP)(.*)", MANUAL, re.MULTILINE)
    assert lines
    for name, arguments in lines:
        command = importlib.import_module(f"harness.{name}")
        monkeypatch.setattr(command, "_run", lambda *given: True)
        assert command.main(shlex.split(arguments, comments=True)) == 0


@pytest.mark.parametrize("page", [*PAGES, *REPORTS], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings}


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_source_files_that_the_manual_names_exist():
    paths = re.findall(r"`((?:harness|landa|benchmarks|sweeps|tests)/[\w/.]*)`", MANUAL)
    examples = {"harness/reports/sections/times.py"}
    assert {path for path in paths if not (ROOT / path).exists()} == examples


@pytest.mark.parametrize("name", ["leaderboard_test_table", "leaderboard_table", "overview"])
def test_a_table_of_results_is_what_the_command_makes_of_the_reports(name, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    pattern = rf"^ +landa table (.*) --output reports/{name}$"
    [command] = re.findall(pattern, REPORTS[0].read_text("utf-8"), re.MULTILINE)
    assert table.main([*command.split(), f"--output={tmp_path}"]) == 0
    made = (tmp_path / "table.md").read_text("utf-8")
    assert made == (ROOT / "reports" / name / "table.md").read_text("utf-8")
    assert made.partition("\n\n")[0] in (ROOT / "docs/results.md").read_text("utf-8")


def test_the_example_of_a_layout_is_accepted(tmp_path):
    (layout := tmp_path / "paper.yaml").write_text(*blocks("tables.md", "yaml"))
    reports = [str(ROOT / f"reports/leaderboard_{name}") for name in ("pacs", "aerial6")]
    assert table.main([*reports, f"--layout={layout}", f"--workdir={tmp_path}"]) == 0
    assert "PromptStyler (published)" in (tmp_path / "tables/paper/table.tex").read_text("utf-8")


@pytest.mark.parametrize("block", blocks("data.md", "yaml"))
def test_the_examples_of_a_description_are_accepted(block, tmp_path):
    keys = parse_document(block, "data.md")
    assert validate(Dataset, keys | {"name": "mine"}, "", tmp_path).model_fields_set > keys.keys()


def test_the_manual_names_every_key_of_a_sweep_file():
    sections = sweep_file.Section.__subclasses__()
    sections += [kind for section in sections for kind in section.__subclasses__()]
    keys = {key for section in sections for key in section.model_fields}
    code = " ".join(re.findall(r"```.*?```|`.*?`", MANUAL, re.DOTALL))
    assert keys - set(re.findall(r"\w+", code)) == set()


@pytest.mark.parametrize("name", NAMES)
def test_the_manual_names_every_command_and_option(name, capsys):
    with pytest.raises(SystemExit):
        importlib.import_module(f"harness.{name}").main(["--help"])
    options = set(re.findall(r"--[\w-]+", capsys.readouterr().out.partition("\n\n")[0]))
    assert options - set(re.findall(r"--[\w-]+", MANUAL)) == set()
    assert f"landa {name} " in MANUAL


def test_the_methods_pages_name_every_parameter():
    pages = ("methods", "baselines", "text-kernel", "adapting", "stem")
    page = "".join((ROOT / f"docs/{name}.md").read_text(encoding="utf-8") for name in pages)
    names = {*METHODS, *(name for kind in METHODS.values() for name in kind.parameter_types())}
    assert [name for name in names if f"`{name}`" not in page] == []


def test_the_schema_is_current_and_takes_every_sweep_but_not_a_misspelt_one():
    schema = json.loads(write_schema.PATH.read_bytes())
    assert schema == write_schema.build(), "run python -m scripts.write_schema"
    paths = [*ROOT.glob("sweeps/*.yaml"), *ROOT.glob("reports/*/sweep.yaml")]
    texts = [path.read_text(encoding="utf-8") for path in paths]
    texts += [text for page in PAGES for text in blocks(page, "yaml") if text.startswith("name")]
    validator = jsonschema.Draft202012Validator(schema)
    for text in texts:
        validator.validate(yaml.safe_load(text))
    start = {"name": "x", "dataset": "pacs"}
    for wrong in ({"trails": 2}, {"methods": {"landa": {"params": {"gama": 1}}}}, {"seeds": "a"}):
        assert not validator.is_valid(start | wrong)
