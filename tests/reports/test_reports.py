"""A report's tables, pages and files, on made-up results."""

import re

from invented import invent
from made_up import SCENARIOS, level, report_text
from sweeping import both_pages

from harness.reports.blocks import Bold
from harness.reports.frames import refits_frame
from harness.reports.sections.summary import summary
from harness.reports.statistics.comparisons import compare_methods
from harness.reports.tables import by_scenario_table, scenario_table
from harness.reports.writing import write_report
from harness.store.workdir import Workdir


def test_the_summary_columns_are_targets_or_backbones_if_there_are_several(plans):
    table = summary(refits_frame(invent(plans(), level)[1])).table
    assert table.header == ["Method", "→ outlined", "→ coloured", "Mean", "Rank", "Time (s)"]
    assert [row[0] for row in table.rows if row[1]] == ["CLIP ZS(G)", "CLIP LP", "LADS", "LanDA"]
    assert [row[0] for row in table.rows if isinstance(row[3], Bold)] == ["CLIP LP"]

    cells = plans(backbones=["RN50", "ViT-B/16"])
    _, states = invent(cells, lambda c, *at: level(c, *at) + len(c.backbone))
    table = summary(refits_frame(states)).table
    assert table.header[:4] == ["Method", "RN50", "ViT-B/16", "Mean"]
    assert table.rows[1][:4] == ["CLIP ZS(G)", "74.00", "78.00", "76.00"]


def test_abbreviations_are_explained_where_they_first_appear(plans, tmp_path):
    text = report_text(invent(plans(), level), tmp_path)
    assert text.index("CLIP LP: a linear probe") < text.index("## Verdict")
    for short, long in {"ID": "in-domain", "OD": "out-of-domain", "EXT": "extended domain"}.items():
        assert re.search(rf"\b{short}\b", text).start() == text.index(f"{short} ({long})")


def test_changed_parameters_are_not_called_published(plans, tmp_path):
    assert "## Published settings" in report_text(invent(plans(), level), tmp_path)
    assert "Published" not in report_text(invent(plans(params={"epochs": 2}), level), tmp_path)


def test_the_settings_of_our_own_method_are_not_called_published(plans, tmp_path):
    cells = plans(methods={"text_kernel": {}, "linear_probe": {}}, compare="text_kernel")
    text = report_text(invent(cells, lambda *_: 0.8), tmp_path)
    assert "## Default settings\n" in text
    assert "Published" not in text


def test_each_table_is_also_a_fragment_and_only_stale_fragments_are_deleted(plans, tmp_path):
    folder = tmp_path / "reports/invented/tables"
    report_text(invent(plans(), level), tmp_path)
    (folder / "mine.tex").write_text("% Mine.")
    text = report_text(invent(plans(scenarios=SCENARIOS[:1]), level), tmp_path)
    assert (folder / "mine.tex").exists()
    fragments = [path.read_text() for path in folder.iterdir() if path.name != "mine.tex"]
    labels = {re.search(r"\\caption.*\n\\label\{(.*)\}", one)[1] for one in fragments}
    assert len(labels) == len(fragments) == text.count("\n| ----")


def test_a_tables_file_keeps_its_short_name_when_the_sweep_changes(plans, tmp_path):
    def files(folder, **keys):
        report_text(invent(plans(**keys), level), folder)
        return {path.name for path in folder.glob("reports/invented/tables/*")}

    first = files(tmp_path / "first", backbones=["RN50"])
    assert {"main.tex", "gains-default.tex", "default-digits-rn50-pc-outlined.tex"} < first
    assert first < files(tmp_path / "second", backbones=["ViT-B/16", "RN50"], params={"epochs": 2})
    assert max(map(len, first)) < 45


def test_tables_whose_short_names_coincide_each_get_a_file(plans, tmp_path):
    scenarios = [{"sources": [source], "target": "猫"} for source in ("photo", "print")]
    prompts = {name: f"a {name} of {{}}" for name in ("photo", "print", "猫")}
    dataset = {"name": "own", "root": ".", "prompts": prompts}
    text = report_text(invent(plans(dataset=dataset, scenarios=scenarios), level), tmp_path)
    assert len(list(tmp_path.glob("reports/invented/tables/*"))) == text.count("\n| ----")


def test_the_first_page_has_one_table_which_the_details_do_not_repeat(plans, tmp_path):
    report_text(invent(plans(figures=True), level), tmp_path)
    first, details = (
        (tmp_path / "reports/invented" / page).read_text() for page in ("tables.md", "details.md")
    )
    assert (first.count("\n| ----"), first.count("![")) == (1, 1)
    assert "(details.md)" in first
    assert not re.search(r"\| CLIP ZS\(G\) +\| +70.00 \| +70.00 \| +70.00", details)


def test_scenarios_with_different_seeds_still_have_a_mean(plans):
    cells = plans(scenarios=SCENARIOS[:1]) + plans(scenarios=SCENARIOS[1:], seeds=[1, 2, 6])
    _, states = invent(cells, lambda cell, seed, domain: 50 + seed)
    assert by_scenario_table(refits_frame(states)).rows[1][1:] == [
        "50.50 ± 0.71",
        "53.00 ± 2.65",
        "51.75",
    ]


def test_a_table_has_means_deviations_and_the_best_method_in_bold(plans):
    _, states = invent(plans(), lambda cell, seed, d: level(cell, seed, d) + seed * cell.seeded)
    table = scenario_table(refits_frame(states[:6]))
    assert table.header == ["Method", "printed (ID)", "coloured (ID)", "outlined (OD)", "EXT"]
    assert table.rows[0] == ["CLIP ZS(G)", "75.00", "75.00", "70.00", "72.50"]
    assert table.rows[1][3:] == ["90.50 ± 0.71", "93.00 ± 0.71"]
    assert {row[0] for row in table.rows for text in row if isinstance(text, Bold)} == {"CLIP LP"}
    balanced = by_scenario_table(refits_frame(states), "balanced")
    assert balanced.header == ["Method", "→ outlined", "→ coloured", "Mean"]
    assert balanced.rows[0] == ["CLIP ZS(G)", "35.00", "35.00", "35.00"]


def test_an_unfinished_sweep_is_reported_with_its_gaps_marked(plans, tmp_path):
    def partly(cell, seed, domain):
        absent = (cell.label, cell.target, seed) == ("lads", "coloured", 1)
        return None if absent else level(cell, seed, domain)

    manifest, states = invent(plans(figures=True), partly, notes=("Read me.",))
    assert by_scenario_table(refits_frame(states)).rows[2] == [
        "LADS",
        "79.90 ± 0.00",
        "missing",
        "–",
    ]
    write_report(compare_methods(manifest, states), Workdir(tmp_path))
    text = both_pages(tmp_path / "reports/invented")
    order = [
        "> Read me.",
        "missing",
        "## Verdict",
        "Of the methods that finished every scenario",
        "accuracy.png",
        "provisional",
        "lads: not finished",
        "1 of 2 |",
        "gains.png",
    ]
    assert [text.index(words) for words in order] == sorted(map(text.index, order))

    write_report(compare_methods(*invent(plans(figures=True), lambda *_: None)), Workdir(tmp_path))
    assert "no comparison with CLIP ZS(G), CLIP LP and LADS" in both_pages(
        tmp_path / "reports/invented"
    )
    assert not any((tmp_path / "reports/invented/figures").iterdir())
