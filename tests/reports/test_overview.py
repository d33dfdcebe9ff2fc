"""`landa table` on reports of made-up results."""

import re
import shutil
import subprocess

import numpy as np
import pytest
import yaml
from invented import invent
from markdown_it import MarkdownIt
from scipy.stats import rankdata
from sweeping import plan, run_in_process, write_embedded_sweep, write_sweep

from harness import table
from harness.reports.blocks import Bold, Divider, Underlined
from harness.reports.figures import overview as figures
from harness.reports.overview.scores import Refit, read_summary, summary_csv
from harness.reports.overview.standalone import overview_of_reports
from harness.reports.statistics.comparisons import compare_methods
from harness.reports.writing import write_report
from harness.spec.table_layout import Layout
from harness.store.workdir import Workdir

LEVELS = {"zero_shot_generic": 70, "stem": 99, "linear_probe": 90, "landa": 80, "m3sda": 60}
DOMAINS = {"pacs": ["art", "cartoon", "photo", "sketch"], "office": ["amazon", "dslr", "webcam"]}
ODD = r"=a|b _c_ 50% <b> &amp; $x^2$ \end{x} #1 é"


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """Two reports. A score is its method's level, plus its target's position, plus 0 or 0.2."""
    folder = tmp_path_factory.mktemp("reports")
    for name, domains in DOMAINS.items():
        prompts = {domain: f"{domain} {{}}" for domain in domains}
        dataset = {"name": name.upper(), "root": ".", "prompts": prompts}
        keys = {"dataset": dataset, "methods": list(LEVELS), "scenarios": None, "trials": 1}

        def score(cell, seed, _, domains=domains):
            return LEVELS[cell.label] - domains.index(cell.target) + 0.2 * seed * cell.seeded

        manifest, states = invent(plan(write_sweep(folder, **keys)), score)
        findings = compare_methods(manifest.model_copy(update={"name": name}), states)
        write_report(findings, Workdir(folder))
    return {name: folder / "reports" / name for name in DOMAINS}


def made(reports, **layout):
    return overview_of_reports(reports, Layout(**layout)).table


def write_scores(folder, scores, **changes):
    """Write a report's summary from accuracies by (method, sources, target, setting)."""
    usual = {"dataset": "d", "backbone": "b", "role": "compared", "sees": "sources", "seed": 0}
    usual |= {"varies": False, "status": "complete", "seconds": 2.0}
    usual |= {"shots": 0, "whole_target": False, "test_set": "same"} | changes
    tuned = {key[0] for key in scores if key[3] == "tuned"}
    rows = [
        Refit(
            **usual,
            **dict(zip(("method", "sources", "target", "setting"), key, strict=True)),
            title=key[0],
            searched=key[0] in tuned,
            accuracy=accuracy,
        )
        for key, accuracy in scores.items()
    ]
    folder.mkdir(exist_ok=True)
    (folder / "summary.csv").write_text(summary_csv(rows), "utf-8")
    assert read_summary(folder) == rows
    return folder


def test_data_sets_stand_side_by_side_and_methods_are_grouped_by_what_they_see(reports):
    found = made(reports)
    assert " ".join(found.header) == "Method A C P S Avg A D W Avg Mean Rank Time (s)"
    assert found.spans == [("", 1), ("PACS", 5), ("OFFICE", 4), ("", 3)]
    titles = [None if isinstance(row[0], Divider) else row[0] for row in found.rows]
    assert titles == [None, "CLIP ZS(G)", None, "CLIP LP", "LanDA", None, "STEM", "M3SDA"]
    assert (
        " ".join(found.rows[1][1:11])
        == "70.00 69.00 68.00 67.00 68.50 70.00 69.00 68.00 69.00 68.71"
    )
    assert found.rows[3][5] == "88.60 ± 0.14"
    for style, titles in {Bold: ["CLIP LP", "STEM"], Underlined: ["LanDA"]}.items():
        assert [
            row[0] for row in found.rows if all(isinstance(t, style) for t in row[1:11])
        ] == titles


def test_the_user_chooses_rows_order_labels_and_decimals(reports):
    labels = {"landa": "Ours", "art": "Art", "office": "Office-31"}
    layout = {"labels": labels, "decimals": 1, "deviations": False, "extras": []}
    found = made(reports, rows=["landa", "zero_shot_generic", "linear_probe"], **layout)
    assert [row[:2] for row in found.rows if row[1]] == [
        ["Ours", "80.1"],
        ["CLIP LP", "90.1"],
        ["CLIP ZS(G)", "70.0"],
    ]
    assert (found.header[1], found.groups[-1], found.header[-1]) == ("Art", "Office-31", "Avg")


