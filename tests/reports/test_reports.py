"""Tests of the verdict and the tables on made-up results, and of escaping in each output format."""

import csv
import io
import random
import re
import shutil
import subprocess
from operator import attrgetter

import pytest
from invented import invent
from markdown_it import MarkdownIt
from PIL import Image
from sweeping import both_pages, plan, write_sweep

from harness.errors import InputError
from harness.reports.blocks import Bold, Bullets, Heading, Note, Paragraph, Table
from harness.reports.figures.gains import by_scenario
from harness.reports.frames import refits_frame
from harness.reports.render.latex import to_latex
from harness.reports.render.markdown import to_markdown
from harness.reports.results import results_csv
from harness.reports.sections.summary import summary
from harness.reports.sections.verdict import verdict
from harness.reports.statistics.comparisons import compare_methods
from harness.reports.tables import by_scenario_table, scenario_table
from harness.reports.writing import write_report
from harness.store.workdir import Workdir

LEVELS = {
    "zero_shot_generic": 70,
    "linear_probe": 90,
    "lads": 79.9,
    "landa": 80,
    "landa_unrelated_prompt": 95,
    "landa_alpha_0": 60,
}
SCENARIOS = [
    {"sources": ["printed", "coloured"], "target": "outlined"},
    {"sources": ["printed", "outlined"], "target": "coloured"},
]
SPECIAL_CHARACTERS = r"a|b _c_ 50% <b> &amp; $x^2$ \end{x} #1 ~ *y* [z](u) `q` -- é 猫"


def level(cell, seed, domain):
    return LEVELS[cell.label] + (5 if domain != cell.target else 0)


@pytest.fixture
def plans(tmp_path):
    def plans(**keys):
        sweep = {"methods": list(LEVELS)[:4], "scenarios": SCENARIOS, "trials": 1, "controls": True}
        return plan(write_sweep(tmp_path, **sweep | keys))

    return plans


def verdict_of(manifest, states):
    findings = compare_methods(manifest, states)
    return verdict(findings.refits, findings.gains)


def report_text(report, folder):
    write_report(compare_methods(*report), Workdir(folder))
    return both_pages(folder / "reports/invented")


def test_the_verdict_gives_the_best_method_the_differences_and_the_detection_limit(plans):
    assert verdict_of(*invent(plans(), level)) == [
        "CLIP LP has the highest mean accuracy (90.00).",
        "LanDA is ahead of CLIP ZS(G) (+10.00), behind CLIP LP (−10.00), and not shown to differ "
        "from LADS (+0.10).",
        # (2.394 + 0.842) standard errors, each √((0.1 · 0.9 / 1000 + 1e-6) / 2), for three rivals.
        "A difference smaller than 2.2 points could go undetected.",
    ]


def test_main_comparisons_are_corrected_as_a_separate_family(plans):
    manifest, states = invent(plans(), level)
    declared = manifest.model_copy(update={"main_comparisons": ("linear_probe",)})
    [main], others = attrgetter("main", "others")(
        compare_methods(declared, states).gains["default"]
    )
    assert [c.rival.title for c in others] == ["CLIP ZS(G)", "LADS"]
    assert main.overall.margin == pytest.approx(196 * ((0.09 / 1000 + 1e-6) / 2) ** 0.5, rel=1e-3)
    assert verdict_of(declared, states)[-1].endswith(
        "difference from CLIP LP that is smaller than 1.9 points could go undetected."
    )


def test_the_verdict_says_which_methods_and_cases_it_is_about(plans):
    methods = ["zero_shot_generic", "linear_probe", "lads", "landa", "stem"]
    report = invent(plans(methods=methods, controls=False), lambda c, *_: 80 + 15 * c.sees_target)
    assert verdict_of(*report)[1].endswith("from any other method that sees no target image.")

    cells = [c for c in plans(controls=False) if (c.label, c.target) != ("lads", "coloured")]
    best, differences, _ = verdict_of(*invent(cells, level))
    assert best.startswith("Of the methods that finished every scenario, CLIP LP has")
    assert differences.endswith("LADS (+0.10 in 1 of 2 cases).")


def test_a_misspelt_main_comparison_is_refused(plans):
    with pytest.raises(InputError, match="main_comparisons: lad is not in methods; did you mean"):
        plans(main_comparisons=["lad"])


def test_the_gains_over_many_rivals_are_drawn_in_rows(plans):
    def size(*rivals):
        [drawn] = by_scenario(
            compare_methods(*invent(plans(methods=["landa", *rivals]), lambda *_: 80)).gains
        )
        return Image.open(io.BytesIO(drawn.png)).size

    three = ("zero_shot_generic", "linear_probe", "lads")
    (width, height), (wrapped_width, wrapped_height) = size(*three), size(*three, "gda", "wise_ft")
    assert wrapped_width == width
    assert wrapped_height > 1.5 * height


def test_any_method_can_be_the_one_compared(plans):
    _, differences, _ = verdict_of(*invent(plans(controls=False), level, compare="linear_probe"))
    assert (
        differences == "CLIP LP is ahead of CLIP ZS(G) (+20.00), LADS (+10.10) and LanDA (+10.00)."
    )
    assert verdict_of(*invent(plans(methods=["lads"]), level, compare="lads")) == []


