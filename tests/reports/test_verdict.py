"""The verdict and the comparisons behind it, on made-up results."""

import io
import re
from operator import attrgetter

import pytest
from invented import invent
from made_up import SCENARIOS, level, report_text
from PIL import Image

from harness.errors import InputError
from harness.reports.figures.gains import by_scenario
from harness.reports.sections.verdict import verdict
from harness.reports.statistics.comparisons import compare_methods


def verdict_of(manifest, states):
    findings = compare_methods(manifest, states)
    return verdict(findings.refits, findings.gains)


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


def test_two_seeds_that_agree_closely_are_not_said_to_vary(plans):
    def close(cell, seed, domain):
        return 80 + seed * (cell.label == "landa") * 2

    *_, limit = verdict_of(*invent(plans(scenarios=SCENARIOS[:1]), close))
    assert "too few seeds" in limit


def test_scenarios_that_share_a_target_do_not_narrow_the_interval(plans):
    def margin(scenarios):
        gains = compare_methods(*invent(plans(scenarios=scenarios), level)).gains
        return gains["default"].rivals[0].overall.margin

    again = {"sources": ["printed"], "target": "outlined"}
    assert margin([SCENARIOS[0], again]) == pytest.approx(margin(SCENARIOS[:1]))
    assert margin(SCENARIOS) == pytest.approx(margin(SCENARIOS[:1]) / 2**0.5)