def test_a_cited_row_is_marked_and_never_ranked(reports):
    figures = {"PACS": {"art": 99.5, "mean": 98}, "office": dict.fromkeys(DOMAINS["office"], 97)}
    found = made(reports, cited={"Theirs": {"source": "Doe, 2020", "accuracy": figures}})
    [row] = [row for row in found.rows if row[0] == "Theirs (published)"]
    assert " ".join(row[1:]) == "99.5 – – – 98.0 97.0 97.0 97.0 97.0 – – –"
    assert {type(text) for text in row} == {str}
    assert "Doe, 2020" in found.caption
    assert [other for other in found.rows if other is not row] == made(reports).rows


@pytest.mark.parametrize("seed", range(10))
def test_ranks_and_emphasis_agree_with_scipy(tmp_path, seed):
    values = np.random.default_rng(seed).integers(70, 75, (5, 4)).astype(float)
    scores = {(f"m{m}", "s", f"t{t}", "default"): v for (m, t), v in np.ndenumerate(values)}
    found = made({"a": write_scores(tmp_path, scores)})
    ranks = rankdata(-values, axis=0).mean(axis=1)
    assert [row[-2:] for row in found.rows] == [[f"{rank:.1f}", "2.0"] for rank in ranks]
    styles = [[{Bold: 1, Underlined: 2}.get(type(t), 3) for t in row[1:5]] for row in found.rows]
    assert styles == rankdata(-values, "dense", axis=0).clip(max=3).tolist()


def test_each_setting_shows_its_own_results_even_where_tuning_lost(tmp_path):
    first = {("m", "s", "t", "default"): 80, ("m", "s", "t", "tuned"): 70}
    sweeps = {"a": first, "b": {("m", "s", "t", "default"): 60}}
    reports = {name: write_scores(tmp_path / name, scores) for name, scores in sweeps.items()}
    expected = {
        "default": [["m", "80", "60"]],
        "tuned": [["m", "70 §", "60"]],
        "both": [["m", "80", "60"], ["m, tuned", "70", "not tuned"]],
    }
    for setting, rows in expected.items():
        found = made(reports, setting=setting, decimals=0, extras=[], columns="means")
        assert (found.rows, found.header) == (rows, ["Method", "a", "b"])


def test_if_any_tuned_result_is_marked_then_all_are(tmp_path):
    tuned = {(method, "s", "t", "tuned"): 70 for method in ("m", "other")}
    sweeps = {"a": tuned, "b": {("m", "s", "t", "default"): 60}}
    reports = {name: write_scores(tmp_path / name, scores) for name, scores in sweeps.items()}
    layout = {"setting": "tuned", "decimals": 0, "extras": [], "columns": "means"}
    assert made(reports, **layout).rows == [["m", "70 §", "60"], ["other", "70 §", "not run"]]
    assert made({"a": reports["a"]}, **layout).rows == [["m", "70"], ["other", "70"]]


def test_a_tuned_row_tells_where_its_method_did_not_run_at_all(tmp_path):
    first = {("m", "s", "t", "default"): 80, ("m", "s", "t", "tuned"): 70}
    reports = {
        "a": write_scores(tmp_path / "a", first),
        "b": write_scores(tmp_path / "b", {("other", "s", "t", "default"): 60}, dataset="e"),
    }
    found = made(reports, decimals=0, extras=[], columns="means")
    assert found.rows[:2] == [["m", "80", "not run"], ["m, tuned", "70", "not run"]]


def test_the_figure_says_why_an_entry_is_empty(tmp_path, monkeypatch):
    reports = {
        "a": write_scores(tmp_path / "a", {("m", "s", "t", "default"): 80}),
        "b": write_scores(tmp_path / "b", {("other", "s", "t", "default"): 60}, dataset="e"),
    }
    monkeypatch.setattr(figures, "picture", lambda figure, *_: figure)
    overview = overview_of_reports(reports, Layout(columns="means"))
    panels = figures.accuracy_by_method(overview).axes
    written = [[(text.get_position()[1], text.get_text()) for text in p.texts] for p in panels]
    assert written == [[(1, "not run")], [(0, "not run")], []]


@pytest.mark.parametrize(
    ("changes", "baseline", "groups"),
    [({}, 80, 1), ({}, 81, 2), ({"test_set": "other"}, 80, 2), ({"shots": 4}, 80, 2)],
)
def test_sweeps_share_a_group_only_under_the_same_conditions(tmp_path, changes, baseline, groups):
    first = {("base", "s", "t", "default"): 80}
    second = {("base", "s", "t", "default"): baseline, ("mine", "s", "t", "default"): 90}
    reports = {"a": write_scores(tmp_path / "a", first)}
    found = made(reports | {"b": write_scores(tmp_path / "b", second, **changes)}, extras=[])
    assert (len(found.header), [row[0] for row in found.rows]) == (1 + groups, ["base", "mine"])
    assert ("4 images a class and source in b" in found.caption) == ("shots" in changes)