def test_with_one_seed_no_difference_is_significant_and_no_interval_is_printed(plans, tmp_path):
    text = report_text(invent(plans(seeds=[0]), level), tmp_path)
    assert "LanDA is not shown to differ from any other method. With one seed," in text
    assert "−10.00 (needs 3 seeds)" in text
    assert "a significant" not in text
    assert not re.search(r"\d to [+−]\d", text)


def test_high_seed_variance_prints_the_seeds_needed_instead_of_an_interval(plans, tmp_path):
    def erratic(cell, seed, domain):
        return level(cell, seed, domain) + (30 * seed - 15) * (cell.label == "landa")

    text = report_text(invent(plans(), erratic), tmp_path)
    assert re.search(r"it would take about \d+ to narrow", text)
    assert not re.search(r"\d to [+−]\d", text)


def test_the_controls_get_a_sentence_each(plans, tmp_path):
    assert (
        "Using the true prompt changes LanDA's accuracy by −15.00 points: a significant loss. "
        "Domain alignment (α) changes LanDA's accuracy by +20.00 points: a significant gain."
    ) in report_text(invent(plans(), level), tmp_path)


def test_a_rival_without_results_is_named(plans, tmp_path):
    report = invent(plans(), lambda c, *at: None if c.label == "lads" else level(c, *at))
    text = report_text(report, tmp_path)
    assert "There is no comparison with LADS: refits have failed or are missing" in text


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


def test_two_seeds_that_agree_closely_are_not_said_to_vary(plans):
    def close(cell, seed, domain):
        return 80 + seed * (cell.label == "landa") * 2

    *_, limit = verdict_of(*invent(plans(scenarios=SCENARIOS[:1]), close))
    assert "too few seeds" in limit


def test_scenarios_with_different_seeds_still_have_a_mean(plans):
    cells = plans(scenarios=SCENARIOS[:1]) + plans(scenarios=SCENARIOS[1:], seeds=[1, 2, 6])
    _, states = invent(cells, lambda cell, seed, domain: 50 + seed)
    assert by_scenario_table(refits_frame(states)).rows[1][1:] == [
        "50.50 ± 0.71",
        "53.00 ± 2.65",
        "51.75",
    ]


def test_scenarios_that_share_a_target_do_not_narrow_the_interval(plans):
    def margin(scenarios):
        gains = compare_methods(*invent(plans(scenarios=scenarios), level)).gains
        return gains["default"].rivals[0].overall.margin

    again = {"sources": ["printed"], "target": "outlined"}
    assert margin([SCENARIOS[0], again]) == pytest.approx(margin(SCENARIOS[:1]))
    assert margin(SCENARIOS) == pytest.approx(margin(SCENARIOS[:1]) / 2**0.5)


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


@pytest.mark.parametrize("seed", range(20))
def test_escaped_text_round_trips_through_a_markdown_parser(seed):
    rng = random.Random(seed)
    pieces = [*SPECIAL_CHARACTERS.split(), *"-+_*#>|\\!=", "1.", "2)", "---", "x", " ", " "]
    texts = [
        " ".join("".join(rng.choices(pieces, k=rng.randint(1, 5))).split()) or "x" for _ in range(7)
    ]
    blocks = [Heading(2, texts[0]), Note(texts[1]), Paragraph(texts[2]), Bullets(texts[3:5])]
    blocks.append(Table([texts[5]], [[texts[6]]]))
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(to_markdown(blocks))
    read = [[(c.type, c.content) for c in token.children] for token in tokens if token.children]
    assert read == [[("text", text)] for text in texts]


def test_latex_special_characters_are_escaped():
    body = to_latex([Table(["a_b", "50%"], [["[1]", Bold("−1 ± 2")]])]).split("\\toprule")[1]
    assert r"a\_b & 50\% \\" in body
    assert r"{[}1{]} & \textbf{$-$1 $\pm$ 2} \\" in body


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_report_and_its_fragments_compile_with_special_characters_in_names(plans, tmp_path):
    methods = {SPECIAL_CHARACTERS: {"method": "landa"}, "[x]": {"method": "lads"}}
    cells = plans(methods=methods, figures=True)
    report = invent(
        cells, lambda *_: 50, compare=SPECIAL_CHARACTERS, notes=(SPECIAL_CHARACTERS + "\x07",)
    )
    write_report(compare_methods(*report), Workdir(tmp_path))
    folder = tmp_path / "reports/invented"
    inputs = "".join(rf"\input{{tables/{path.stem}}}" for path in folder.glob("tables/*.tex"))
    (folder / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx,lmodern}\usepackage[T1]{fontenc}"
        rf"\begin{{document}}{inputs}\includegraphics{{figures/gains.pdf}}\end{{document}}"
    )
    for name in ("tables.tex", "paper.tex"):
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name],
            cwd=folder,
            capture_output=True,
        )
        assert done.returncode == 0, done.stdout[-1500:]


def test_names_that_look_like_formulas_are_escaped_in_the_csv(plans):
    names = ["=1+1", "@x", 'a,"b"|_%<']
    _, states = invent(plans(methods={n: {"method": "lads"} for n in names}), lambda *_: 50)
    rows = csv.DictReader(io.StringIO(results_csv(states)))
    assert {row["method"] for row in rows} == {"'=1+1", "'@x", names[2]}
