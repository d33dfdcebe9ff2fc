"""A small sweep with made-up results, which the tests of reports share."""

from sweeping import both_pages

from harness.reports.statistics.comparisons import compare_methods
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


def level(cell, seed, domain):
    return LEVELS[cell.label] + (5 if domain != cell.target else 0)


def report_text(report, folder):
    write_report(compare_methods(*report), Workdir(folder))
    return both_pages(folder / "reports/invented")