@pytest.mark.parametrize("key", ["mean", "t", "s → t"])
def test_a_cited_figure_for_a_single_scenario_is_shown_under_any_of_its_keys(tmp_path, key):
    reports = {"a": write_scores(tmp_path, {("m", "s", "t", "default"): 80})}
    found = made(reports, cited={"x": {"source": "y", "accuracy": {"a": {key: 70.5}}}})
    assert found.rows[1][:2] == ["x (published)", "70.5"]


def test_scenarios_that_share_a_target_have_columns_of_their_own(tmp_path):
    scores = {("m", source, "web", "default"): n for n, source in enumerate(("amazon", "dslr"))}
    reports = {name: write_scores(tmp_path / name, scores, dataset=name) for name in "xy"}
    assert made(reports).header[1:4] == ["A → W", "D → W", "Avg"]
    assert made(reports, columns="targets").rows[0][1] == "0.50"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--set=rows=[lands]"], "landa"),
        (["--set=labels.skech=S"], "sketch"),
        (["--set=decimal=1"], "decimals"),
        (["--set=cited.x={source: y, accuracy: {PAC: {art: 1}}}"], "PACS"),
        (["--set=cited.x={source: y, accuracy: {PACS: {arts: 1}}}"], "art"),
        (["--set=cited.x={source: y, accuracy: {tiny-digits: {art: 1}}}"], "OFFICE"),
        (["--set=cited.x={source: y, acuracy: {}}"], "did you mean accuracy"),
        (["--set=cited.landa={source: y, accuracy: {}}"], "cited.landa"),
        (["--layout=absent.yaml"], "absent.yaml"),
        (["pacs"], "twice"),
        (["quickstart"], "run the sweep"),
        (["--output=reports/pacs"], "--output"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(reports, arguments, named, capsys, monkeypatch):
    monkeypatch.chdir(folder := reports["pacs"].parents[1])
    before = set(folder.rglob("*"))
    assert table.main(["pacs", "office", *arguments]) == 2
    assert named in capsys.readouterr().err
    assert set(folder.rglob("*")) == before


def test_an_edited_table_is_kept_when_it_is_written_again(reports, tmp_path):
    arguments = [*map(str, reports.values()), f"--output={tmp_path}"]
    assert table.main(arguments) == table.main([*arguments, "--set=decimals=1"]) == 0
    assert not (tmp_path / "earlier").exists()
    (tmp_path / "table.tex").write_text("Edited.")
    assert table.main(arguments) == 0
    assert [path.read_text() for path in tmp_path.glob("earlier/*/table.tex")] == ["Edited."]


def test_names_stay_text_and_the_latex_compiles(reports, tmp_path):
    odd = write_scores(tmp_path / "odd", {(ODD, "s", ODD, "default"): 50}, dataset=ODD)
    layout = {"cited": {f"[{ODD}]": {"source": ODD, "accuracy": {ODD: {ODD: 1}}}}, "caption": ODD}
    (tmp_path / "layout.yaml").write_text(yaml.safe_dump(layout))
    arguments = [*map(str, [*reports.values(), odd]), f"--layout={tmp_path}/layout.yaml"]
    assert table.main([*arguments, f"--output={tmp_path}"]) == 0
    page = MarkdownIt().enable("table").render((tmp_path / "table.md").read_text("utf-8"))
    own = {"table", "thead", "tbody", "tr", "th", "td", "strong", "ins", "p", "img"}
    assert set(re.findall(r"<(\w+)", page)) == own
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx,lmodern}\usepackage[T1]{fontenc}"
        r"\begin{document}\input{table}\includegraphics{figures/accuracy.pdf}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-1500:]


def test_the_recommended_model_has_a_row_that_is_not_ranked(tmp_path):
    methods = ["zero_shot_generic", "zero_shot_adapted", "gda"]
    run = run_in_process(write_embedded_sweep(tmp_path, methods=methods, calibrate=True))
    [recommended] = run.findings.recommendations
    found = made({"small": run.report}, extras=["rank"])
    *others, last = (row for row in found.rows if not isinstance(row[0], Divider))
    assert last == ["Recommended model", f"{recommended.result.accuracy['target']:.2f}", "–"]
    assert sum(float(row[-1]) for row in others) == 1 + 2 + 3
    assert re.search(rf"Recommended model +\| +{last[1]}", run.tables)
